import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { type Allocator, createAllocator } from '../allocator/allocator.js';
import { SegmintError } from '../errors.js';
import { longRows } from '../mysql/client/long-rows.js';
import { publish } from '../server/publish.js';
import { buildApp } from '../server/app.js';
import { HttpServer } from '../server/http-server.js';
import { isLoopback } from '../is-loopback.js';
import { limitGarbage } from '../server/memory/collect-garbage.js';
import { watchOverload } from '../server/overload.js';
import { startService } from '../server/service.js';
import { sqlitePath } from '../store/dialects/open-dialect.js';
import { loadTls, type Tls } from './load-tls.js';
import { DEFAULT_DATABASE_URL } from './open-store.js';
import type { Settings } from './settings.js';
import { StopRequest } from './stop-request.js';

/** How long requests under way get, once the ports are closed. */
const FINISH_MS = 15_000;
/** A row is copied several times on its way to a caller. One that came in the longest packet can go out again. */
const MAX_ROW_BYTES = 33 * 2 ** 20;

interface NodeOptions extends Settings {
  adminTokens: string[];
  tls: Tls | undefined;
}

/** The process of a node: opens the store, listens, and drains on a signal. */
export async function runNode(settings: Settings): Promise<never> {
  const adminTokens = (settings.adminToken ?? '')
    .split(',')
    .map((token) => token.trim())
    .filter(Boolean);
  const options = { ...settings, adminTokens, tls: loadTls(settings) };
  checkExposure(options);
  if (typeof settings.mysqlPort === 'number' && !settings.shardFile)
    throw new SegmintError('SEGMINT_BAD_CONFIG', 'SEGMINT_MYSQL_PORT needs SEGMINT_SHARD_FILE');
  const log = pino({ level: settings.logLevel, formatters: { level: (level) => ({ level }) } });
  // Before the node registers, since one that dies registered holds up every later advance.
  const stop = new StopRequest(log);
  const allocator = await createAllocator({
    ...settings,
    databaseUrl: settings.databaseUrl ?? DEFAULT_DATABASE_URL,
    logger: log,
  });
  await serve(allocator, options, stop).finally(() => allocator.close());
  process.exit(stop.failed ? 1 : 0);
}

async function serve(allocator: Allocator, options: NodeOptions, stop: StopRequest): Promise<void> {
  const { store, heartbeat } = allocator;
  if (store.database.dialect.name === 'sqlite' && (await allocator.listTags()).length === 0) {
    await allocator.createTag('default');
  }
  const { host, port, grpcPort = false, redisPort = false, mysqlPort = false, tls, idleTransactionSeconds } = options;
  const garbage = limitGarbage();
  longRows.maxBytes = MAX_ROW_BYTES;
  longRows.onArrival = garbage.onTurnover;
  const service = await startService(allocator, { ...options, budget: garbage });
  const { log, metrics } = service;
  if (tls) {
    const help = 'When the certificate in use expires.';
    publish(metrics.registry, 'tls_expiry_timestamp_seconds', help, () => tls.expiresMs / 1000);
  }
  const listener = { host, tls, isOverloaded: watchOverload(), clientTimeoutMs: options.clientTimeoutSeconds * 1000 };
  const http = new HttpServer(service, listener);
  const app = await buildApp(service, http);
  const grpc =
    grpcPort === false
      ? undefined
      : await (await import('../server/grpc/start-grpc.js')).startGrpc(service, { ...listener, port: grpcPort });
  const redis =
    redisPort === false
      ? undefined
      : await (await import('../server/redis/start-redis.js')).startRedis(service, { ...listener, port: redisPort });
  const mysql =
    mysqlPort === false
      ? undefined
      : await (
          await import('../server/mysql/start-mysql.js')
        ).startMysql(service, { ...listener, port: mysqlPort, idleTransactionSeconds });
  const ports = { grpcPort: grpc?.port, redisPort: redis?.port, mysqlPort: mysql?.port };
  service.listening = { ...ports, tlsExpiresMs: tls?.expiresMs };
  // Starting has left garbage, and a generous limit for V8's next collection.
  garbage.collectGarbage();
  // Last, since probes take an open HTTP port to mean that the whole node is up.
  const url = (await app.listen({ host, port })).replace(/^http:/, tls ? 'https:' : 'http:');
  const where = {
    url,
    ...ports,
    store: store.location,
    storeId: store.id,
    nodeId: heartbeat.nodeId,
  };
  log.info({ event: 'listening', ...where }, `Serving ${store.location} at ${url}`);

  await stop.made;
  const wait = (ms: number): Promise<void> => sleep(ms, undefined, { signal: stop.hurry }).catch(() => {});
  service.draining = true;
  await wait(options.drainSeconds * 1000);
  http.closeWhenIdle();
  const finished = Promise.all([app.close(), grpc?.close(), redis?.close(), mysql?.close()]).then(() =>
    service.close(),
  );
  const late = await Promise.race([finished.then(() => false), wait(FINISH_MS).then(() => true)]);
  if (late) log.warn({ event: 'cut-off' }, 'Stopping without waiting for requests still under way');
}

function checkExposure({ host, databaseUrl, embeddedStore, adminTokens }: NodeOptions): void {
  if (!embeddedStore && (!databaseUrl || sqlitePath(databaseUrl))) {
    throw new SegmintError(
      'SEGMINT_BAD_CONFIG',
      'Set SEGMINT_DATABASE_URL to a database server. SEGMINT_EMBEDDED_STORE is false, since replicas with a store each would issue the same IDs',
    );
  }
  if (isLoopback(host)) return;
  const missing = [
    ...(databaseUrl === undefined ? ['SEGMINT_DATABASE_URL, or each node would start a counter of its own'] : []),
    ...(adminTokens.length === 0 ? ['SEGMINT_ADMIN_TOKEN, or anyone could change tags'] : []),
  ];
  if (missing.length > 0)
    throw new SegmintError('SEGMINT_BAD_CONFIG', `To listen on "${host}", set ${missing.join('; and ')}`);
}
