import { quoteName } from '../../mysql/quote.js';
import { queryOnce } from '../../mysql/reshard-connection.js';
import { type ReshardStatus, reshardStatuses } from '../../reshard/status.js';
import type { Source } from '../../router/backend/source.js';
import { nodeName } from '../../router/catalog/table.js';
import type { Router } from '../../router/index.js';
import { withDeadline } from '../../waiting.js';
import { attempt, type Reading } from './attempt.js';

/** The database's estimates lag behind writes, and are far out for small tables. So those are counted. */
const MAX_COUNTED_ROWS = { inShard: 50_000, onSource: 500_000 };
const COUNT_TIMEOUT_MS = 1500;

export interface Size {
  readonly rows: number;
  readonly isCounted: boolean;
  readonly bytes: number;
}

export interface TableStatus {
  readonly name: string;
  readonly kind: 'split' | 'whole' | 'broadcast';
  readonly shardKey: string | undefined;
  readonly parent: string | undefined;
  readonly isCreated: boolean;
  /** From a reshard's finish to its cleanup, shards that were kept still hold the rows that moved. */
  readonly holdsMovedRows: boolean;
  /** A size is `unknown` while its source can't be read. */
  readonly shards: { name: string; source: string; size: Size | 'missing' | 'unknown' }[];
}

export interface RouterStatus {
  readonly database: string;
  readonly sources: { name: string; failure: string | undefined }[];
  readonly tables: TableStatus[];
  readonly reshards: Reading<ReshardStatus[]>;
  readonly lostCommits: string[];
  readonly oldestPreparedMs: number;
}

export async function readRouter(router: Router): Promise<RouterStatus> {
  const { sources, catalog, snapshots, recovery } = router.runtime;
  const tables = [...catalog.layout.tables.values()];
  const nodes = tables.flatMap((table) => table.nodes);
  const readSource = async (source: Source): Promise<[string, Reading<Map<string, Size>>]> => {
    const names = nodes.filter((node) => node.source === source.name).map(({ table }) => table);
    return [source.name, await attempt(() => readSizes(source, new Set(names)))];
  };
  const [reshards, readings] = await Promise.all([
    attempt(() => reshardStatuses(router)),
    Promise.all(sources.all.map(readSource)),
  ]);
  const bySource = new Map(readings);
  return {
    database: catalog.file.database ?? sources.first.database,
    sources: readings.map(([name, { failure }]) => ({ name, failure })),
    tables: tables.map(({ name, kind, shardKey, parent, version, nodes }) => ({
      name,
      kind,
      shardKey,
      parent,
      isCreated: version > 0,
      holdsMovedRows: nodes.some(({ ownRows }) => ownRows),
      shards: nodes.map((node) => {
        const sizes = bySource.get(node.source)?.value;
        const size = sizes ? (sizes.get(node.table) ?? 'missing') : 'unknown';
        return { name: nodeName(node), source: node.source, size };
      }),
    })),
    reshards,
    lostCommits: snapshots.lostHalves.losses.map(({ message }) => message),
    oldestPreparedMs: recovery.oldestPreparedMs,
  };
}

async function readSizes(source: Source, wanted: ReadonlySet<string>): Promise<Map<string, Size>> {
  // Other connections would be given sizes that MySQL keeps for a day.
  const all = await queryOnce<{ name: string; estimate: string; bytes: string }[]>(
    source,
    `SELECT table_name AS name, table_rows AS estimate, data_length + index_length AS bytes
     FROM information_schema.tables WHERE table_schema = DATABASE()`,
    'objects',
  );
  const shards = all.filter(({ name }) => wanted.has(name));
  const limit = Math.min(MAX_COUNTED_ROWS.inShard, Math.floor(MAX_COUNTED_ROWS.onSource / shards.length));
  const small = shards.filter(({ estimate }) => Number(estimate) < limit).map(({ name }) => name);
  const counts = await countRows(source, small, limit);
  return new Map(
    shards.map(({ name, estimate, bytes }) => {
      const count = counts.get(name) ?? Number(estimate);
      return [name, { rows: count, isCounted: counts.has(name) && count < limit, bytes: Number(bytes) }];
    }),
  );
}

/** Gives no counts if a table is locked, or the server slow. */
async function countRows(source: Source, tables: string[], limit: number): Promise<Map<string, number>> {
  if (tables.length === 0) return new Map();
  const counts = tables.map((table) => `(SELECT COUNT(*) FROM (SELECT 1 FROM ${quoteName(table)} LIMIT ${limit}) t)`);
  const [row = []] = await withDeadline(COUNT_TIMEOUT_MS, () => queryOnce(source, `SELECT ${counts.join(', ')}`)).catch(
    () => [],
  );
  return new Map(tables.slice(0, row.length).map((table, index) => [table, Number(row[index])]));
}
