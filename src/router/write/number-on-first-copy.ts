import type { Answer } from '../backend/link.js';
import { type Call, write } from '../execute/call.js';
import type { WriteHeader } from '../execute/header.js';
import type { Write } from '../plan/command.js';
import type { Insert } from '../sql/ast.js';
import { withoutCopies } from './copies.js';
import { mayDropRows } from './insert-syntax.js';
import { type NewRow, setCell } from './new-row.js';

/** A broadcast table's first copy chooses the rows' AUTO_INCREMENT numbers, and the others are told them. */
export async function numberOnFirstCopy(
  call: Call,
  root: Insert,
  rows: readonly NewRow[],
  writesOf: (rows: readonly NewRow[]) => Write[],
): Promise<Answer[]> {
  // MySQL tells only the first number, so unless the rest must follow it, the rows go one by one.
  const together = !mayDropRows(root) && rows.every(({ numberAt }) => numberAt !== undefined);
  const answers: Answer[] = [];
  for (const group of together ? [rows] : rows.map((row) => [row])) {
    const [first] = writesOf(group);
    const [answer] = await write(call, [first!]);
    const { insertId, affectedRows } = answer![0] as WriteHeader;
    const step = call.shards.sources.get(first!.source).facts!.autoIncrementStep;
    const wasNumbered = insertId && (root.replace || together || affectedRows === 1);
    for (const [index, row] of wasNumbered ? group.entries() : []) {
      if (row.numberAt === undefined) continue;
      row.id = String(BigInt(insertId) + BigInt(index) * step);
      row.generated = true;
      setCell(row, row.numberAt, row.id);
    }
    const copies = writesOf(group);
    answers.push(...withoutCopies(copies, [answer!, ...(await write(call, copies.slice(1)))]));
  }
  return answers;
}
