import { quoteName } from '../../../mysql/quote.js';
import { type Answer, asText, type RowOptions } from '../../backend/link.js';
import { nodeAt } from '../../catalog/table.js';
import type { Write } from '../../plan/command.js';
import { mayDropRows, type Placed } from '../../plan/write/insert-target.js';
import type { InsertStep } from '../../plan/write/write-plan.js';
import { combine, type WriteHeader } from '../header.js';
import type { Shards } from '../shards.js';
import { autoIncrementStep } from './insert-unsplit.js';
import { insertWrites } from './insert-writes.js';
import { type Batch, type NewRow, setCell } from './new-row.js';
import { type Cell, underMode } from './select-values.js';
import { withoutCopies } from './send-writes.js';

/** The AUTO_INCREMENT column of a broadcast table's new row, until its first copy has chosen the number. */
export const toBeNumbered: Cell = { sql: 'NULL', value: null };

/** A broadcast table's first copy chooses the rows' AUTO_INCREMENT numbers, and the others are told them. */
export async function numberOnFirstCopy(
  step: InsertStep,
  { at, column }: Placed,
  batch: Batch,
  shards: Shards,
  options: RowOptions | undefined,
): Promise<{ answers: Answer[]; numbered: NewRow[] }> {
  const { target } = step;
  // Another attempt must start from rows that have no numbers.
  const rows = batch.rows.map((row) => ({ ...row, cells: row.cells?.slice() }));
  const asks = ({ cells }: NewRow): boolean => cells?.[at] === toBeNumbered;
  // MySQL tells only the first number, so unless the rest must follow it, the rows go one by one.
  const together = !mayDropRows(target, rows.length) && rows.every(asks);
  const runs = together
    ? new Set(insertWrites(step, batch, rows).map((write) => write.rows))
    : rows.map((row) => [row]);
  const node = nodeAt(target.table, 0);
  const highest = async (): Promise<bigint> => {
    const sql = `SELECT MAX(${quoteName(column.name)}) FROM ${quoteName(node.table)}`;
    const [[row]] = await shards.read<string[][]>({ source: node.source, nodes: [node], sql }, asText);
    return BigInt(row?.[0] ?? 0);
  };
  const answers: Answer[] = [];
  for (const run of runs) {
    const writesNow = (): readonly Write[] => underMode(shards, insertWrites(step, batch, run), batch);
    const before = shards.lastInsertId?.value;
    const first = writesNow().slice(0, 1);
    // A duplicate that stays as it was, and gives LAST_INSERT_ID a value, is answered just like a new row.
    const floor = target.upsert && shards.lastInsertId ? await highest() : undefined;
    const given = await shards.write(first, options);
    const { insertId, affectedRows } = combine(given)[0] as WriteHeader;
    const wasNumbered =
      insertId &&
      (target.replace || together || affectedRows === 1) &&
      (floor === undefined || (BigInt(insertId) > floor && BigInt(insertId) <= (await highest())));
    for (const [index, row] of wasNumbered ? run.entries() : []) {
      if (!asks(row)) continue;
      row.id = String(BigInt(insertId) + BigInt(index) * autoIncrementStep(shards, node));
      row.generated = true;
      setCell(row, at, { sql: row.id, value: row.id });
    }
    const copies = writesNow();
    const after = shards.lastInsertId?.value;
    for (const copy of copies.slice(1)) {
      shards.setLastInsertId(before);
      given.push(...(await shards.write([copy], options)));
    }
    shards.setLastInsertId(after);
    answers.push(...withoutCopies(copies, given));
  }
  return { answers, numbered: rows };
}
