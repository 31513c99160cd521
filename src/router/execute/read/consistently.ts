import { canGiveWay } from '../../backend/give-way.js';
import type { Command } from '../../plan/command.js';
import type { ReadPlan } from '../../plan/select/read-plan.js';
import { thresholds } from '../../plan/select/thresholds.js';
import { findAll } from '../../sql/walk.js';
import { namingShardsOfSteps } from '../naming-shards.js';
import { scanShards } from '../scan-shards.js';
import type { Shards } from '../shards.js';

type Way = ReadPlan['way'];

/** Runs the steps of a read so that together they see all of each transaction or none of it. */
export async function consistently<T>({ way, locking }: ReadPlan, shards: Shards, run: () => Promise<T>): Promise<T> {
  const steps = stepsOf(way).filter(({ nodes }) => nodes.length > 0);
  const read = locking ? () => scanShards(shards, steps, run) : run;
  const { transaction } = shards;
  const inSnapshot = (): Promise<T> =>
    shards.inOneSnapshot(read, sourcesOf(way)).catch((error) => Promise.reject(namingShardsOfSteps(error, steps)));
  if (steps.length === 0) return read();
  if (transaction) {
    if (locking === 'all') return read();
    const isOneQuery = steps.length === 1 && !shards.snapshot.isOpen;
    return isOneQuery && (await transaction.isolation(steps[0]?.source)) !== 'REPEATABLE READ' ? read() : inSnapshot();
  }
  if (!locking && isHeavy(way)) await giveWay(shards, sourcesOf(way));
  if (!locking || shards.snapshot.isOpen) return steps.length === 1 && !shards.snapshot.isOpen ? read() : inSnapshot();
  // Locks keep a transaction whole only if all of them are held until the last is taken.
  const locks = findAll(shards.bound.statement.root, 'query').flatMap(({ lock }) => lock?.clauses ?? []);
  const limitsItsWait = locks.some(({ wait }) => /WAIT/i.test(wait));
  return shards.atomically(locking === 'all' ? read : inSnapshot, limitsItsWait ? { maxAttempts: 1 } : undefined);
}

/** One that calls a stored function may hold locks, and others may be waiting for those. */
function isHeavy(way: Way): boolean {
  if (way.kind !== 'finish' || way.unknownCalls.length > 0) return false;
  const copied = way.inputs.filter(({ copied }) => copied === 'always');
  return copied.reduce((sum, { expectedRows = 0 }) => sum + expectedRows, 0) >= thresholds.heavyRows;
}

/** A group that the caller has named is left as it is. A statement that begins with VALUES has no place for the hint. */
async function giveWay(shards: Shards, names: readonly string[]): Promise<void> {
  const { sql, root } = shards.bound.statement;
  if (/RESOURCE_GROUP/i.test(sql) || findAll(root, 'values').length > 0) return;
  const able = await Promise.all(names.map((name) => canGiveWay(shards.sources.get(name))));
  shards.givesWayOn = new Set(names.filter((_, at) => able[at]));
}

/** Every query that a plan may send. */
export function stepsOf(way: Way): readonly Pick<Command, 'source' | 'nodes'>[] {
  if (way.kind === 'single') return [way.command];
  if (way.kind === 'finish') return [way.last, ...way.inputs.flatMap(({ steps }) => steps)];
  return way.kind === 'merge' ? way.steps : [];
}

export function sourcesOf(way: Way): string[] {
  return [...new Set(stepsOf(way).map(({ source }) => source))];
}
