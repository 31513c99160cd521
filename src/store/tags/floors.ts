import { Contention, type Database } from '../core/database.js';
import type { StoreRecord } from '../core/store-record.js';
import type { Session } from '../dialects/dialect.js';

const KEPT_MS = 3_600_000;
const MAX_NAMED_TAGS = 500;

/** Tells nodes that the floor of `tag` has risen, or with none that any may have. Returns the version to confirm. */
export async function announceFloor(
  database: Database,
  record: StoreRecord,
  sql: Session,
  tag?: string,
): Promise<number> {
  const { nowMs, floorsVersion: previous } = await record.read(sql);
  // Counting from the clock keeps a version that was lost in a rewind from being used again.
  const version = Math.max(previous, nowMs) + 1;
  const won = await sql.change('UPDATE segmint_store SET floors_version = ? WHERE floors_version = ?', [
    version,
    previous,
  ]);
  if (!won) throw new Contention('the store record');
  if (tag) await database.insert(sql, 'segmint_advances', { floors_version: version, previous_version: previous, tag });
  await sql.change('DELETE FROM segmint_advances WHERE floors_version < ?', [version - KEPT_MS]);
  return version;
}

/** The tags whose floors rose between two versions, or undefined if the record of that has a gap. */
export async function advancedBetween(sql: Session, from: number, to: number): Promise<string[] | undefined> {
  const rows = await sql.rows(
    'SELECT * FROM segmint_advances WHERE floors_version > ? AND floors_version <= ? ORDER BY floors_version',
    [from, to],
  );
  const versions = [from, ...rows.map((row) => Number(row.floors_version))];
  const isWhole =
    versions.at(-1) === to && rows.every((row, index) => Number(row.previous_version) === versions[index]);
  const tags = [...new Set(rows.map((row) => String(row.tag)))];
  return isWhole && tags.length <= MAX_NAMED_TAGS ? tags : undefined;
}
