import { messageOf, SegmintError } from '../../errors.js';
import { MAX_ID } from '../../limits.js';
import { withDeadline } from '../../waiting.js';
import type { Session } from '../dialects/dialect.js';
import { type LegacyCounter, type LegacyNames, unadoptable } from './legacy-counter.js';
import { oracleCatalog } from './legacy-sequence-oracle.js';
import { postgresCatalog } from './legacy-sequence-postgres.js';
import { readSequence } from './legacy-sequence.js';
import { readTables } from './legacy-tables.js';
import { openDialect } from '../dialects/open-dialect.js';

const READ_TIMEOUT_MS = 120_000;

/** By dialect. */
const readers: Record<string, (sql: Session, names: LegacyNames) => Promise<LegacyCounter[]>> = {
  mysql: readTables,
  postgres: (sql, names) => readSequence(sql, postgresCatalog, names),
  oracle: (sql, names) => readSequence(sql, oracleCatalog, names),
};

export const isRedisUrl = (url: string): boolean => /^rediss?:\/\//i.test(url);

/** Reads what has been giving out IDs in the database at `from`. */
export async function readLegacy(from: string, names: LegacyNames): Promise<LegacyCounter[]> {
  if (names.column !== undefined && names.table === undefined) throw unadoptable('--column needs --table');
  if (isRedisUrl(from) && names.key !== undefined)
    return [await (await import('./legacy-redis.js')).readRedisCounter(from, names.key)];
  if (!/^(mysql|mariadb|postgres|postgresql|oracle):\/\//i.test(from)) {
    throw unadoptable('--from must start with mysql://, postgres://, oracle:// or redis://');
  }
  const dialect = await openDialect(from);
  const read = async (sql: Session): Promise<LegacyCounter[]> => {
    const [server] = await sql.rows(`SELECT ${dialect.readOnlySql} AS read_only`);
    if (Number(server!.read_only) === 0) return readers[dialect.name]!(sql, names);
    throw unadoptable(`${dialect.location} is read-only and may lag. Use the primary`);
  };
  try {
    const counters = await withDeadline(READ_TIMEOUT_MS, (signal) => dialect.session(signal, read));
    return counters.map(({ name, next, max }) => ({
      name,
      next: next > 1n ? next : 1n,
      max: max < MAX_ID ? max : MAX_ID,
    }));
  } catch (cause) {
    if (cause instanceof SegmintError && cause.code !== 'SEGMINT_UNAVAILABLE') throw cause;
    throw new SegmintError('SEGMINT_UNAVAILABLE', `Can't read ${dialect.location}: ${messageOf(cause)}`, { cause });
  } finally {
    await dialect.close();
  }
}
