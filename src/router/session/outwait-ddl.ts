import { messageOf } from '../../errors.js';
import { isMysqlError, mysqlError } from '../../mysql/errors.js';
import { sleep } from '../../waiting.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Attempt } from '../fencing/attempt.js';
import { findAll } from '../sql/walk.js';

/** For a table whose shards are held. */
const heldLimitMs = 300_000;
/** For shards that disagree while an ALTER goes through them, and for a transaction, which the DDL may be waiting for. */
const briefLimitMs = 3000;

/** Whether DDL on a statement's tables, by another router or by a person, could explain its error. */
export function mayBeFromDdl(error: unknown): boolean {
  return isMysqlError(
    error,
    'ER_NO_SUCH_TABLE',
    'ER_BAD_FIELD_ERROR',
    'ER_WRONG_VALUE_COUNT_ON_ROW',
    'ER_WRONG_NUMBER_OF_COLUMNS_IN_SELECT',
    'ER_TABLE_DEF_CHANGED',
  );
}

/** Waits for the DDL that is under way on the tables of a try that has failed. */
export async function outwaitDdl(catalog: Catalog, { bound, transaction }: Attempt, error: unknown): Promise<void> {
  const names = findAll(bound.statement.root, 'table').map(({ name }) => name.value);
  // A trigger may have missed a table that the statement does not name.
  names.push(/\.([^.]*?)(_\d+)?' doesn't exist/.exec(messageOf(error))?.[1] ?? '');
  const beganMs = performance.now();
  for (let awaited: string | undefined; ;) {
    const entries = (await catalog.journal()).filter((entry) => entry.names.some((name) => names.includes(name)));
    // The next DDL does not keep the statement from its turn.
    const entry = entries.find(({ id }) => id === (awaited ?? id));
    if (!entry) return;
    awaited = entry.id;
    const waitedMs = performance.now() - beganMs;
    if (waitedMs > briefLimitMs && !entry.holds) return;
    if (waitedMs > briefLimitMs && transaction)
      await transaction.abort(mysqlError('ER_LOCK_DEADLOCK', 'DDL holds the table; try restarting transaction'));
    if (waitedMs > heldLimitMs)
      throw mysqlError('ER_LOCK_WAIT_TIMEOUT', 'Lock wait timeout exceeded; try restarting transaction');
    await sleep(Math.min(10 + waitedMs / 10, 250));
  }
}
