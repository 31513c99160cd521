import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, messageOf, SegmintError } from '../../errors.js';
import { settle } from '../../settle.js';
import type { Branch } from './branch.js';
import type { Coordinator } from './coordinator.js';
import { type Decision, wasCommitted } from './decision.js';
import { passGateSql } from './gate.js';

/** A server drops a coordinator that is silent this long in a commit, which frees its branches for recovery. */
export const commitSilenceSeconds = 5;
/** Outlasts a frozen router that has closed the gate. */
const gateWaitSeconds = 10;
/** Time for a server to notice a closed connection, and let go of its transaction. */
const disconnectMs = 100;

/** A transaction's branches, by their part in its commit. */
export interface Parties {
  readonly decider: Branch;
  /** The other branches that wrote. */
  readonly others: readonly Branch[];
  /** The other branches that did not. */
  readonly readers: readonly Branch[];
}

/**
 * Commits on several sources. The decider inserts a decision row in its own plain transaction, the others prepare,
 * and the decider commits. Since the row is there before any branch is prepared, a locking read of it always tells a
 * branch's fate: present means commit, absent means roll back, and a wait means that the coordinator is still at work.
 */
export async function commitAcross(
  { recovery, snapshots }: Coordinator,
  decision: Decision,
  { decider, others, readers }: Parties,
): Promise<void> {
  decider.set({ wait_timeout: commitSilenceSeconds, innodb_lock_wait_timeout: gateWaitSeconds });
  for (const branch of [...others, ...readers]) branch.set({ wait_timeout: commitSilenceSeconds });
  if (!decision.isRecorded(others))
    await settle([decision.record(decider, others), ...[...others, ...readers].map((branch) => branch.flush())]);

  /** Says whether any branch was still this coordinator's to finish. */
  const finish = async (verb: 'COMMIT' | 'ROLLBACK'): Promise<boolean> => {
    const outcomes = await Promise.allSettled(others.map((branch) => branch.end(`XA ${verb} ${branch.xid}`)));
    if (outcomes.some(({ status }) => status === 'rejected')) await sleep(disconnectMs).then(() => recovery.run());
    return outcomes.some(({ status }) => status === 'fulfilled');
  };
  try {
    await settle<unknown>([
      ...[decider, ...readers].map((branch) => branch.flush()),
      ...others.map((branch) => decision.prepare(branch, decider)),
    ]);
  } catch (error) {
    await decider.rollback();
    await finish('ROLLBACK');
    throw error;
  }
  await snapshots.turns.take('commit', async () => {
    try {
      await decider.end(`${passGateSql}; COMMIT`);
    } catch (error) {
      await sleep(disconnectMs);
      const committed = await wasCommitted(decider.link.source, decision.id).catch(() => undefined);
      if (committed === undefined) for (const { link } of others) link.destroy();
      if (!committed) {
        // Once others have finished every branch they may delete the decision, and then its absence tells nothing.
        const rolledBack = committed === false && (await finish('ROLLBACK'));
        if (rolledBack && !hasCode(error, 'SEGMINT_UNAVAILABLE')) throw error;
        const outcome = rolledBack ? 'Rolled back.' : "The commit's outcome is unknown, but is all or nothing.";
        throw new SegmintError('SEGMINT_UNAVAILABLE', `${outcome} ${messageOf(error)}`, { cause: error });
      }
    }
    await finish('COMMIT');
  });
}
