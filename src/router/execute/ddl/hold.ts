import { groupBy } from '../../../group-by.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { listTables } from '../../../mysql/schema.js';
import { retry } from '../../../retry.js';
import { heldPrefix } from '../../catalog/check-table.js';
import type { Node, Table } from '../../catalog/table.js';
import type { HeldShard, Job } from './job.js';

/** Longer than a transaction waits for a held table, since it may have the lock that the next source is waiting for. */
const attemptSeconds = 5;
const pauseMs = 1000;

/**
 * Puts the shards of tables out of reach, once the transactions that use them have ended. Statements on them wait until
 * the job is over. `nodes` are the names that a table's shards come back under if the job takes effect.
 */
export async function hold(
  job: Job,
  tables: readonly { table: Table; nodes?: readonly Node[] }[],
): Promise<HeldShard[]> {
  let count = job.state.held.length;
  const held = tables.flatMap(({ table, nodes = table.nodes }) =>
    table.nodes.map(({ source, table: physical }, shard) => {
      const heldAs = `${heldPrefix}${job.id}_${count++}_`;
      job.aliases.set(heldAs, table.name);
      return { source, table: physical, heldAs, becomes: nodes[shard]?.table ?? physical };
    }),
  );
  job.add({ held, touched: tables.flatMap(({ table }) => [table.name, ...childrenOf(job, table)]) });
  await job.save({});

  const bySource = groupBy(held, ({ source }) => source);
  const limitSeconds = Number(job.links.settings.lock_wait_timeout);
  const wait = { lock_wait_timeout: String(Math.min(limitSeconds, attemptSeconds)) };
  const when = (error: unknown): boolean => isMysqlError(error, 'ER_LOCK_WAIT_TIMEOUT', 'ER_LOCK_DEADLOCK');
  for (const source of bySource.keys()) await job.links.reach(source);
  await retry({ withinMs: limitSeconds * 1000, pauseMs: () => pauseMs, when }, async () => {
    try {
      for (const [source, shards] of bySource)
        await job.links.run(source, renameSql(shards.map(({ table, heldAs }) => [table, heldAs])), wait);
    } catch (error) {
      if (when(error)) for (const source of bySource.keys()) await release(job, source, 'table', held);
      throw error;
    }
  });
  return held;
}

/** Fails if the held shards could not take their new names, while the job can still be undone. */
export async function tryNewNames(job: Job): Promise<void> {
  const renamed = job.state.held.filter(({ table, becomes }) => table !== becomes);
  for (const [source, shards] of groupBy(renamed, (shard) => shard.source)) {
    const there = shards.map(({ heldAs, becomes }): Pair => [heldAs, becomes]);
    await job.links.run(source, renameSql([...there, ...there.map(([from, to]): Pair => [to, from])]));
  }
}

/** Gives the shards that are still held on a source their old names, or their new ones. */
export async function release(
  job: Job,
  source: string,
  name: 'table' | 'becomes',
  held = job.state.held,
): Promise<void> {
  const here = held.filter((shard) => shard.source === source);
  if (here.length === 0) return;
  await job.links.reach(source);
  const existing = await listTables(
    job.context.sources.get(source),
    here.map(({ heldAs }) => heldAs),
  );
  const pairs = here.filter(({ heldAs }) => existing.has(heldAs)).map((shard): Pair => [shard.heldAs, shard[name]]);
  if (pairs.length > 0) await job.links.run(source, renameSql(pairs));
}

type Pair = readonly [from: string, to: string];

function renameSql(pairs: readonly Pair[]): string {
  return `RENAME TABLE ${pairs.map(([from, to]) => `${quoteName(from)} TO ${quoteName(to)}`).join(', ')}`;
}

/** Their foreign keys follow a rename. */
function childrenOf(job: Job, { nodes }: Table): string[] {
  const names = new Set(nodes.map(({ table }) => table));
  return [...job.context.catalog.layout.tables.values()]
    .filter(({ schema, reshard }) => !reshard && schema?.foreignKeys.some(({ parent }) => names.has(parent)))
    .map(({ name }) => name);
}
