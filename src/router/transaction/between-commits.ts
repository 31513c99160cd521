import { mysqlError } from '../../mysql/errors.js';
import { settle } from '../../settle.js';
import type { Coordinator } from './coordinator.js';
import { halfCommitted } from './reader.js';
import { latestTallies, mismatchesOf, type Tallies } from './tallies.js';
import type { Transaction } from './transaction.js';

const maxRuns = 4;

/**
 * Under READ COMMITTED each query has a snapshot of its own, in which no tally can be read. So `read` is repeated until
 * its sources' tallies are the same after it as before it. It adds to `names` each source that it reaches.
 */
export async function readBetweenCommits<T>(
  { sources, snapshots }: Coordinator,
  transaction: Transaction,
  names: Set<string>,
  read: () => Promise<T>,
): Promise<T> {
  const latest = (list: string[]): Promise<[string, Tallies][]> =>
    settle(list.map(async (name): Promise<[string, Tallies]> => [name, await latestTallies(sources.get(name))]));
  let outcome: { result: T } | undefined;
  let runs = 0;
  while (!outcome) {
    const list = [...names];
    const look = async (): Promise<ReturnType<typeof mismatchesOf>> => {
      const before = await latest(list);
      if (mismatchesOf(before).length > 0) return mismatchesOf(before);
      if (++runs > maxRuns) return transaction.abort(outrun());
      const result = await read();
      const changes = mismatchesOf([...before, ...(await latest(list))]);
      if (changes.length === 0 && names.size === list.length) outcome = { result };
      return changes;
    };
    if (list.length > 1) {
      if (!(await snapshots.align(look))) throw halfCommitted(list);
    } else {
      const result = await read();
      if (names.size < 2) outcome = { result };
    }
  }
  return outcome.result;
}

function outrun(): Error {
  return mysqlError('ER_LOCK_DEADLOCK', 'Commits kept overtaking a read across sources; try restarting transaction');
}
