import { once } from 'node:events';
import net, { type AddressInfo } from 'node:net';
import { createSecureContext } from 'node:tls';
import { invariant, messageOf, SegmintError } from '../../errors.js';
import { TLS_BYTES } from '../memory/connections.js';
import type { Service } from '../service.js';
import { MysqlConnection } from './mysql-connection.js';
import { PortMetrics } from './port-metrics.js';

/** Its objects and its session's, and a short command with its answer. */
const CONNECTION_BYTES = 14 * 2 ** 10;
/** So that the transaction of a client whose machine has gone does not keep its locks for long. */
const KEEP_ALIVE_MS = 30_000;

export interface MysqlOptions {
  host: string;
  port: number;
  tls?: { cert: Buffer; key: Buffer } | undefined;
  clientTimeoutMs: number;
  /** By default, twice the client timeout. */
  idleTransactionSeconds?: number | undefined;
}

export interface MysqlServer {
  readonly port: number;
  /** Lets statements and transactions end, and closes every connection. */
  close(): Promise<void>;
}

export async function startMysql(service: Service, options: MysqlOptions): Promise<MysqlServer> {
  const stallSeconds = options.clientTimeoutMs / 1000;
  const { host, port, tls, idleTransactionSeconds = 2 * stallSeconds } = options;
  invariant(service.router, 'a node with a MySQL port has a shard file');
  const secureContext = tls && createSecureContext({ cert: tls.cert, key: tls.key });
  const connections = new Set<MysqlConnection>();
  const metrics = new PortMetrics(service, connections);
  const { runtime } = service.router;
  const shared = { service, runtime, metrics, secureContext, stallSeconds, idleTransactionSeconds };
  const server = net.createServer({
    pauseOnConnect: true,
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: KEEP_ALIVE_MS,
  });
  server.on('connection', (socket) => {
    const connection = new MysqlConnection(socket, shared);
    service.connections.add(connection.socket, CONNECTION_BYTES + (tls ? TLS_BYTES : 0));
    connections.add(connection);
    void connection.closed.then(() => connections.delete(connection));
  });
  try {
    await once(server.listen({ port, host, backlog: 4096 }), 'listening');
  } catch (cause) {
    throw new SegmintError('SEGMINT_BAD_CONFIG', `The MySQL port can't listen: ${messageOf(cause)}`, { cause });
  }
  server.on('error', (error) => service.log.warn({ event: 'accept-failed' }, messageOf(error)));
  const sweep = setInterval(() => {
    for (const connection of connections) connection.checkProgress();
  }, 1000).unref();

  async function close(): Promise<void> {
    server.close();
    await Promise.all([...connections].map((connection) => (connection.stop(), connection.closed)));
    clearInterval(sweep);
  }
  return { port: (server.address() as AddressInfo).port, close };
}
