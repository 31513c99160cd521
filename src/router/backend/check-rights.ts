import { SegmintError } from '../../errors.js';
import { missingRights } from '../../mysql/rights.js';
import type { Source } from './source.js';

/** A backup's lock would hold the trials up. */
const trialOptions = { timeout: 2000 };

/** Names the rights that the accounts lack. One may be narrow on purpose, so only unrecoverable commits are refused. */
export async function checkRights(sources: Source[], commits: boolean, warn: (text: string) => void): Promise<void> {
  const missing = await Promise.all(
    sources.map((source) => missingRights((sql) => source.query(sql, trialOptions, undefined, 'control'))),
  );
  const mustRecover = commits && sources.length > 1 && missing.some((rights) => !rights.includes('INSERT'));
  for (const [index, { name, database }] of sources.entries()) {
    const lacks = `The account of source ${name} lacks`;
    const onDatabase = missing[index]?.filter((right) => right !== 'XA_RECOVER_ADMIN').join(', ');
    if (onDatabase) warn(`${lacks} ${onDatabase} on database ${database}, so some statements will fail`);
    if (mustRecover && missing[index]?.includes('XA_RECOVER_ADMIN')) {
      const mend = 'GRANT XA_RECOVER_ADMIN ON *.* lets it finish a commit across sources after a crash';
      throw new SegmintError('SEGMINT_BAD_CONFIG', `${lacks} XA_RECOVER_ADMIN. ${mend}`);
    }
  }
}
