import { SegmintError } from '../../../errors.js';
import { zip } from '../../../zip.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { Write } from '../../plan/command.js';
import type { ByKeyStep, Refused, SendStep } from '../../plan/write/write-plan.js';
import type { Execution } from '../execution.js';
import { combine, rowsMatched, type WriteHeader } from '../header.js';
import { scanShards } from '../scan-shards.js';
import type { Shards } from '../shards.js';
import { keysBelongIn } from './place-rows.js';
import { runTrial } from './run-trial.js';

/** The step that runs an UPDATE instead, if its new shard key would take a row from its shard. */
export async function movingStep({ writes, keyChange }: SendStep): Promise<ByKeyStep | undefined> {
  const changes = writes.flatMap((write) => write.changes);
  return !keyChange || (await keysBelongIn(keyChange.newKeys, changes)) ? undefined : unlessRefused(keyChange.moving);
}

export function unlessRefused<Step extends SendStep | ByKeyStep>(step: Step | Refused): Step {
  if (step.kind === 'refused') throw new SegmintError('SEGMINT_UNSUPPORTED_SQL', step.message);
  return step;
}

export async function sendAsWritten(
  { writes, trial, clockSource, limit }: SendStep,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  if (trial) await runTrial(trial, execution);
  const { shards } = execution;
  if (limit !== undefined) {
    const send = (): Promise<Answer[]> => sendUpTo(limit, shards, writes, options);
    return combine(await asOneStatement(shards, clockSource, () => scanShards(shards, writes, send)));
  }
  if (writes.length === 1) return combine(await shards.write(writes, options));
  const send = (): Promise<Answer[]> => sendWrites(shards, writes, options, { clockSource });
  return combine(await shards.atomically(() => scanShards(shards, writes, send)));
}

async function sendUpTo(
  limit: number,
  shards: Shards,
  writes: readonly Write[],
  options: RowOptions | undefined,
): Promise<Answer[]> {
  const answers: Answer[] = [];
  let left = limit;
  for (const write of writes) {
    const answer = combine(await shards.write([{ ...write, sql: `${write.sql} LIMIT ${left}` }], options));
    answers.push(answer);
    left -= Math.max(rowsMatched(answer), (answer[0] as WriteHeader).affectedRows);
    if (left === 0) break;
  }
  return answers;
}

/** Runs the steps of one statement: all or none, and with one clock if it reads the time. */
export function asOneStatement<T>(
  shards: Shards,
  clockSource: string | undefined,
  steps: () => Promise<T>,
): Promise<T> {
  return clockSource ? shards.atOneInstant(clockSource, steps) : shards.atomically(steps);
}

/** Sends the parts of one statement, and gives one answer for each but the further copies of a broadcast table. */
export function sendWrites(
  shards: Shards,
  writes: readonly Write[],
  options: RowOptions | undefined,
  { clockSource, parallel = false }: { clockSource?: string | undefined; parallel?: boolean } = {},
): Promise<Answer[]> {
  if (writes.length === 1) return shards.write(writes, options);
  return asOneStatement(shards, clockSource && writes[0]?.source, async () => {
    const answers = shards.lastInsertId ? inTurn(shards, writes, options) : shards.write(writes, options, { parallel });
    return withoutCopies(writes, await answers);
  });
}

/** Each write takes LAST_INSERT_ID() from the one before it, and a further copy starts from the same value as the first. */
async function inTurn(shards: Shards, writes: readonly Write[], options: RowOptions | undefined): Promise<Answer[]> {
  const answers: Answer[] = [];
  let before = shards.lastInsertId?.value;
  for (const write of writes) {
    if (isFurtherCopy(write)) shards.setLastInsertId(before);
    else before = shards.lastInsertId?.value;
    answers.push(...(await shards.write([write], options)));
  }
  return answers;
}

function isFurtherCopy({ changes: [change] }: Write): boolean {
  return change?.table.kind === 'broadcast' && change.shard > 0;
}

/** The answers less those of further copies, which must have changed as many rows as the first. */
export function withoutCopies(writes: readonly Write[], answers: readonly Answer[]): Answer[] {
  const answered = zip(writes, answers);
  const counts = new Map<string, number[]>();
  for (const [{ changes }, [outcome]] of answered) {
    const [change] = changes;
    if (change?.table.kind !== 'broadcast') continue;
    const totals = counts.get(change.table.name) ?? [];
    const count = Array.isArray(outcome) ? outcome.length : (outcome as WriteHeader).affectedRows;
    totals[change.shard] = (totals[change.shard] ?? 0) + count;
    counts.set(change.table.name, totals);
  }
  for (const [name, totals] of counts) {
    if (totals.every((total) => total === totals[0])) continue;
    const message = `The copies of ${name} differ: the statement met ${totals.join(', ')} rows in them, and was undone`;
    throw new SegmintError('SEGMINT_CONFLICT', message);
  }
  return answered.filter(([write]) => !isFurtherCopy(write)).map(([, answer]) => answer);
}
