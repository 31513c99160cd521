import type { Call } from '../../execute/call.js';
import { isSameColumn } from '../../plan/analysis.js';
import { refuse } from '../../refuse.js';
import type { Relation, RelationColumn } from '../split/relation.js';
import { ByteBudget, refuseBytes } from './byte-budget.js';
import { formOf, literalOf } from './exact-value.js';
import { readAll } from './send.js';
import { type RawRow, rawRows, shipCommands, type Shipment } from './shipment.js';

export type Gathered = Map<Relation, Shipment>;

const maxKeys = 5000;
/** A DECIMAL's 65 digits, its sign and its point. */
const longestNumberBytes = 67;

/** Narrows a relation to the rows that match those already gathered. */
export function keyCondition(relation: Relation, gathered: Gathered): string | undefined {
  const conditions = relation.links.flatMap(({ column, other }) =>
    [...gathered].flatMap(([{ columns }, { rows }]) => {
      const at = columns.findIndex(({ origin }) => isSameColumn(origin, other));
      if (at < 0) return [];
      const form = formOf(other.column);
      const keys = new Set(rows.map((row) => literalOf(form, row[at]!)));
      keys.delete('NULL');
      return keys.size > 0 ? `${column.sql} IN (${[...keys].join(', ')})` : 'FALSE';
    }),
  );
  return conditions.join(' AND ') || undefined;
}

/** Gathers first those of `relations` that turn out to be small and whose keys narrow one of the `users`. */
export async function gatherSmall(
  call: Call,
  relations: readonly Relation[],
  users: readonly Relation[],
): Promise<Gathered> {
  const gathered: Gathered = new Map();
  const untried = new Set(relations.some(({ locks }) => locks) ? [] : relations);
  const maxRows = Math.min(maxKeys, call.execution.limits.maxGatheredRows);
  const supplies = ({ columns }: Relation): boolean =>
    users.some(
      (user) =>
        !gathered.has(user) &&
        user.links.some(({ other }) => columns.some(({ origin }) => isSameColumn(origin, other))),
    );
  for (;;) {
    const next = [...untried].find(
      (relation) => supplies(relation) && (relation.narrowed || keyCondition(relation, gathered)),
    );
    if (!next) return gathered;
    untried.delete(next);
    const [shipment] = (await fetch(call, [next], gathered, maxRows)) ?? [];
    if (shipment && shipment.rows.length <= maxRows) gathered.set(next, shipment);
  }
}

/** Adds the relations that are still missing, within the limits on gathering. */
export async function gatherRest(call: Call, shipped: readonly Relation[], gathered: Gathered): Promise<void> {
  const { maxGatheredRows, maxGatheredBytes } = call.execution.limits;
  const missing = shipped.filter((relation) => !gathered.has(relation));
  const shipments = await fetch(call, missing, gathered, maxGatheredRows);
  if (!shipments) refuseBytes(maxGatheredBytes);
  for (const [at, relation] of missing.entries()) gathered.set(relation, shipments[at]!);
  if (sum([...gathered.values()], ({ rows }) => rows.length) > maxGatheredRows) {
    refuse(
      `gathering more than ${maxGatheredRows} rows from the shards; narrow the statement, use stream(), or raise maxGatheredRows`,
    );
  }
}

/** Undefined when they would pass the limit on gathered bytes. */
async function fetch(
  call: Call,
  relations: readonly Relation[],
  gathered: Gathered,
  maxRows: number,
): Promise<Shipment[] | undefined> {
  const commands = relations.map((relation) => shipCommands(relation, maxRows, keyCondition(relation, gathered)));
  const roomBytes = call.execution.limits.maxGatheredBytes - bytesOf(gathered);
  const budget = new ByteBudget(roomBytes);
  // Counting slows the driver, so it is left out where the columns' types keep the rows within the limit.
  const mostBytes = sum(
    relations,
    ({ columns }, at) => sum(columns, mostBytesOf) * (maxRows + 1) * commands[at]!.length,
  );
  const answers = await readAll<RawRow[]>(
    call,
    commands.flat(),
    mostBytes <= roomBytes ? rawRows(call) : budget.options,
    relations.some(({ locks }) => locks),
  );
  if (budget.exceeded) return undefined;
  return commands.map(({ length }) => {
    const own = answers.splice(0, length);
    return { rows: ([] as RawRow[]).concat(...own.map(([rows]) => rows)), fields: own[0]![1] };
  });
}

function bytesOf(gathered: Gathered): number {
  return sum([...gathered.values()], ({ rows }) => sum(rows, (row) => sum(row, (bytes) => bytes?.length ?? 0)));
}

function mostBytesOf({ type }: RelationColumn): number {
  const form = formOf(type);
  if (form === 'number' || form === 'time') return longestNumberBytes;
  return 4 * Number(/^(?:var)?(?:char|binary)\((\d+)\)/.exec(type!.columnType)?.[1] ?? Infinity);
}

function sum<T>(items: readonly T[], amount: (item: T, at: number) => number): number {
  return items.reduce((total, item, at) => total + amount(item, at), 0);
}
