import mysql from 'mysql2/promise';
import { SegmintError } from '../../errors.js';
import type { PageOptions } from '../execute/read/page.js';
import type { Explanation } from '../plan/explanation.js';
import type { Session } from '../session/session.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { isDirectWrite, writeDirectly } from './direct-write.js';
import { explain, inTurn, page, requestOf, type RowsPage, type Sql, stoppable, stream } from './reading.js';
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

/** mysql2's class, without the overloads that its types give each method. */
interface PlainConnection {
  query(sql: unknown, params: unknown): Promise<unknown>;
  execute(sql: unknown, params: unknown): Promise<unknown>;
  release(): void;
}
const PoolConnection = mysql.PoolConnection as unknown as new (connection: Lent['connection']) => PlainConnection;

export function connectionOver(lent: Lent): Connection {
  return new Loan(lent) as unknown as Connection;
}

/** Once it is released the connection may be another caller's, so nothing more is sent on it. */
class Loan extends PoolConnection implements Reader {
  readonly #lent: Lent;
  #released = false;

  constructor(lent: Lent) {
    super(lent.connection);
    this.#lent = lent;
  }

  get lent(): Lent {
    this.#checkHeld();
    return this.#lent;
  }

  override async query(sql: unknown, params: unknown): Promise<unknown> {
    this.#checkHeld();
    return await (isDirectWrite(sql, params)
      ? writeDirectly(this.#lent, sql, params as unknown[])
      : super.query(sql, params));
  }

  override async execute(sql: unknown, params: unknown): Promise<unknown> {
    this.#checkHeld();
    return await super.execute(sql, params);
  }

  beginTransaction(options: TransactionOptions = {}): Promise<void> {
    return this.#steer({ kind: 'control', action: 'begin', options });
  }

  commit(): Promise<void> {
    return this.#steer({ kind: 'control', action: 'commit' });
  }

  rollback(): Promise<void> {
    return this.#steer({ kind: 'control', action: 'rollback' });
  }

  async explain(sql: Sql, params?: unknown): Promise<Explanation> {
    return explain(this.lent, requestOf(this.lent, sql, params)[0]);
  }

  async page<Row>(sql: Sql, params: unknown, options: PageOptions): Promise<RowsPage<Row>> {
    return page<Row>(this.lent, requestOf(this.lent, sql, params), options);
  }

  stream<Row>(sql: Sql, params?: unknown): AsyncGenerator<Row> {
    return stoppable(this.#stream<Row>(sql, params), () => this.#released || this.#lent.session.leaveStream());
  }

  async *#stream<Row>(sql: Sql, params: unknown): AsyncGenerator<Row> {
    const { lent } = this;
    const rows = stream<Row>(lent, requestOf(lent, sql, params), () => !this.#released);
    lent.streams.add(rows);
    try {
      yield* rows;
    } catch (error) {
      if (!this.#released) throw error;
    } finally {
      lent.streams.delete(rows);
    }
    this.#checkHeld();
  }

  override release(): void {
    if (!this.#released) super.release();
    this.#released = true;
  }

  /** Releases it, and waits until its transaction and locks are gone. */
  end(): Promise<void> {
    this.release();
    return this.#lent.cleared;
  }

  async #steer(control: Parameters<Session['steer']>[0]): Promise<void> {
    const { session } = this.lent;
    await inTurn(this.#lent, () => session.steer(control));
  }

  #checkHeld(): void {
    if (this.#released) throw new SegmintError('SEGMINT_CLOSED', 'The connection has been released');
  }
}
