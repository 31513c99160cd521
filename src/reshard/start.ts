import { isDeepStrictEqual } from 'node:util';
import { invariant } from '../errors.js';
import { readDefinition } from '../mysql/definition.js';
import { partsOf } from '../mysql/definition-parts.js';
import { again, retry } from '../retry.js';
import { type Resharded, type ShardIo, shardIoOf, type TableRecord, withLongNames } from '../router/shard-io.js';
import { backfill } from './copy/backfill.js';
import { createPins } from './copy/prevent-truncate.js';
import { captures, createTriggers } from './copy/triggers.js';
import { createTables } from './copy/work-tables.js';
import { handOver } from './cutover/hand-over.js';
import type { Move } from './job/move.js';
import type { PaceOptions } from './job/pace.js';
import { createProgress, saveProgress } from './job/progress.js';
import { Runner } from './job/runner.js';
import { conflict, expectPhase, maxRivals, type RunOptions } from './job/state.js';
import { type Estimate, estimate } from './plan/estimate.js';
import { givesShards, type Wish, wishFor } from './plan/plan-job.js';
import { grants, planMove } from './plan/plan-move.js';
import type { MoveWish } from './plan/target.js';
import { verifyMove, type VerifyResult } from './verify/verify.js';

export type StartOptions = Wish & RunOptions & PaceOptions;

/** Makes every check that a start would, and says what it would move. */
export async function dryRunReshard(router: Resharded, name: string, wish: Wish): Promise<Estimate> {
  const io = shardIoOf(router);
  const move = await checkedMove(io, await wishFor(io, name, wish));
  return estimate(move.jobs.find(({ table }) => table.name === name) ?? move.first);
}

/** Gives one table more shards. */
export async function startReshard(router: Resharded, name: string, options: StartOptions): Promise<VerifyResult> {
  const io = shardIoOf(router);
  return start(io, name, options, {
    wish: () => wishFor(io, name, options),
    isGranted: ({ jobs }) => jobs.some((job) => job.table.name === name && givesShards(job, options)),
  });
}

/** Starts dual write, copies and verifies. Run again, it goes on from where the move is. With no table to move, all is done at once. */
export async function startMove(
  router: Resharded,
  wish: MoveWish,
  options: RunOptions & PaceOptions = {},
): Promise<VerifyResult> {
  const [name] = wish.targets.map((target) => target.name).sort();
  if (name === undefined) {
    if (wish.first) await handOver(shardIoOf(router), wish.first);
    return { verified: true, rows: 0, differenceCount: 0, differences: [], repaired: 0 };
  }
  return start(shardIoOf(router), name, options, { wish: async () => wish, isGranted: (move) => grants(move, wish) });
}

function start(
  io: ShardIo,
  name: string,
  options: RunOptions & PaceOptions,
  { wish, isGranted }: { wish(): Promise<MoveWish>; isGranted(move: Move): boolean },
): Promise<VerifyResult> {
  return Runner.run(io, name, options, async (runner) => {
    let move = (await runner.move()) ?? (await record(runner, await wish()));
    expectPhase(name, move.first.state, 'preparing', 'backfill', 'verifying', 'verified');
    if (!isGranted(move)) {
      const { length } = io.knownTables().get(name)?.reshard?.to.nodes ?? [];
      throw conflict(`${name} is already being resharded to another layout, of ${length} shards. Roll that back first`);
    }
    if (move.phase === 'preparing') {
      for (const job of move.jobs) await saveProgress(job);
      await Promise.all([createTables(runner, move), runner.outwaitRouters()]);
      for (const job of move.jobs) await createPins(runner, job);
      await createTriggers(runner, move, captures);
      move = await runner.advance(move, { phase: 'backfill' });
      runner.say('Dual write is on');
    }
    if (move.phase === 'backfill') {
      await backfill(runner, move, options);
      move = await runner.advance(move, { phase: 'verifying' });
    }
    return verifyMove(runner, move, options);
  });
}

async function checkedMove(io: ShardIo, wish: MoveWish): Promise<Move> {
  const { move, blockers } = await planMove(io, wish);
  blockers.throwIfAny(wish.targets.map(({ name }) => name).join(', '));
  invariant(move, 'a table that is left out of a move has a blocker');
  return move;
}

/** The records come before all else that the move makes, so that a rollback can find it all. */
async function record(runner: Runner, wish: MoveWish): Promise<Move> {
  const { io } = runner;
  const move = await checkedMove(io, wish);
  await runner.hold(move.tables);
  await io.first.control(createProgress);
  await io.prepareRecords(
    move.tables.filter(({ listed }) => !listed).map((table) => ({ ...table, reshard: undefined })),
  );
  const giveUp = (): Error => conflict(`${move.name} changed while it was being checked; run the command again`);
  // Routers amend records as they go, as when they have built a key.
  await retry({ maxAttempts: maxRivals, giveUp }, async () => {
    const records = await recordsFor(move);
    if (records.length < move.jobs.length) throw giveUp();
    return (await io.replaceRecords(records)) || again;
  });
  return runner.moveIn('preparing');
}

/** The latest records with their jobs, of those tables that are still as they were checked. */
async function recordsFor(move: Move): Promise<TableRecord[]> {
  const recorded = await move.io.readTables();
  const records: TableRecord[] = [];
  for (const job of move.jobs) {
    const [table, model] = [recorded.get(job.table.name), job.oldNode(0)];
    const isSame =
      table && !table.reshard && isDeepStrictEqual([table.nodes, table.schema], [job.table.nodes, job.table.schema]);
    const { keys } = partsOf(
      job.state.altered?.definition ?? (await readDefinition(job.sourceOf(model), model.table)) ?? '',
    );
    const names = keys.map(({ name }) => name).filter((name) => !/__p?\d+$/.test(name));
    const { acceptUnique, reshard } = job.table;
    if (isSame) records.push({ ...table, acceptUnique, longNames: withLongNames(table.longNames, names), reshard });
  }
  return records;
}
