import { invariant } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import { payloadsOf, type RowPackets } from '../../../mysql/protocol/packet-run.js';
import type { Answer, Overflow, RowOptions } from '../../backend/link.js';
import type { MergeRead, ReadPlan } from '../../plan/select/read-plan.js';
import type { Execution, Limits } from '../execution.js';
import type { Shards } from '../shards.js';
import { type Batch, passOn } from './batches.js';
import { consistently } from './consistently.js';
import { runFinish } from './finish.js';
import { lockFirstRows } from './lock-first-rows.js';
import { mergeShared } from './merge-shared.js';
import { runMerge } from './merge.js';
import { readShares } from './read-shares.js';
import { Spool } from './spool.js';
import { trueFields } from './true-fields.js';

export function runRead(plan: ReadPlan, execution: Execution, wanted: RowOptions | undefined): Promise<Answer> {
  const { way } = plan;
  const { shards } = execution;
  if (way.kind === 'single' && (shards.transaction?.hasInSnapshot(way.command.source) ?? true))
    return shards.read(way.command, wanted, way.isPointRead);
  const { firstRows } = plan;
  if (firstRows) {
    const lock = (): Promise<Answer> =>
      lockFirstRows(firstRows, execution, { ...wanted, overflow: undefined }).then(({ answer }) => answer);
    return shards.transaction ? lock() : shards.atomically(lock, { maxAttempts: 1 });
  }
  const inFull = (): Promise<Answer> => readAcross(plan, execution, wanted, execution.limits);
  const readFew = (merge: MergeRead, limits: Limits): Promise<Answer> =>
    readAcross({ kind: 'read', way: merge }, execution, { format: 'text packets' }, limits);
  const reading = plan.shares
    ? readShares(plan.shares, execution, wanted?.format, readFew).then((answer) => answer ?? inFull())
    : inFull();
  return reading.then(([rows, fields]) => [rows, trueFields(plan.fields, fields)]);
}

/** Runs a plan's steps in one snapshot. A merge may hold as much as `limits` say. */
function readAcross(
  plan: ReadPlan,
  execution: Execution,
  wanted: RowOptions | undefined,
  limits: Limits,
): Promise<Answer> {
  const { way } = plan;
  const { shards } = execution;
  invariant(way.kind !== 'page', 'a page is read by readPage');
  const read = (options: RowOptions | undefined): Promise<Answer> => {
    if (way.kind === 'single') return shards.read(way.command, options);
    return way.kind === 'merge' ? runMerge(way, { shards, limits }, options) : runFinish(way, execution, options);
  };
  const alone = (): Promise<Answer> =>
    wanted?.overflow
      ? readPassingOn(plan, shards, (overflow) => read({ ...wanted, overflow }), wanted.overflow)
      : consistently(plan, shards, () => read(wanted));
  const needsSnapshot = way.kind === 'merge' && way.steps.length > 1;
  return needsSnapshot ? mergeShared(way, { shards, limits }, wanted?.format, alone) : alone();
}

/** Passes on the packets of a long result as they come. Those that may yet have to be read again wait in a spool. */
async function readPassingOn(
  plan: ReadPlan,
  shards: Shards,
  read: (overflow: Overflow) => Promise<Answer>,
  taker: Overflow,
): Promise<Answer> {
  let gaveRows = false;
  let held: Spool | undefined;
  const give: Overflow = (rows, fields) => ((gaveRows = true), taker(rows, trueFields(plan.fields, fields)));
  const overflow: Overflow = (rows, fields) => {
    if (!held && !shards.snapshot.isTentative) return give(rows, fields);
    return (held ??= new Spool(shards.sources.get(shards.touchedSource))).add(payloadsOf(rows as RowPackets[]));
  };
  async function* all(spool: Spool, [rest, fields]: Answer): AsyncGenerator<Batch<unknown>> {
    for await (const rows of spool.read()) yield { rows, fields };
    yield { rows: rest as unknown[], fields };
  }
  try {
    const answer = await consistently(plan, shards, () => {
      if (gaveRows) throw mysqlError('ER_LOCK_DEADLOCK', 'The read must start again, but has given rows; try it again');
      held?.close();
      held = undefined;
      return read(overflow);
    });
    return held ? await passOn(all(held, answer), give) : answer;
  } finally {
    held?.close();
  }
}
