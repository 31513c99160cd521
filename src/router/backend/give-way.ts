import type { Source } from './source.js';

const group = 'segmint_bulk';
/** The lowest priority. At 10, point reads on two cores still waited for several milliseconds. */
const createSql = `CREATE RESOURCE GROUP ${group} TYPE = USER THREAD_PRIORITY = 19`;

/**
 * Has the server run one statement at a lower priority, so that short ones get a core at once. SET RESOURCE GROUP would
 * outlast the connection: the server's cached thread keeps that priority, and gives it to whoever connects next.
 */
export const giveWayHint = `RESOURCE_GROUP(${group})`;

/** Whether the hint works there without a warning. Creates its group if that is missing, and the account may. */
export async function canGiveWay(source: Source): Promise<boolean> {
  if (source.flavor.product !== 'mysql') return false;
  const works = async (): Promise<boolean> => {
    const [, warnings] = await source.control<unknown[][]>(`SELECT /*+ ${giveWayHint} */ 1; SHOW WARNINGS`);
    return warnings?.length === 0;
  };
  // Another router may be quicker. Any other failure shows again in the read itself.
  const create = (): Promise<unknown> => source.control(createSql).catch(() => {});
  return works()
    .then((does) => does || create().then(works))
    .catch(() => false);
}
