import { zip } from '../../../zip.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import { type InsertTarget, mayDropRows } from '../../plan/write/insert-target.js';
import type { InsertStep } from '../../plan/write/write-plan.js';
import type { Execution } from '../execution.js';
import { addWarnings, combine, combineInserts, header, setInsertId, withRecords, type WriteHeader } from '../header.js';
import { insertKeyed } from '../keys/keyed-insert.js';
import { beginWriting } from '../keys/unwritten.js';
import { checkSpellings, spellingsMayClash } from './check-spellings.js';
import { ClaimedIds } from './claimed-ids.js';
import { completeRows, selectedBatch } from './complete-rows.js';
import { type InsertWrite, insertWrites } from './insert-writes.js';
import { endingOf, findMetId } from './met-id.js';
import { mayMove, moveUpserted } from './move-upserted.js';
import { rowsStored, rowsWithNewIds } from './new-ids.js';
import type { Batch, NewRow } from './new-row.js';
import { numberOnFirstCopy, toBeNumbered } from './number-on-first-copy.js';
import { runTrial } from './run-trial.js';
import { type Selected, underMode, withSelected } from './select-values.js';
import { sendSupplied } from './send-supplied.js';
import { asOneStatement, sendWrites } from './send-writes.js';
import { maxListedIds, Total } from './total.js';

export async function insertRows(
  step: InsertStep,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { target, rows: source, clockSource } = step;
  const insert = (): Promise<Answer> =>
    source.kind === 'selected'
      ? withSelected(source.selection, execution, (selected) => insertSelected(step, selected, execution, options))
      : insertBatch(step, undefined, execution, options);
  if (target.table.unwritten) await beginWriting(execution.shards, target.table);
  if (step.trial) await runTrial(step.trial, execution);
  const readsFirst = source.kind === 'selected' || source.parts.length > 0 || step.tailValues.length > 0;
  return readsFirst || target.keyUsesClock ? asOneStatement(execution.shards, clockSource, insert) : insert();
}

/** Where every row gets a new ID, those of all the parts are drawn together. */
async function insertSelected(
  step: InsertStep,
  selected: Selected,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { table, id, given } = step.target;
  const { rowCount, isOnePart, hasValues } = selected;
  const mayHaveIds = !id || (id.at < given.length && hasValues[id.at]);
  if (isOnePart || mayHaveIds || rowCount > maxListedIds) return insertParts(step, selected, execution, options);
  const ids = new ClaimedIds(execution, table);
  try {
    await ids.reserve(rowCount);
    return await insertParts(step, selected, execution, options, ids);
  } finally {
    ids.release();
  }
}

async function insertParts(
  step: InsertStep,
  { rowCount, isOnePart, parts }: Selected,
  execution: Execution,
  options: RowOptions | undefined,
  ids?: ClaimedIds,
): Promise<Answer> {
  const total = new Total(execution.limits);
  let left = rowCount;
  let last: Batch | undefined;
  let insertId: WriteHeader['insertId'] = 0;
  execution.generatedId = false;
  for await (const part of parts()) {
    const batch = selectedBatch(part, step.target, execution.shards);
    batch.isFollowed = (left -= batch.rows.length) > 0;
    // A subquery in the tail must not see what earlier parts have written.
    batch.tailValues = last?.tailValues;
    batch.sqlMode ??= last?.sqlMode;
    const hadGenerated: boolean = execution.generatedId;
    const answer = await insertBatch(step, (last = batch), execution, options, ids);
    // The first ID that was generated is reported, or else the last that was given.
    if (!hadGenerated) insertId = (answer[0] as WriteHeader).insertId || insertId;
    total.add(answer);
  }
  const { answer } = total;
  if (isOnePart || Array.isArray(answer[0])) return answer;
  (answer[0] as WriteHeader).insertId = insertId;
  return withRecords(answer, rowCount);
}

/** With no batch, it inserts the rows that the statement has written out. */
async function insertBatch(
  step: InsertStep,
  given: Batch | undefined,
  execution: Execution,
  options: RowOptions | undefined,
  reserved?: ClaimedIds,
): Promise<Answer> {
  const { target, rows: source } = step;
  const ids = reserved ?? new ClaimedIds(execution, target.table);
  let batch: Batch;
  try {
    batch = await completeRows(step, execution, ids, given);
    const row = batch.rows.at(-1);
    if (row) {
      if (target.upsert && !given && batch.rows.length > 1) batch.ending = endingOf(target, batch, row);
      const isPlain = !ids.needChecks && step.newKeys.length + step.newIds.length === 0;
      const answer = await (isPlain
        ? send(step, batch, execution, options)
        : sendChecked(step, batch, ids, execution, options));
      if (execution.shards.transaction && ids.isDue) await ids.check(execution.shards.touchedSource);
      if (target.upsert && !execution.generatedId) settleUpsertId(answer, step, batch, execution);
      return addWarnings(answer, batch.warnings);
    }
  } finally {
    if (!reserved) ids.release();
  }
  if (source.kind === 'selected' && source.whenEmpty)
    return execution.run(await execution.plan(source.whenEmpty), options);
  return addWarnings(header('Records: 0  Duplicates: 0  Warnings: 0'), batch.warnings);
}

/** An upsert that generates no ID reports none if it has a SELECT. Otherwise it reports its last row's, if any row was written. */
function settleUpsertId([outcome]: Answer, { rows }: InsertStep, { ending }: Batch, { shards }: Execution): void {
  const total = outcome as WriteHeader;
  if (!total.insertId || shards.lastInsertId) return;
  if (ending?.metId) setInsertId(total, ending.metId);
  else if (rows.kind === 'selected') total.insertId = 0;
}

/** For rows whose IDs other shards may hold, and for upserts that may move the rows that they meet. */
async function sendChecked(
  step: InsertStep,
  batch: Batch,
  ids: ClaimedIds,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const sendSome = (as: InsertStep, some: readonly NewRow[]): Promise<Answer> => {
    const sendRows = (rows: readonly NewRow[]): Promise<Answer> => send(as, { ...batch, rows }, execution, options);
    return ids.needChecks
      ? sendSupplied(as.target, some, { execution, doubtful: ids.areDoubtful }, sendRows)
      : sendRows(some);
  };
  const answer = await ((await mayMove(step, batch.rows))
    ? moveUpserted(step, batch.rows, { execution, ids }, sendSome)
    : sendSome(step, batch.rows));
  return Array.isArray(answer[0]) ? answer : withInsertId(answer, step.target, batch.rows, execution);
}

function send(step: InsertStep, batch: Batch, execution: Execution, options: RowOptions | undefined): Promise<Answer> {
  const { target, clockSource } = step;
  const { table, id, key, auto } = target;
  const { shards } = execution;
  const { rows } = batch;
  if (auto && table.kind === 'broadcast' && rows.some(({ cells }) => cells?.[auto.at] === toBeNumbered)) {
    return asOneStatement(shards, clockSource, async () => {
      const { answers, numbered } = await numberOnFirstCopy(step, auto, batch, shards, options);
      await findMetId(target, batch, rows, answers.at(-1), execution);
      return insertResult(step, execution, answers, { rows: numbered, stored: numbered });
    });
  }

  const drops = mayDropRows(target, rows.length);
  const meetsRows = drops || target.replace;
  const clashes = key && spellingsMayClash(table);
  const isKeyed = table.globalKeys !== undefined || step.upsertEffect !== undefined;
  // MySQL numbers the rows of an unsplit table itself, and only its LAST_INSERT_ID() says whether it has.
  const mayBeNumbered =
    table.kind === 'whole' && !id && table.schema.columns.some(({ autoIncrement }) => autoIncrement);
  const insert = async (): Promise<Answer> => {
    const lastInsertId = mayBeNumbered && !shards.lastInsertId ? { value: '0' } : undefined;
    const asked = lastInsertId ? { ...options, lastInsertId } : options;
    const fresh = id && meetsRows ? await rowsWithNewIds(shards, target, rows) : rows;
    // Writing in parallel begins the commit.
    const parallel =
      table.kind === 'split' && !meetsRows && !batch.isFollowed && rows.every(({ generated }) => generated);
    const sent: InsertWrite[] = [];
    const writesOf = (some: readonly NewRow[]): InsertWrite[] =>
      insertWrites(step, batch, some, shards.lastInsertId !== undefined);
    let prepared: InsertWrite[] | undefined;
    const prepare = (): unknown => (prepared = writesOf(rows)).map(({ sql }) => sql);
    const sendRows = (some: readonly NewRow[]): Promise<Answer[]> => {
      const writes = (some === rows && prepared) || writesOf(some);
      if (target.returning) sent.push(...writes);
      const sending = sendWrites(shards, underMode(shards, writes, batch), asked, { clockSource, parallel });
      const last =
        target.upsert &&
        table.kind === 'split' &&
        !target.returning &&
        writes.findIndex(({ rows }) => rows.at(-1) === some.at(-1));
      if (last === false) return sending;
      return sending.then(async (answers) => {
        await findMetId(target, batch, some, answers[last], execution);
        // The answer for the last row must come last, since it has the ID of the row that was met.
        return [...answers.toSpliced(last, 1), ...answers.slice(last, last + 1)];
      });
    };
    const answers = await (isKeyed ? insertKeyed(step, batch, execution, sendRows, prepare) : sendRows(rows));
    if (Number(lastInsertId?.value)) execution.generatedId = true;
    if (clashes) await checkSpellings(shards, target, key, batch);
    if (target.returning) return inRowOrder(answers, sent, rows);
    const stored = id && drops ? await rowsStored(shards, target, fresh) : fresh;
    return insertResult(step, execution, answers, { rows, stored });
  };
  return (id && drops) || clashes || batch.ending?.note ? shards.atomically(insert) : insert();
}

/** What one table would have answered, from each shard's answer. `stored` are the rows known to be there. */
function insertResult(
  { target }: InsertStep,
  execution: Execution,
  answers: readonly Answer[],
  { rows, stored }: { rows: readonly NewRow[]; stored: readonly NewRow[] },
): Answer {
  const result = combineInserts(
    answers,
    rows.length,
    target.id || target.table.kind === 'broadcast' ? 'last' : 'first',
  );
  (result[0] as WriteHeader).insertIds = stored.map(({ id }) => id).filter((id) => id !== undefined);
  const { root } = execution.shards.bound.statement;
  const counted = target.table.id ? undefined : target.table.schema?.columns.find(({ autoIncrement }) => autoIncrement);
  // An unsplit table's rows are numbered when the statement leaves that column out, even if it sets LAST_INSERT_ID() too.
  const isNumbered =
    counted &&
    root.kind === 'insert' &&
    root.onDuplicate.length === 0 &&
    root.columns?.every(({ name }) => name.toLowerCase() !== counted.name.toLowerCase());
  if (isNumbered) execution.generatedId = true;
  return withInsertId(result, target, rows, execution);
}

/** It is the first ID that was generated for a new row. With none, it is the last row's, if any row was written. */
function withInsertId(answer: Answer, target: InsertTarget, rows: readonly NewRow[], execution: Execution): Answer {
  const total = answer[0] as WriteHeader;
  const inserted = target.ignore || target.upsert ? new Set<unknown>(total.insertIds) : undefined;
  const generated = rows.find((row) => row.generated && (inserted?.has(row.id) ?? true))?.id;
  if (generated !== undefined) execution.generatedId = true;
  const id = generated ?? (target.upsert || total.insertIds.length === 0 ? undefined : rows.at(-1)?.id);
  if (id !== undefined) setInsertId(total, id);
  // A shard reports the last ID that it was given, stored or not.
  else if (rows.some((row) => row.generated && row.id === String(total.insertId))) total.insertId = 0;
  return answer;
}

/** The rows of RETURNING. */
function inRowOrder(answers: readonly Answer[], writes: readonly InsertWrite[], rows: readonly NewRow[]): Answer {
  const [returned, fields] = combine(answers);
  // Rows that were taken back and sent again count where they were sent last.
  const sent = [...new Set(writes.flatMap((write) => write.rows).reverse())].reverse();
  const byRow = new Map(zip(sent, returned as unknown[]));
  return [rows.map((row) => byRow.get(row)), fields];
}
