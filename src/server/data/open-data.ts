import { Counter } from 'prom-client';
import type { Allocator } from '../../allocator/allocator.js';
import type { Logger } from '../../logger.js';
import { createRouter, type Router } from '../../router/index.js';
import { PlainHistogram } from '../plain-histogram.js';
import { publish } from '../publish.js';
import type { Metrics } from '../metrics.js';
import { exactValues } from './json-values.js';

interface Host {
  readonly allocator: Allocator;
  readonly metrics: Metrics;
  readonly log: Logger;
}

/** The library's defaults would not fit in a node. Once parsed, a character of SQL can take 50 bytes. */
const MAX_HELD_BYTES = 32 * 2 ** 20;
const CACHED_CHARACTERS = 2 ** 19;
/** Has room for a list of 10,000 UUIDs on 128 shards. */
const MAX_COPIED_BYTES = 50 * 2 ** 20;
/** For transactions, and as many for other statements. Idle ones are closed, and a full server is waited for. */
const SOURCE_CONNECTIONS = 40;

/** Opens the router that the data routes and the MySQL port share. */
export async function openData(
  { allocator, metrics, log }: Host,
  shardFile: string,
  connectionLimit = SOURCE_CONNECTIONS,
): Promise<Router> {
  const latency = new PlainHistogram(
    metrics.registry,
    'statement_duration_seconds',
    'Time to run a statement through the router.',
    'kind',
    [0.0005, 0.0025, 0.01, 0.05, 0.25, 1, 5, 30],
  );
  const fanOut = new PlainHistogram(
    metrics.registry,
    'statement_shards',
    'Fan-out: the physical tables that a statement used.',
    'kind',
    [1, 2, 4, 8, 16, 64, 256, 1024],
  );
  const failures = new Counter({
    name: 'segmint_statement_failures_total',
    help: 'Statements that failed or were refused.',
    labelNames: ['kind'],
    registers: [metrics.registry],
  });
  const router = await createRouter({
    config: shardFile,
    ids: allocator,
    driver: { ...exactValues, connectionLimit },
    listedTablesOnly: true,
    ownDatabaseOnly: true,
    maxHeldBytes: MAX_HELD_BYTES,
    maxCopiedBytes: MAX_COPIED_BYTES,
    cachedCharacters: CACHED_CHARACTERS,
    onWarning: (message) => log.warn({ event: 'router_warning' }, message),
    onStatement({ kind, shards, durationMs, error }) {
      latency.observe(kind, durationMs / 1000);
      if (error) failures.labels(kind).inc();
      if (shards > 0) fanOut.observe(kind, shards);
    },
  });
  const help = 'Age of the oldest XA branch that waits for its decision, or 0.';
  publish(metrics.registry, 'oldest_prepared_seconds', help, () => router.runtime.recovery.oldestPreparedMs / 1000);
  publish(metrics.registry, 'lost_commits', 'Committed transactions of which a source has lost its half.', () =>
    router.runtime.snapshots.lostHalves.losses.reduce((sum, { commits }) => sum + commits, 0),
  );
  return router;
}
