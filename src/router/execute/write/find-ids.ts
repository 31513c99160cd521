import { bundles } from '../../../bundles.js';
import { groupBy } from '../../../group-by.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { settle } from '../../../settle.js';
import { asText } from '../../backend/link.js';
import type { IdColumn } from '../../catalog/id-column.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import type { Command } from '../../plan/command.js';
import type { Shards } from '../shards.js';

/** A row with an ID, which is in the form that `idOf` gives. */
export interface IdPlace {
  readonly id: string;
  readonly shard: number;
}

const commandLength = 2 ** 20;
const shortestRange = 8;

/**
 * The rows that are there, or would be if an open transaction ended one way or the other. It waits for no row and locks
 * no gap, which at the end of an index would hold up every other insert.
 */
export async function glimpse(shards: Shards, command: Command): Promise<Record<'latest' | 'committed', string[][]>> {
  const [latest] = await shards.readUncommitted<string[][]>(command, asText);
  const [committed] = await shards.readCommitted<string[][]>(command, asText);
  return { latest, committed };
}

/** Where a glimpse shows these IDs. `isGoing` is for a row that an open transaction has deleted. */
export async function glimpseIds(
  shards: Shards,
  table: Table,
  column: IdColumn,
  ids: string[],
): Promise<(IdPlace & { isGoing: boolean })[]> {
  const wanted = new Set(ids);
  const condition = conditionFor(column, [...wanted], table.nodes.length);
  const commands = commandsFor(table, column, [...table.nodes.keys()], () => condition);
  const seen = await settle(commands.map((command) => glimpse(shards, command)));
  const latest = new Set(seen.flatMap((each) => each.latest.map(String)));
  const rows = new Map(seen.flatMap((each) => [...each.latest, ...each.committed]).map((row) => [String(row), row]));
  const places = Array.from(rows, ([name, row]) => ({ ...placeIn(row, column), isGoing: !latest.has(name) }));
  // A range also gives the IDs in between. Text may be another spelling of one that is wanted.
  return places.filter(({ id }) => column.type.family !== 'integer' || wanted.has(id));
}

/** Those of the places that do hold a row, once others have finished with it. Each then stays until the transaction ends. */
export async function lockIds(
  shards: Shards,
  table: Table,
  column: IdColumn,
  places: readonly IdPlace[],
): Promise<IdPlace[]> {
  const byShard = groupBy(places, ({ shard }) => shard);
  const conditionOn = (shard: number): string => hasOneOf(column, byShard.get(shard)?.map(({ id }) => id) ?? []);
  const rows: string[][][] = [];
  for (const command of commandsFor(table, column, [...byShard.keys()], conditionOn, ' FOR UPDATE'))
    rows.push((await shards.read<string[][]>(command, asText))[0]);
  return rows.flat().map((row) => placeIn(row, column));
}

export function hasOneOf({ column, type }: IdColumn, ids: readonly string[]): string {
  return `${quoteName(column.name)} IN (${type.family === 'integer' ? ids : ids.map(quoteValue)})`;
}

function placeIn([shard, id = '']: readonly string[], { type }: IdColumn): IdPlace {
  return { shard: Number(shard), id: String(type.read(id)) };
}

/** A dump's IDs lie close together, and a range costs each shard far less than a list. */
function conditionFor(column: IdColumn, ids: string[], shardCount: number): string {
  if (column.type.family !== 'integer' || ids.length < shortestRange) return hasOneOf(column, ids);
  const runs: bigint[][] = [];
  let [run, last]: [bigint[], bigint | undefined] = [[], undefined];
  for (const id of ids.map(BigInt).sort((a, b) => (a < b ? -1 : 1))) {
    if (last === undefined || id - last > shardCount) runs.push((run = []));
    run.push((last = id));
  }
  const alone = runs.flatMap((each) => (each.length < shortestRange ? each.map(String) : []));
  const ranges = runs
    .filter((each) => each.length >= shortestRange)
    .map((each) => `${quoteName(column.column.name)} BETWEEN ${each[0]} AND ${each.at(-1)}`);
  return `(${[...ranges, ...(alone.length > 0 ? [hasOneOf(column, alone)] : [])].join(' OR ')})`;
}

/** In order of source, which is the order to lock them in. */
function commandsFor(
  table: Table,
  { column }: IdColumn,
  shards: readonly number[],
  conditionOn: (shard: number) => string,
  lock = '',
): Command[] {
  const selects = shards.map((shard) => {
    const node = nodeAt(table, shard);
    const name = quoteName(node.table);
    const own = node.ownRows ? ` AND ${node.ownRows(name)}` : '';
    return {
      node,
      sql: `(SELECT ${shard}, ${quoteName(column.name)} FROM ${name} WHERE ${conditionOn(shard)}${own}${lock})`,
    };
  });
  return [...groupBy(selects, ({ node }) => node.source)]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([source, here]) =>
      bundles(here, ({ sql }) => sql.length, commandLength).map((some) => ({
        source,
        nodes: some.map(({ node }) => node),
        sql: some.map(({ sql }) => sql).join(' UNION ALL '),
      })),
    );
}
