import http, { type IncomingMessage, type RequestListener, type Server, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { SegmintError } from '../errors.js';
import { toFailure, toProblem } from './problem.js';
import type { Service } from './service.js';

/** Its objects, and 16 KiB of headers that are half received. */
const CONNECTION_BYTES = 24 * 2 ** 10;
const MAX_HEADERS = 128;
/** The objects of a request that waits behind another on its connection, and a short answer. */
const PIPELINED_BYTES = 6 * 2 ** 10;
/** A longer URL is counted, since its query may be parsed into thousands of fields. */
const PLAIN_URL_LENGTH = 512;
const URL_SWELL = 32;
/** Above the 60 s of common load balancers, so that they close first and never send into a closing connection. */
const KEEP_ALIVE_MS = 72_000;
const SWEEP_MS = 1000;
const CLOSE_SWEEP_MS = 250;
/** Refusing these would get an overloaded node killed, or hide its state. */
const NEVER_SHED = /^\/(healthz|readyz|metrics)(\?|$)/;

const overloaded = new SegmintError('SEGMINT_OVERLOADED', 'The node is overloaded. Try again, or try another node');
/** Node would drop the rest, and one of those may say that a proxy forwarded the request. */
const tooManyHeaders = new SegmintError('SEGMINT_TOO_LARGE', `A request may have ${MAX_HEADERS} headers`);

export interface HttpServerOptions {
  tls?: { cert: Buffer; key: Buffer } | undefined;
  clientTimeoutMs: number;
  isOverloaded(): boolean;
}

/** A node's connections: TLS, slow callers, overload and draining. It sits below Fastify, where a check costs least. */
export class HttpServer {
  readonly #service: Service;
  readonly #options: HttpServerOptions;
  /** Two when `localhost` has an address in each family. */
  readonly #servers: Server[] = [];
  /** For each connection, how much it has taken of what was written to it, and when it last took more or had it all. */
  readonly #sockets = new Map<Socket, { takenBytes: number; sinceMs: number }>();

  constructor(service: Service, options: HttpServerOptions) {
    this.#service = service;
    this.#options = options;
    setInterval(() => this.#dropSlowReaders(), SWEEP_MS).unref();
  }

  create(handler: RequestListener): Server {
    const { tls, clientTimeoutMs, isOverloaded } = this.#options;
    const service = this.#service;
    const limits = {
      headersTimeout: clientTimeoutMs,
      requestTimeout: clientTimeoutMs,
      keepAliveTimeout: KEEP_ALIVE_MS,
      connectionsCheckingInterval: SWEEP_MS,
      // Node's own refusal would queue uncounted.
      requireHostHeader: false,
    };
    const server = tls
      ? https.createServer({ ...limits, cert: tls.cert, key: tls.key, handshakeTimeout: clientTimeoutMs })
      : http.createServer(limits);
    server.maxHeadersCount = MAX_HEADERS + 1;
    service.connections.watch(server, CONNECTION_BYTES, tls !== undefined);
    server.on(tls ? 'secureConnection' : 'connection', (socket: Socket) => {
      this.#sockets.set(socket, { takenBytes: 0, sinceMs: performance.now() });
      socket.on('close', () => this.#sockets.delete(socket));
    });
    const serve: RequestListener = (request, response) => {
      // Callers then reconnect, to another node, before this one closes a connection under them.
      if (service.draining) response.setHeader('connection', 'close');
      // Even a refusal would be held until the answers before it are read.
      if (!response.socket && !service.claims.of(response).tryTake(pipelinedBytes(request))) cutOff(request.socket);
      else if (request.rawHeaders.length > 2 * MAX_HEADERS) this.#refuse(response, tooManyHeaders);
      else if (!this.#hasRoomForUrl(response) || (isOverloaded() && !NEVER_SHED.test(request.url!)))
        this.#refuse(response, overloaded);
      else handler(request, response);
    };
    server.on('request', serve).on('checkExpectation', serve);
    // Node counts a connection as idle while its last response is still being sent.
    const closeIdle = server.closeIdleConnections.bind(server);
    server.closeIdleConnections = () => {
      if ([...this.#sockets.keys()].every((socket) => socket.writableLength === 0)) closeIdle();
    };
    this.#servers.push(server);
    return server;
  }

  /** Node's own `close()` would wait for connections that fall idle later, and for those that never sent a request. */
  closeWhenIdle(): void {
    setInterval(() => {
      for (const server of this.#servers) server.closeIdleConnections();
      for (const socket of this.#sockets.keys()) if (socket.bytesRead === 0) socket.destroy();
    }, CLOSE_SWEEP_MS).unref();
  }

  #hasRoomForUrl(response: ServerResponse): boolean {
    const { length } = response.req.url ?? '';
    return length <= PLAIN_URL_LENGTH || this.#service.claims.of(response).tryTake(length * URL_SWELL);
  }

  #refuse(response: ServerResponse, reason: SegmintError): void {
    const { status, headers, body } = toProblem(toFailure(reason, this.#service));
    response.writeHead(status, headers).end(body);
  }

  /** A socket's own timeout would cost each request a timer, and would also end a slow statement. */
  #dropSlowReaders(): void {
    const nowMs = performance.now();
    for (const [socket, progress] of this.#sockets) {
      const takenBytes = socket.bytesWritten - socket.writableLength;
      if (socket.writableLength === 0 || takenBytes !== progress.takenBytes)
        Object.assign(progress, { takenBytes, sinceMs: nowMs });
      else if (nowMs - progress.sinceMs > this.#options.clientTimeoutMs + SWEEP_MS) socket.destroy();
    }
  }
}

function pipelinedBytes({ rawHeaders }: IncomingMessage): number {
  return rawHeaders.reduce((bytes, text) => bytes + 2 * text.length + 64, PIPELINED_BYTES);
}

/** Node would go on to make objects of every request in what it has read. To its parser, 2 means "parse no further". */
function cutOff(socket: Socket & { parser?: { onIncoming: () => number } | null }): void {
  if (socket.parser) socket.parser.onIncoming = () => 2;
  socket.destroy();
}
