import { hasCode } from '../../errors.js';
import { isMysqlError } from '../../mysql/errors.js';
import type { Link } from './link.js';

const group = 'segmint_bulk';
/** The lowest priority. At 10, point reads on two cores still waited for several milliseconds. */
const createSql = `CREATE RESOURCE GROUP ${group} TYPE = USER THREAD_PRIORITY = 19`;

/**
 * Has the server run a connection's statements at a lower priority, so that short ones get a core at once. It changes
 * nothing where the server has no resource groups, or the account may not use them. Call it outside a transaction, which
 * would keep a lock on the group.
 */
export async function giveWay(link: Link): Promise<void> {
  if (link.source.flavor.product !== 'mysql') return;
  const join = (): Promise<unknown> => link.query(`SET RESOURCE GROUP ${group}`, { dropsWarnings: true });
  try {
    await join().catch(async (error) => {
      if (!isMysqlError(error, 'ER_RESOURCE_GROUP_NOT_EXISTS')) throw error;
      // Another router may have been quicker.
      await link.source.control(createSql).catch(() => {});
      return join();
    });
  } catch (error) {
    if (hasCode(error, 'SEGMINT_UNAVAILABLE')) throw error;
    if (isMysqlError(error, 'ER_SPECIFIC_ACCESS_DENIED_ERROR')) return;
  }
  link.isSpoiled = true;
}
