import { bundles } from '../../../bundles.js';
import { quoteName } from '../../../mysql/quote.js';
import { matching } from '../../../mysql/row-identity.js';
import { zip } from '../../../zip.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { Key } from '../../catalog/placement.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import type { Write } from '../../plan/command.js';
import { fill } from '../../plan/write/template.js';
import type { ByKeyStep, KeyedTable } from '../../plan/write/write-plan.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { addWarnings, combine } from '../header.js';
import { checkRowsStay } from './place-rows.js';
import { runTrial } from './run-trial.js';
import { type Cell, selectValues, underMode } from './select-values.js';
import { asOneStatement, sendWrites } from './send-writes.js';

const rowsPerStatement = 1000;

/** Rows of one shard that take the same values. */
interface Group {
  readonly shard: number;
  readonly values: readonly string[];
  readonly identities: Buffer[][];
}

export async function writeByKey(
  step: ByKeyStep,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { shards } = execution;
  if (step.trial) await runTrial(step.trial, execution);
  return asOneStatement(shards, step.clockSource, async () => {
    const selected = await selectValues(step.selection, execution);
    let writes: Write[] = [];
    for (const keyed of step.tables) {
      const width = 1 + (keyed.identity.unique ? keyed.identity.columns.length : 1) + keyed.valueCount;
      const rows = selected.rows.map((row) => row.splice(0, width));
      const groups = await groupRows(keyed, rows, step.order);
      writes = writes.concat(groups.flatMap((group) => writesFor(keyed, group)));
    }
    await checkRowsStay(step.newKeys, writes);
    // When no row is found, a shard still checks the statement.
    const [first] = step.tables;
    if (writes.length === 0) writes = [writeOn(first, 0, Array<string>(first.valueCount).fill('NULL'), () => 'FALSE')];
    const answers = await sendWrites(shards, underMode(shards, writes, selected), options);
    return addWarnings(combine(answers), selected.warnings);
  });
}

async function groupRows(
  { table, identity, valueCount }: KeyedTable,
  selected: readonly (readonly Cell[])[],
  order: ByKeyStep['order'],
): Promise<Group[]> {
  // A row that an outer join made up is not there, and one that a join gives twice is changed once.
  const rows = new Map<string, { key: Buffer; identity: Buffer[]; values: string[] }>();
  for (const row of selected) {
    const valuesAt = row.length - valueCount;
    const [key, ...parts] = row.slice(0, valuesAt).flatMap(({ bytes }) => bytes ?? []);
    if (!key || parts.length + 1 < valuesAt) continue;
    const name = [key, ...parts].map((bytes) => bytes.toString('hex')).join();
    if (!rows.has(name)) rows.set(name, { key, identity: parts, values: row.slice(valuesAt).map(({ sql }) => sql) });
  }
  const found = [...rows.values()];
  const shards = await shardsOfStored(
    table,
    found.map(({ key }) => key),
  );

  const groups: Group[] = [];
  const open = new Map<string, Group>();
  for (const [row, shard] of zip(found, shards)) {
    const name = [shard, ...(order === 'none' ? row.values : [])].join();
    let group = open.get(name);
    if (order === 'all' || !group || group.values.join() !== row.values.join()) {
      groups.push((group = { shard, values: row.values, identities: [] }));
      open.set(name, group);
    }
    group.identities.push(row.identity);
  }
  // Without a key, a row that one statement has changed could look like a row of the next.
  if (!identity.unique && valueCount > 0 && groups.length > new Set(shards).size)
    refuse(`values from other tables in an UPDATE of ${table.name}, which has no primary key`);
  return groups;
}

async function shardsOfStored({ name, key }: Table, stored: readonly Buffer[]): Promise<number[]> {
  if (!key) return stored.map(() => 0);
  const read = (bytes: Buffer): Key =>
    key.type.read(key.type.family === 'binary' ? bytes : bytes.toString()) ??
    refuse(`the stored shard key ${bytes.toString()} of ${name}`);
  return key.shardsOf(stored.map(read));
}

function writesFor(keyed: KeyedTable, { shard, values, identities }: Group): Write[] {
  const { table, identity } = keyed;
  const places = table.kind === 'broadcast' ? [...table.nodes.keys()] : [shard];
  return bundles(identities, () => (identity.unique ? 1 : 0), rowsPerStatement).flatMap((rows) =>
    places.map((place) => writeOn(keyed, place, values, (name) => matching(identity, name, rows))),
  );
}

function writeOn(
  { table, sql }: KeyedTable,
  shard: number,
  values: readonly string[],
  conditionOn: (quotedTable: string) => string,
): Write {
  const node = nodeAt(table, shard);
  const name = quoteName(node.table);
  const filled = fill(sql, { table: name, condition: conditionOn(name), values });
  return { source: node.source, nodes: [node], sql: filled, changes: [{ table, shard }] };
}
