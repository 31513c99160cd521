import { once } from 'node:events';
import net, { type AddressInfo, type Socket } from 'node:net';
import tls from 'node:tls';
import { messageOf, SegmintError } from '../../errors.js';
import { publish } from '../publish.js';
import type { Service } from '../service.js';
import { readDirectly } from './read-directly.js';
import { RedisConnection } from './redis-connection.js';
import { RedisSession } from './redis-session.js';

/** Its objects, and a few commands with their replies. */
const CONNECTION_BYTES = 24 * 2 ** 10;
const SWEEP_MS = 1000;
/** As Redis does, since an idle connection is kept for as long as its caller lives. */
const KEEP_ALIVE_MS = 300_000;

export interface RedisOptions {
  host: string;
  port: number;
  tls?: { cert: Buffer; key: Buffer } | undefined;
  clientTimeoutMs: number;
  isOverloaded(): boolean;
}

export interface RedisServer {
  readonly port: number;
  /** Answers the commands that have been read, and closes every connection. */
  close(): Promise<void>;
}

export async function startRedis(service: Service, options: RedisOptions): Promise<RedisServer> {
  const { host, port, tls: keys, clientTimeoutMs, isOverloaded } = options;
  const connections = new Set<RedisConnection>();
  let accepted = 0;
  publish(service.metrics.registry, 'redis_clients', 'Open connections to the Redis port.', () => connections.size);

  function accept(socket: Socket): void {
    const connection = new RedisConnection(socket, service, new RedisSession(service, ++accepted, isOverloaded));
    connections.add(connection);
    socket.on('close', () => connections.delete(connection));
    // Its TLS handshake may have outlasted the port.
    if (!server.listening) connection.end();
  }

  const settings = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
  const server = keys
    ? tls.createServer({ ...settings, cert: keys.cert, key: keys.key, handshakeTimeout: clientTimeoutMs }, (socket) => {
        accept(socket.on('data', (chunk: Buffer) => socket.emit('latin1', chunk.toString('latin1'))));
      })
    : net.createServer({ ...settings, pauseOnConnect: true }, (paused) => {
        const socket = readDirectly(paused);
        service.connections.add(socket, CONNECTION_BYTES);
        accept(socket.resume());
      });
  server.on('tlsClientError', (_error: Error, socket: Socket) => socket.destroy());
  if (keys) service.connections.watch(server, CONNECTION_BYTES, true);
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    throw new SegmintError('SEGMINT_BAD_CONFIG', `The Redis port can't listen: ${messageOf(cause)}`, { cause });
  }
  server.on('error', (error) => service.log.warn({ event: 'accept-failed' }, messageOf(error)));
  const sweep = setInterval(() => {
    for (const connection of connections) connection.checkProgress(clientTimeoutMs / SWEEP_MS);
  }, SWEEP_MS).unref();

  async function close(): Promise<void> {
    server.close();
    await Promise.all([...connections].map((connection) => (connection.end(), connection.closed)));
    clearInterval(sweep);
  }
  return { port: (server.address() as AddressInfo).port, close };
}
