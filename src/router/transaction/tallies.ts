import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { type Answer, asText } from '../backend/link.js';
import type { Source } from '../backend/source.js';
import { Branch } from './branch.js';
import { withOwnTables } from './own-tables.js';

/**
 * What one source has committed together with each other source, by that one's name. A tally is the XOR of a random
 * token from each such commit. So two sources show the same commits exactly when their tallies of each other are equal.
 */
export type Tallies = ReadonlyMap<string, string>;

/** Two sources that don't show the same commits. */
export interface Mismatch {
  /** In order of name. */
  readonly sources: readonly [string, string];
  /** The XOR of the tokens that only one of them shows. */
  readonly difference: bigint;
}

// A session's `sql_select_limit` gives way to a LIMIT.
const readSql = 'SELECT peer, BIT_XOR(token) FROM segmint_tallies GROUP BY peer LIMIT 1000000';

/** Adds a commit to a source's tallies. Each connection has rows of its own, so that no commit waits for another. */
export function tallySql(peers: readonly string[], token: bigint): string {
  const rows = peers.map((peer) => `(${quoteValue(peer)}, CONNECTION_ID(), ${token}, 1)`);
  return `INSERT INTO segmint_tallies (peer, slot, token, commits) VALUES ${rows.join()}
    ON DUPLICATE KEY UPDATE token = token ^ ${token}, commits = commits + 1`;
}

/** The tallies in a branch's snapshot. If it has none yet, this read starts it. */
export function talliesIn(branch: Branch): Promise<Tallies> {
  const read = withOwnTables(branch.link.source, () => branch.query<[string, string][]>(readSql, asText));
  return talliesOf(read);
}

/** Makes InnoDB a party to the branch, and starts no snapshot. */
export async function touchTallies(branch: Branch): Promise<void> {
  await withOwnTables(branch.link.source, () => branch.query('SELECT 1 FROM segmint_tallies LIMIT 0')).catch(
    noneIfAbsent,
  );
}

export function latestTallies(source: Source): Promise<Tallies> {
  const read = source.query<[string, string][]>(readSql, asText, undefined, 'control');
  return talliesOf(read);
}

/** With those of the commits that are under way. */
export async function uncommittedTallies(source: Source): Promise<Tallies> {
  const branch = new Branch(await source.acquire('control'), { isolation: 'READ UNCOMMITTED' });
  return talliesOf(branch.query<[string, string][]>(readSql, asText)).finally(() => void branch.rollback());
}

/** Compares the tallies of several sources, which are given by name. */
export function mismatchesOf(all: Iterable<readonly [string, Tallies]>): Mismatch[] {
  const list = [...all];
  const found: Mismatch[] = [];
  for (const [one, ofOne] of list) {
    for (const [other, ofOther] of list) {
      if (one >= other) continue;
      const [mine = '0', theirs = '0'] = [ofOne.get(other), ofOther.get(one)];
      if (mine !== theirs) found.push({ sources: [one, other], difference: BigInt(mine) ^ BigInt(theirs) });
    }
  }
  return found;
}

async function talliesOf(read: Promise<Answer<[string, string][]>>): Promise<Tallies> {
  return new Map(await read.then(([rows]) => rows, noneIfAbsent));
}

/** A snapshot that is older than the table shows none of the commits that are counted there. */
export function noneIfAbsent(error: unknown): [] {
  if (isMysqlError(error, 'ER_NO_SUCH_TABLE', 'ER_TABLE_DEF_CHANGED')) return [];
  throw error;
}
