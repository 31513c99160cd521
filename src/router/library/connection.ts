import type mysql from 'mysql2/promise';
import { SegmintError } from '../../errors.js';
import type { PageOptions } from '../execute/read/page.js';
import type { Explanation } from '../plan/explanation.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { explain, inTurn, page, requestOf, type RowsPage, type Sql, stream } from './reading.js';
import type { Lent } from './session-pool.js';

/** What the router and its connections both add to mysql2's. */
export interface Reader {
  /** One page of a SELECT, in its ORDER BY. Pass the cursor back for the next. */
  page<Row = mysql.RowDataPacket>(sql: Sql, params: unknown, options: PageOptions): Promise<RowsPage<Row>>;
  /** A SELECT's rows, in bounded memory. Leaving the loop early frees the connections. */
  stream<Row = mysql.RowDataPacket>(sql: Sql, params?: unknown): AsyncGenerator<Row>;
  /** How a statement would run, and what each source would be sent. Changes nothing. */
  explain(sql: Sql, params?: unknown): Promise<Explanation>;
}

/** A mysql2 connection. It holds connections to the sources only for a transaction, a lock or a temporary table. */
export interface Connection extends mysql.PoolConnection, Reader {
  beginTransaction(options?: TransactionOptions): Promise<void>;
  /** @internal */
  readonly lent: Lent;
}

const sending = ['query', 'execute', 'prepare', 'beginTransaction', 'commit', 'rollback', 'page', 'explain'];

function refuseReleased(): Promise<never> {
  return Promise.reject(new SegmintError('SEGMINT_CLOSED', 'The connection has been released'));
}

export function extendConnection(connection: mysql.PoolConnection, lent: Lent): Connection {
  const { session, streams } = lent;
  let released = false;
  const release = (): void => {
    // By now it may be another caller's.
    if (released) return;
    released = true;
    Object.assign(connection, Object.fromEntries(sending.map((method) => [method, refuseReleased])));
    lent.connection.release();
  };
  return Object.assign(connection, {
    lent,
    release,
    end: () => (release(), lent.cleared),
    beginTransaction: (options: TransactionOptions = {}) =>
      inTurn(lent, () => session.steer({ kind: 'control', action: 'begin', options })),
    commit: () => inTurn(lent, () => session.steer({ kind: 'control', action: 'commit' })),
    explain: async (sql: Sql, params?: unknown) => explain(lent, requestOf(lent, sql, params)[0]),
    page: async <Row>(sql: Sql, params: unknown, options: PageOptions) =>
      page<Row>(lent, requestOf(lent, sql, params), options),
    async *stream<Row>(sql: Sql, params?: unknown): AsyncGenerator<Row> {
      const rows = stream<Row>(lent, requestOf(lent, sql, params), () => !released);
      streams.add(rows);
      try {
        if (!released) yield* rows;
      } catch (error) {
        if (!released) throw error;
      } finally {
        streams.delete(rows);
      }
      if (released) throw new SegmintError('SEGMINT_CLOSED', 'The connection was released before its stream ended');
    },
  });
}
