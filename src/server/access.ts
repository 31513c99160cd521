import type { IncomingMessage } from 'node:http';
import type { onRequestHookHandler } from 'fastify';
import { SegmintError } from '../errors.js';
import { foldName } from '../limits.js';
import { type Grant, hashToken } from '../store/tokens.js';
import { isForwarded } from './is-forwarded.js';
import { isLoopback } from '../is-loopback.js';
import type { KnownTokens } from './known-tokens.js';

export interface AccessOptions {
  /** Tokens that may do everything. With none, only programs on this machine get in, and they may do everything. */
  adminTokens?: readonly string[] | undefined;
  /** Whether callers with no token may draw IDs. */
  anonymousIds?: boolean | undefined;
}

/** `ids` draws, and `read-tag` reads one tag's settings and counter. */
export type Right = 'ids' | 'read-tag' | 'data' | 'status' | 'admin';

const RIGHTS_OF_ROLE: Record<string, readonly Right[]> = { ids: ['ids', 'read-tag'], data: ['data'], sql: ['data'] };

/** Who may do what. */
export class Access {
  readonly #adminTokens: readonly string[];
  /** The same as whole headers, which spares most requests their parsing. */
  readonly #adminHeaders: readonly string[];
  readonly #adminGrants: readonly Grant[];
  readonly #anonymousIds: boolean;
  readonly #known: KnownTokens;

  constructor({ adminTokens = [], anonymousIds = false }: AccessOptions, known: KnownTokens) {
    if (!adminTokens.every((token) => /^[!-~]+$/.test(token))) {
      throw new SegmintError(
        'SEGMINT_BAD_CONFIG',
        'An admin token must be printable ASCII with no spaces, and not empty',
      );
    }
    this.#adminTokens = adminTokens;
    this.#adminHeaders = adminTokens.map((token) => ['Bearer', token].join(' '));
    this.#adminGrants = adminTokens.map((token) => ({ hash: hashToken(token), role: 'admin' }));
    this.#anonymousIds = anonymousIds;
    this.#known = known;
  }

  /** With no admin token, programs on this machine may do everything. */
  get isOpen(): boolean {
    return this.#adminTokens.length === 0;
  }

  isAdmin(token: string | undefined): boolean {
    return token !== undefined && isAmong(token, this.#adminTokens);
  }

  /** Throws unless the request has the right. */
  check(request: IncomingMessage, right: Right, tag?: string): void {
    const { authorization } = request.headers;
    if (this.isOpen) {
      checkLocalPeer(request);
      if (!isForwarded(request.headers)) return checkLocalName(request);
    }
    if (authorization !== undefined && isAmong(authorization, this.#adminHeaders)) return;
    this.checkToken((right === 'status' && basicPassword(authorization)) || bearerToken(authorization), right, tag);
  }

  /** `check` for a route with no `learnHook`. If it returns a promise, that has the verdict. */
  admit(request: IncomingMessage, right: Right, tag?: string): Promise<void> | undefined {
    try {
      return void this.check(request, right, tag);
    } catch (error) {
      const learning = this.#learn(bearerToken(request.headers.authorization));
      if (!learning) throw error;
      return learning.then(() => this.check(request, right, tag));
    }
  }

  /** `admit` for the routes of Leaf and tinyid. Their callers send no token, so an unknown one may be a gateway's own. */
  admitBehindGateway(request: IncomingMessage, right: Right, tag?: string): Promise<void> | undefined {
    const token = this.#anonymousIds ? bearerToken(request.headers.authorization) : undefined;
    if (!this.#anonymousIds || (token && this.#known.find(token))) return this.admit(request, right, tag);
    if (!this.isOpen) return undefined;
    checkLocalPeer(request);
    return isForwarded(request.headers) ? undefined : void checkLocalName(request);
  }

  /** `admit` for a token that came by itself. It is checked even on an open node. */
  admitToken(token: string | undefined, right: Right, tag?: string): Promise<void> | undefined {
    try {
      return void this.checkToken(token, right, tag);
    } catch (error) {
      const learning = this.#learn(token);
      if (!learning) throw error;
      return learning.then(() => this.checkToken(token, right, tag));
    }
  }

  /** Throws unless a token that this node has already met has the right. */
  checkToken(token: string | undefined, right: Right, tag?: string): void {
    if (token === undefined) {
      if (right === 'ids' && this.#anonymousIds) return;
      if (this.isOpen) throw notLocal();
      throw new SegmintError('SEGMINT_UNAUTHENTICATED', 'Send a token as "Authorization: Bearer <token>"');
    }
    if (this.isAdmin(token)) return;
    const grant = this.#known.find(token);
    if (!grant) throw new SegmintError('SEGMINT_UNAUTHENTICATED', 'The token is not valid');
    if (!RIGHTS_OF_ROLE[grant.role]?.includes(right)) {
      throw new SegmintError('SEGMINT_FORBIDDEN', `A token of role "${grant.role}" may not do this`);
    }
    if (tag !== undefined && grant.tags && !grant.tags.has(foldName(tag))) {
      throw new SegmintError('SEGMINT_FORBIDDEN', 'The token is for other tags');
    }
  }

  /** For the MySQL port, where a caller only proves that it has a token. Tokens of role `ids` are not tried. */
  async findProven(isProven: (hash: Buffer) => boolean): Promise<Grant | undefined> {
    const find = (): Grant | undefined =>
      [...this.#adminGrants, ...this.#known.all].find(({ role, hash }) => role !== 'ids' && isProven(hash));
    return find() ?? this.#known.catchUp().then(find);
  }

  isRevoked(grant: Grant): boolean {
    return grant.role !== 'admin' && !this.#known.stillHas(grant);
  }

  /** What to await before a check, if the token may have been made a moment ago. It never rejects. */
  #learn(token: string | undefined): Promise<void> | undefined {
    const known = this.#known;
    if (token === undefined || !known.mayLack(token) || this.isAdmin(token) || known.find(token)) return undefined;
    return known.catchUp();
  }

  /** Waits for a token that may have been made a moment ago. It takes a callback, so that a known token costs no promise. */
  readonly learnHook: onRequestHookHandler = (request, _reply, done) => {
    const learning = this.#learn(bearerToken(request.raw.headers.authorization));
    if (learning) void learning.then(() => done());
    else done();
  };
}

export function bearerToken(authorization: string | undefined): string | undefined {
  return authorization && /^bearer /i.test(authorization) ? authorization.slice('Bearer '.length).trim() : undefined;
}

function basicPassword(authorization = ''): string | undefined {
  if (!/^basic /i.test(authorization)) return undefined;
  const credentials = Buffer.from(authorization.slice('Basic '.length), 'base64').toString();
  return credentials.slice(credentials.indexOf(':') + 1);
}

/** Its time shows only whether a length matches. timingSafeEqual would need a buffer for each request. */
function isAmong(given: string, secrets: readonly string[]): boolean {
  for (const secret of secrets) {
    if (given.length !== secret.length) continue;
    let difference = 0;
    for (let index = 0; index < given.length; index++) difference |= given.charCodeAt(index) ^ secret.charCodeAt(index);
    if (difference === 0) return true;
  }
  return false;
}

/** A web page can reach loopback too, by its own origin. */
function checkLocalPeer({ socket, headers }: IncomingMessage): void {
  const { host, origin, 'sec-fetch-site': site } = headers;
  const fromPage =
    (origin !== undefined && origin.split('://')[1] !== host) || site === 'cross-site' || site === 'same-site';
  if (fromPage || !isLoopback(socket.remoteAddress ?? '')) throw notLocal();
}

/** A web page can also point a name of its own at loopback. */
function checkLocalName({ headers: { host = '' } }: IncomingMessage): void {
  if (!isLoopback(host.replace(/:\d+$/, ''))) throw notLocal();
}

function notLocal(): SegmintError {
  return new SegmintError(
    'SEGMINT_FORBIDDEN',
    'With no admin token set, only programs on this machine may call, by a loopback name and through no proxy. Set SEGMINT_ADMIN_TOKEN',
  );
}
