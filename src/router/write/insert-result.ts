import type { Answer } from '../backend/link.js';
import type { Call } from '../execute/call.js';
import { combine, type WriteHeader } from '../execute/header.js';
import type { Insert } from '../sql/ast.js';
import { mayDropRows } from './insert-syntax.js';
import { byShard, type NewRow } from './new-row.js';

/** What one table would have answered to an INSERT, from each shard's answer. `stored` are the rows known to be there. */
export function insertResult(
  call: Call,
  root: Insert,
  answers: readonly Answer[],
  { rows, stored }: { rows: readonly NewRow[]; stored: readonly NewRow[] },
): Answer {
  if (root.returning.length > 0) return answers.length > 1 ? inRowOrder(answers, rows) : answers[0]!;
  const result = combine(answers);
  const header = result[0] as WriteHeader;
  if (answers.length > 1) {
    const duplicates = Math.abs(header.affectedRows - rows.length);
    header.info = `Records: ${rows.length}  Duplicates: ${duplicates}  Warnings: ${header.warningStatus}`;
  }
  header.insertIds = stored.map(({ id }) => id).filter((id) => id !== undefined);
  const firstGenerated = stored.find(({ generated }) => generated)?.id;
  if (firstGenerated !== undefined) call.execution.generatedId = true;
  const first = firstGenerated ?? (mayDropRows(root) ? undefined : header.insertIds.at(-1));
  if (first !== undefined) header.insertId = (Number.isSafeInteger(Number(first)) ? Number(first) : first) as number;
  // A shard reports the last ID that it was given, stored or not.
  else if (rows.some(({ id, generated }) => generated && id === String(header.insertId))) header.insertId = 0;
  return result;
}

function inRowOrder(answers: readonly Answer[], rows: readonly NewRow[]): Answer {
  const queues = new Map(byShard(rows).map(([shard], index) => [shard, (answers[index]![0] as unknown[]).values()]));
  return [rows.map(({ shard }) => queues.get(shard)!.next().value), answers[0]![1]];
}
