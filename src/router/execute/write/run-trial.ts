import { isMysqlError } from '../../../mysql/errors.js';
import { explainAsTable, scans, unsafeUpdateError } from '../../../mysql/safe-updates.js';
import { checkOnly } from '../../../mysql/write-checks.js';
import type { WriteTrial } from '../../plan/write/write-trial.js';
import type { Execution } from '../execution.js';

const certainErrors = [
  'ER_UPDATE_TABLE_USED',
  'ER_WRONG_USAGE',
  'ER_UPDATE_WITHOUT_KEY_IN_SAFE_MODE',
  'ER_LOCK_DEADLOCK',
  'ER_LOCK_WAIT_TIMEOUT',
] as const;

/** Fails as one table would for what a statement says. */
export async function runTrial(trial: WriteTrial, { shards, passedTrials }: Execution): Promise<void> {
  const { subject, source, sql, safe } = trial;
  if (passedTrials.has(subject)) return;
  const ask = async (question: string): Promise<Record<string, string>[]> =>
    (await shards.read<Record<string, string>[]>({ source, nodes: [], sql: question }))[0];
  // The first answer from a source also tells its flavor.
  const [settings] = await ask('SELECT @@sql_safe_updates + 0 AS safe');
  const { flavor } = shards.sources.get(source);
  const mayBeUnsafe = safe !== true && Number(settings?.safe) === 1;
  try {
    await ask(checkOnly(flavor, sql, trial.callsStoredFunction));
    if (mayBeUnsafe && (!safe || (await ask(explainAsTable(flavor, sql))).some((step) => scans(step, safe))))
      throw unsafeUpdateError();
  } catch (error) {
    const { sqlState } = error as { sqlState?: string };
    // A stand-in has no types or keys, and one shard's values are not the table's: either may cause an error.
    const mayBeOurs = /^2[12]/.test(sqlState ?? '') || trial.hasStandIn;
    if (!sqlState || !mayBeOurs || isMysqlError(error, ...certainErrors)) throw error;
  }
  // Whether it is safe depends on its values.
  if (!mayBeUnsafe) passedTrials.add(subject);
}
