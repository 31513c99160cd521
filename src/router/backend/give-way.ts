import type { Source } from './source.js';

const group = 'segmint_bulk';
const groupIsMissing = 3651;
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
  const objection = async (): Promise<number | undefined> => {
    const [, warnings] = await source.control<{ Code: number }[][]>(`SELECT /*+ ${giveWayHint} */ 1; SHOW WARNINGS`);
    return warnings?.[0]?.Code;
  };
  // Any failure but the group's shows again in the read itself.
  return objection()
    .then((code) => (Number(code) === groupIsMissing ? create(source).then(objection) : code))
    .then(
      (code) => code === undefined,
      () => false,
    );
}

/** Another router may be quicker, and a backup's lock holds it up for as long as that lasts. */
async function create(source: Source): Promise<void> {
  const link = await source.acquireForLocks();
  await link.query(`SET lock_wait_timeout = 1; ${createSql}`, { dropsWarnings: true }).catch(() => {});
  link.release();
}
