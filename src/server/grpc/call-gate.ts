import { constants, type Http2Server, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import type { Server } from '@grpc/grpc-js';
import { Chain } from '../../chain.js';
import { invariant } from '../../errors.js';
import { bearerToken } from '../access.js';
import { isForwarded } from '../is-forwarded.js';
import { type Claim, OverBudget } from '../memory/budget.js';
import { toFailure } from '../problem.js';
import type { Service } from '../service.js';
import { SERVICE_NAME } from './definition.js';
import { MessageCounter } from './message-counter.js';
import { toStatus } from './to-status.js';

/** Its tables and buffers, and a header block that is half received. */
const CONNECTION_BYTES = 160 * 2 ** 10;
/** Its objects, a message that is half received, and an answer of a few IDs. */
const CALL_BYTES = 16 * 2 ** 10;
const MAX_HEADER_BYTES = 16 * 2 ** 10;
const HEADER_FIELD_BYTES = 128;
/** There are two. They count double, since malloc keeps their room for long after, where the heap can't use it. */
const HEADER_COPIES = 4;
/** Refused calls hold memory until the refusal is sent, so a connection with this many in one turn is closed. */
const MAX_UNSENT_REFUSALS = 5000;
/** Reflection queues an answer for each request, whether or not they are read. */
const REFLECTED_BYTES = 8 * 2 ** 10;
const TICKET = Symbol('ticket');

/** A call that has been let in. */
export interface Ticket {
  /** An admin needs no further check; any other token may be revoked in the middle of a stream. */
  readonly caller: 'admin' | { token: string | undefined };
  readonly claim: Claim;
}

type CallStream = ServerHttp2Stream & { [TICKET]?: Ticket | undefined };
type Serve = (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => void;

/**
 * Sees each call before grpc-js does, to check its token and count it in the budget. An interceptor would come too late:
 * grpc-js decodes all that arrives at once, and reports a call as over while its answer is still unread.
 */
export class CallGate {
  readonly #service: Service;
  #unsentRefusals = 0;

  constructor(service: Service) {
    this.#service = service;
  }

  /** Call it once `server` is bound. */
  guard(server: Server, isTls: boolean): void {
    for (const http2 of (server as unknown as { http2Servers: Map<Http2Server, unknown> }).http2Servers.keys()) {
      const [serve] = http2.listeners('stream') as Serve[];
      invariant(serve, 'grpc-js listens for streams');
      http2.removeAllListeners('stream').updateSettings({ maxHeaderListSize: MAX_HEADER_BYTES });
      this.#service.connections.watch(http2, CONNECTION_BYTES, isTls);
      // A session hides its socket, and is made in the same turn as that arrives.
      let newest: Socket;
      http2.prependListener(isTls ? 'secureConnection' : 'connection', (socket: Socket) => (newest = socket));
      http2.on('session', (session) => {
        const socket = newest;
        const open = new Chain<CallStream>();
        // A stream that is cut off in the middle of a write may never say that it has closed, to us or to grpc-js.
        // The last first, or what the others free would go to waiters that are about to be closed.
        socket.once('close', () => open.newestFirst().forEach((stream) => stream.emit('close')));
        session.on('stream', (stream, headers) => {
          if (socket.destroyed) stream.on('error', () => {});
          else if (this.#admit(socket, open, stream, headers)) serve(stream, headers);
        });
      });
    }
  }

  /** `open` has the connection's streams. */
  #admit(socket: Socket, open: Chain<CallStream>, stream: CallStream, headers: IncomingHttpHeaders): boolean {
    const { access, budget } = this.#service;
    // What a caller that has stopped reading was sent is freed only with its connection.
    const drop = (): void =>
      void (stream.writableLength > 0 || stream.closed
        ? socket.destroy()
        : stream.close(constants.NGHTTP2_ENHANCE_YOUR_CALM));
    const claim = budget.claim(socket, drop);
    const link = open.add(stream);
    stream.on('close', () => {
      open.remove(link);
      stream[TICKET] = undefined;
      claim.close();
    });
    const drawsIds = headers[':path']?.startsWith(`/${SERVICE_NAME}/`) ?? false;
    const token = bearerToken(headers.authorization);
    // An open node listens only on loopback, and a web page can't speak gRPC.
    const isAdmin = access.isOpen ? !isForwarded(headers) : access.isAdmin(token);
    try {
      if (!claim.tryTake(CALL_BYTES + headerBytes(headers))) throw new OverBudget();
      // A token that may be new is waited for by the handler.
      if (drawsIds && !isAdmin) access.admitToken(token, 'ids')?.catch(() => {});
    } catch (error) {
      this.#refuse(socket, stream, error);
      return false;
    }
    stream[TICKET] = { caller: isAdmin ? 'admin' : { token }, claim };
    this.#countMessages(stream, claim, drawsIds);
    return true;
  }

  #countMessages(stream: ServerHttp2Stream, claim: Claim, drawsIds: boolean): void {
    const counter = new MessageCounter(drawsIds ? 0 : REFLECTED_BYTES);
    let heldBytes = 0;
    // It is paused, so that this listener starts no flow. grpc-js reads on only when it has passed on all that it had.
    stream.pause().on('data', (chunk: Buffer) => {
      if (drawsIds) claim.giveBack(heldBytes);
      const bytes = counter.bytesOnceDecoded(chunk);
      heldBytes = claim.tryTake(bytes) ? bytes : 0;
      if (heldBytes < bytes) stream.close(constants.NGHTTP2_ENHANCE_YOUR_CALM);
    });
  }

  #refuse(socket: Socket, stream: ServerHttp2Stream, error: unknown): void {
    stream.on('error', () => {});
    if (this.#unsentRefusals++ === 0) setImmediate(() => (this.#unsentRefusals = 0));
    if (this.#unsentRefusals > MAX_UNSENT_REFUSALS) {
      socket.destroy();
      return stream.session?.destroy();
    }
    if (stream.closed || stream.destroyed) return;
    const { code, details, metadata } = toStatus(toFailure(error, this.#service));
    const status = { 'grpc-status': code, 'grpc-message': encodeURI(details), ...metadata.toHttp2Headers() };
    stream.respond({ ':status': 200, 'content-type': 'application/grpc', ...status }, { endStream: true });
  }
}

/** The ticket of a call that grpc-js gave to a handler. Undefined if the call is over. */
export function ticketOf(call: object): Ticket | undefined {
  const stream = (call as { call?: { stream?: CallStream } }).call?.stream;
  invariant(stream, "grpc-js keeps a call's stream");
  return stream[TICKET];
}

function headerBytes(headers: IncomingHttpHeaders): number {
  let bytes = 0;
  for (const name in headers)
    bytes += HEADER_FIELD_BYTES + HEADER_COPIES * (name.length + String(headers[name]).length);
  return bytes;
}
