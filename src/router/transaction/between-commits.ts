import { mysqlError } from '../../mysql/errors.js';
import { settle } from '../../settle.js';
import type { Coordinator } from './coordinator.js';
import { halfCommitted } from './reader.js';
import { latestTallies, type Mismatch, mismatchesOf, type Tallies } from './tallies.js';
import type { Transaction } from './transaction.js';

const maxRuns = 10;

/** Ends a run of a read, when a commit has come between its queries. */
export class Overtaken extends Error {}

/**
 * Under READ COMMITTED each query has a snapshot of its own, in which no tally can be read. So `read` is repeated until
 * its sources' tallies are the same after it as before it. It adds to `names` each source that it reaches.
 */
export async function readBetweenCommits<T>(
  { sources, snapshots }: Coordinator,
  transaction: Transaction,
  { names, mayWrite }: { names: ReadonlySet<string>; mayWrite: boolean },
  read: () => Promise<T>,
): Promise<T> {
  const latest = (list: string[]): Promise<[string, Tallies][]> =>
    settle(list.map(async (name): Promise<[string, Tallies]> => [name, await latestTallies(sources.get(name))]));
  // What a stored function has written must be undone first, which a part of a statement can't do.
  let runsLeft = mayWrite && transaction.isInStatement ? 1 : maxRuns;
  let outcome: { result: T } | undefined;
  const look = async (): Promise<Mismatch[]> => {
    const list = names.size > 1 ? [...names] : [];
    const before = await latest(list);
    let mismatches = mismatchesOf(before);
    if (mismatches.length > 0) return mismatches;
    if (runsLeft-- === 0) return transaction.abort(outrun());
    const run = async (): Promise<void> => {
      const result = await read();
      mismatches = mismatchesOf([...before, ...(await latest(list))]);
      if (mismatches.length > 0 || names.size > Math.max(list.length, 1)) throw new Overtaken();
      outcome = { result };
    };
    await (mayWrite ? transaction.statement(run) : run()).catch((error) => {
      if (!(error instanceof Overtaken)) throw error;
    });
    return mismatches;
  };
  while (!outcome) {
    if (names.size < 2) await look();
    else if (!(await snapshots.align(look))) throw halfCommitted([...names]);
  }
  return outcome.result;
}

function outrun(): Error {
  return mysqlError('ER_LOCK_DEADLOCK', 'Commits kept overtaking a read across shards; try restarting transaction');
}
