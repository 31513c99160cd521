import { quoteValue } from '../../mysql/quote.js';
import { asText } from '../backend/link.js';
import type { Source } from '../backend/source.js';
import { briefTransaction } from './gate.js';

const idleRowsSql = `SELECT peer, slot, token, commits FROM segmint_tallies WHERE slot > 0
  LIMIT 1000 FOR UPDATE SKIP LOCKED`;

/** Every connection that has committed leaves rows behind. This adds them into slot 0, which changes no tally. */
export async function foldTallies(source: Source): Promise<void> {
  const branch = briefTransaction(await source.acquire('control'), 'READ COMMITTED');
  try {
    const [rows] = await branch.query<[string, string, string, string][]>(idleRowsSql, asText);
    for (const [peer, slot, token, commits] of rows) {
      branch.defer(`DELETE FROM segmint_tallies WHERE peer = ${quoteValue(peer)} AND slot = ${slot}`);
      branch.defer(`INSERT INTO segmint_tallies (peer, slot, token, commits) VALUES (${quoteValue(peer)}, 0, ${token}, ${commits})
        ON DUPLICATE KEY UPDATE token = token ^ ${token}, commits = commits + ${commits}`);
    }
    await branch.commitAlone();
  } finally {
    await branch.rollback();
  }
}
