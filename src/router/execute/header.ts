import type { Ok } from '../../mysql/protocol/replies.js';
import type { Answer } from '../backend/link.js';

/** What a write gives. */
export interface WriteHeader extends Ok {
  changedRows: number;
  /** The IDs of the rows that an INSERT stored, in row order, as decimal strings. */
  insertIds: string[];
}

export function header(info = ''): Answer {
  return [{ affectedRows: 0, insertId: 0, warningStatus: 0, changedRows: 0, info, serverStatus: 2, insertIds: [] }, []];
}

/** Adds up the shards' answers: their counts, or the rows of RETURNING. */
export function combine(answers: readonly Answer[]): Answer {
  const [first] = answers;
  if (!first) return header();
  if (Array.isArray(first[0])) return [answers.flatMap(([rows]) => rows), first[1]];
  const total = first[0] as WriteHeader;
  total.insertIds ??= [];
  for (const [outcome] of answers.slice(1)) {
    const part = outcome as WriteHeader;
    total.affectedRows += part.affectedRows;
    total.changedRows += part.changedRows;
    total.warningStatus += part.warningStatus;
    total.insertId ||= part.insertId;
    if (part.insertIds) total.insertIds = total.insertIds.concat(part.insertIds);
    const counts = part.info.match(/\d+/g) ?? [];
    total.info = total.info.replace(/\d+/g, (count) => String(Number(count) + Number(counts.shift() ?? 0)));
  }
  return first;
}

/** The answer to an INSERT of `rowCount` rows that was sent in parts. Its insert ID is from the first or last part that has one. */
export function combineInserts(
  answers: readonly Answer[],
  rowCount: number,
  idFrom: 'first' | 'last' = 'last',
): Answer {
  const result = combine(answers);
  if (answers.length < 2 || Array.isArray(result[0])) return result;
  const total = result[0] as WriteHeader;
  if (idFrom === 'last')
    for (const [part] of answers.slice(1)) total.insertId = (part as WriteHeader).insertId || total.insertId;
  return withRecords(result, rowCount);
}

/** Words the counts of an INSERT whose parts have been added up. */
export function withRecords(result: Answer, rowCount: number): Answer {
  const total = result[0] as WriteHeader;
  const duplicates = Math.abs(total.affectedRows - rowCount);
  total.info = `Records: ${rowCount}  Duplicates: ${duplicates}  Warnings: ${total.warningStatus}`;
  return result;
}

/** Of an UPDATE. Its affected rows may be only those that changed. */
export function rowsMatched([outcome]: Answer): number {
  return Array.isArray(outcome) ? outcome.length : Number(/\d+/.exec((outcome as WriteHeader).info)?.[0] ?? 0);
}

export function setInsertId(total: WriteHeader, id: string): void {
  total.insertId = Number.isSafeInteger(Number(id)) ? Number(id) : id;
}

/** Counts in an answer the warnings of the steps before it. */
export function addWarnings(answer: Answer, count: number): Answer {
  if (count === 0 || Array.isArray(answer[0])) return answer;
  const total = answer[0] as WriteHeader;
  total.warningStatus += count;
  total.info = total.info.replace(/\d+$/, String(total.warningStatus));
  return answer;
}
