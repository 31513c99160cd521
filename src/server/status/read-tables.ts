import { queryOnce } from '../../mysql/reshard-connection.js';
import { type ReshardStatus, reshardStatuses } from '../../reshard/status.js';
import type { Router } from '../../router/index.js';
import { nodeName } from '../../router/catalog/table.js';
import type { Source } from '../../router/backend/source.js';

interface Size {
  readonly rows: number;
  readonly bytes: number;
}

export interface TableStatus {
  readonly name: string;
  readonly placement: string;
  readonly reshard: ReshardStatus | undefined;
  /** A size is the database's estimate. It is undefined if the table is missing or its source is down. */
  readonly shards: { name: string; size: Size | undefined }[];
}

/** Gives undefined, and notes the problem, if `read` fails or is slow. */
export type Attempt = <T>(what: string, read: () => Promise<T>) => Promise<T | undefined>;

export async function readTables(router: Router, attempt: Attempt): Promise<TableStatus[]> {
  const { runtime } = router;
  const [reshards, bySource] = await Promise.all([
    attempt('Reshard progress', () => reshardStatuses(router)),
    Promise.all(runtime.sources.all.map((source) => attempt(`Source ${source.name}`, () => readSizes(source)))),
  ]);
  const sizes = new Map(bySource.flatMap((each) => each ?? []));
  return [...runtime.catalog.layout.tables.values()].map(({ name, kind, shardKey, nodes }) => ({
    name,
    placement: { split: `split by ${shardKey}`, whole: 'unsplit', broadcast: 'copied to every source' }[kind],
    reshard: reshards?.find(({ table }) => table === name),
    shards: nodes.map(nodeName).map((shard) => ({ name: shard, size: sizes.get(shard) })),
  }));
}

async function readSizes(source: Source): Promise<[string, Size][]> {
  // Other connections would be given sizes that MySQL keeps for a day.
  const tables = await queryOnce<{ name: string; estimate: string; bytes: string }[]>(
    source,
    `SELECT table_name AS name, table_rows AS estimate, data_length + index_length AS bytes
     FROM information_schema.tables WHERE table_schema = DATABASE()`,
    'objects',
  );
  return tables.map(({ name, estimate, bytes }) => [
    nodeName({ source: source.name, table: name }),
    { rows: Number(estimate), bytes: Number(bytes) },
  ]);
}
