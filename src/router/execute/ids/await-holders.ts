import { isMysqlError, mysqlError } from '../../../mysql/errors.js';
import { quoteValue } from '../../../mysql/quote.js';
import { again, retry } from '../../../retry.js';
import { settle } from '../../../settle.js';
import type { Source } from '../../backend/source.js';
import type { Sources } from '../../backend/sources.js';
import type { Table } from '../../catalog/table.js';
import { leaseMs } from '../../fencing/freshness.js';
import { routerLock } from '../../fencing/writer-marks.js';
import type { Holding } from './holding.js';
import { copyingSql, type IdSpan, overlap, spanIn, type SpanRow, withIdTables } from './id-marks.js';

/** The difference from a lease allows for drift. */
const silentAfterMs = leaseMs + 300;
const maxWaitMs = 10_000;
const isSilent = `ABS(TIMESTAMPDIFF(MICROSECOND, seen, UTC_TIMESTAMP(3))) > ${silentAfterMs * 1000}`;

type HolderRow = SpanRow & Record<'router' | 'version' | 'silent', string>;

/** Resolves once every router obeys the marks that this one knows, and none is still inserting an ID in `span`. */
export async function awaitHolders(
  { sources, router }: { sources: Sources; router: string },
  table: Table,
  holding: Holding,
  span: IdSpan | undefined,
): Promise<void> {
  const { name, marks } = holding;
  if (holding.obeyed === marks) return;
  const own = [...new Set(table.nodes.map(({ source }) => source))].map((source) => sources.get(source));
  // A router that can't reach the first source asks the one that it writes to.
  const others = own.filter((source) => source !== sources.first);
  await settle(others.map((source) => withIdTables(source, copyingSql(name, marks))));

  const ofTable = `FROM segmint_id_holders WHERE name = ${quoteValue(name)}`;
  const giveUp = (): Error =>
    mysqlError('ER_LOCK_WAIT_TIMEOUT', `Lock wait timeout exceeded; another insert into ${name} may have the same ID`);
  await retry({ withinMs: maxWaitMs, pauseMs: (attempt) => Math.min(5 * attempt, 25), giveUp }, async () => {
    const sql = `SELECT *, ${isSilent} AS silent ${ofTable} AND router <> '${router}'`;
    const rows = await withIdTables<HolderRow[]>(sources.home, sql);
    const spans = [holding.underWay, ...rows.map(spanIn)];
    const isBehind = (row: HolderRow): boolean => Number(row.version) < marks.version;
    const silent = rows.filter((row) => Number(row.silent) === 1 && (isBehind(row) || spanIn(row)));
    for (const row of silent) {
      await settle(own.map((source) => disconnect(source, row.router)));
      await sources.home.control(`DELETE ${ofTable} AND router = ${quoteValue(row.router)} AND ${isSilent}`);
    }
    if (silent.length > 0 || rows.some(isBehind) || (span && spans.some((each) => overlap(span, each)))) return again;
    if (spans.every((each) => !each) && marks.version > holding.obeyed.version) holding.obeyed = marks;
    return undefined;
  });
}

/** A silent router may have been paused just as it was about to send an INSERT that commits by itself. */
async function disconnect(source: Source, router: string): Promise<void> {
  const connections = await source.control<{ id: string }[]>(
    `SELECT id AS id FROM information_schema.processlist
      WHERE IS_USED_LOCK(CONCAT(${quoteValue(routerLock(router))}, id)) IS NOT NULL`,
  );
  for (const { id } of connections)
    await source
      .control(`KILL ${id}`)
      .catch((error) => isMysqlError(error, 'ER_NO_SUCH_THREAD') || Promise.reject(error));
}
