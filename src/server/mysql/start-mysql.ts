import { once } from 'node:events';
import net, { type AddressInfo } from 'node:net';
import { createSecureContext } from 'node:tls';
import { invariant, messageOf, SegmintError } from '../../errors.js';
import type { Service } from '../service.js';
import { MysqlConnection } from './mysql-connection.js';

/** Its objects and its session's, and a short command with its answer. */
const CONNECTION_BYTES = 14 * 2 ** 10;
/** So that the transaction of a client whose machine has gone does not keep its locks for long. */
const KEEP_ALIVE_MS = 30_000;

export interface MysqlOptions {
  host: string;
  port: number;
  tls?: { cert: Buffer; key: Buffer } | undefined;
  clientTimeoutMs: number;
}

export interface MysqlServer {
  readonly port: number;
  /** Lets statements and transactions end, and closes every connection. */
  close(): Promise<void>;
}

export async function startMysql(service: Service, { host, port, tls }: MysqlOptions): Promise<MysqlServer> {
  invariant(service.router, 'a node with a MySQL port has a shard file');
  const secureContext = tls && createSecureContext({ cert: tls.cert, key: tls.key });
  const shared = { service, runtime: service.router.runtime, secureContext };
  const connections = new Set<MysqlConnection>();
  let accepted = 0;
  const server = net.createServer({ noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS });
  service.connections.watch(server, CONNECTION_BYTES, tls !== undefined);
  server.on('connection', (socket) => {
    const connection = new MysqlConnection(socket, shared, ++accepted);
    connections.add(connection);
    void connection.closed.then(() => connections.delete(connection));
  });
  try {
    await once(server.listen({ port, host, backlog: 4096 }), 'listening');
  } catch (cause) {
    throw new SegmintError('SEGMINT_BAD_CONFIG', `The MySQL port can't listen: ${messageOf(cause)}`, { cause });
  }
  server.on('error', (error) => service.log.warn({ event: 'accept-failed' }, messageOf(error)));

  async function close(): Promise<void> {
    server.close();
    await Promise.all([...connections].map((connection) => (connection.destroy(), connection.closed)));
  }
  return { port: (server.address() as AddressInfo).port, close };
}
