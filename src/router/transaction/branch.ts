import { isMysqlError } from '../../mysql/errors.js';
import { statuses } from '../../mysql/protocol/constants.js';
import type { Value } from '../../mysql/quote.js';
import type { Answer, Link, RowOptions } from '../backend/link.js';
import type { TransactionOptions } from '../sql/parse-control.js';

export const transactionEnded = new Error('The transaction has ended');

/** A transaction's part on one source. */
export class Branch {
  readonly link: Link;
  /** The XA identifier as SQL. The first branch has none: it is a plain transaction, and its commit decides the rest. */
  readonly xid: string | undefined;
  wrote = false;
  /** Whether it has run any of the caller's SQL, and so may hold locks. */
  used = false;
  /** The tables of which it has taken in rows from other shards. */
  arrivals: Set<string> | undefined;
  /** Set once its waits for rows are cut short, since they may be part of a deadlock across sources. */
  cutsWaitsAtMs: number | undefined;
  readonly #options: TransactionOptions;
  readonly #settings = new Set<string>();
  #deferred: string[] = [];
  #ended = false;

  /** It begins with its first query. */
  constructor(link: Link, options: TransactionOptions, xid?: string) {
    this.link = link;
    this.xid = xid;
    this.#options = options;
    this.#begin();
  }

  get source(): string {
    return this.link.source.name;
  }

  /** Begins it again with the next query, which is the only way to a new snapshot. */
  restart(): void {
    this.#deferred.push(...this.#rollbackSql);
    this.#begin();
  }

  /** Holds back a statement that gives no rows, to save a round trip by sending it with the next. */
  defer(sql: string): void {
    this.#deferred.push(sql);
  }

  async flush(): Promise<void> {
    if (this.#deferred.length > 0) await this.#send(this.#deferred.splice(0).join(';'));
  }

  query<Rows>(sql: string, options?: RowOptions, values?: readonly Value[]): Promise<Answer<Rows>> {
    if (this.#deferred.length === 0) return this.#send(sql, options, values);
    return values ? this.flush().then(() => this.query(sql, options, values)) : this.#queryWithDeferred(sql, options);
  }

  async #queryWithDeferred<Rows>(sql: string, options: RowOptions | undefined): Promise<Answer<Rows>> {
    const skipped = this.#deferred.length;
    const [results, fields] = await this.#send<unknown[]>(`${this.#deferred.splice(0).join(';')};${sql}`, options);
    const own = (list: readonly unknown[]): unknown =>
      results.length === skipped + 1 ? list[skipped] : list.slice(skipped);
    return [own(results), own(fields ?? [])] as Answer<Rows>;
  }

  /** A deadlock or a lost connection always ends the server's transaction, and a few other errors may. */
  async wasEndedBy(error: unknown): Promise<boolean> {
    if (this.link.done || isMysqlError(error, 'ER_LOCK_DEADLOCK')) return true;
    return this.link.query<{ serverStatus: number }>(this.xid ? 'SAVEPOINT segmint_alive' : 'DO 1').then(
      ([{ serverStatus }]) => !(serverStatus & statuses.inTransaction),
      () => true,
    );
  }

  /** Sets session variables, from the next query until the branch ends. */
  set(variables: Readonly<Record<string, string | number>>): void {
    const items = Object.entries(variables).map(([name, value]) => (this.#settings.add(name), `${name} = ${value}`));
    this.defer(`SET SESSION ${items.join(', ')}`);
  }

  /** Sends the branch's last SQL and frees its connection. On failure it closes it, which undoes what is not prepared. */
  async end(sql: string): Promise<void> {
    const resets = Array.from(this.#settings, (name) => `${name} = ${this.link.settingOf(name)}`).join(', ');
    try {
      const sent = this.query(resets ? `${sql}; SET SESSION ${resets}` : sql);
      this.#ended = true;
      await sent;
      this.link.release();
    } catch (error) {
      this.link.destroy();
      throw error;
    }
  }

  commitAlone(): Promise<void> {
    return this.end(this.xid ? `XA END ${this.xid}; XA COMMIT ${this.xid} ONE PHASE` : 'COMMIT');
  }

  /** Never fails. */
  rollback(): Promise<void> {
    return this.#ended ? Promise.resolve() : this.end(this.#rollbackSql.join('; ')).catch(() => {});
  }

  get #rollbackSql(): string[] {
    return this.xid ? [`XA END ${this.xid}`, `XA ROLLBACK ${this.xid}`] : ['ROLLBACK'];
  }

  #begin(): void {
    const { isolation, readOnly } = this.#options;
    const traits = [isolation && `ISOLATION LEVEL ${isolation}`, readOnly && 'READ ONLY'].filter(Boolean).join(', ');
    if (traits) this.defer(`SET TRANSACTION ${traits}`);
    this.defer(this.xid ? `XA START ${this.xid}` : 'BEGIN');
  }

  /** SQL that followed its last could leave a transaction open on a connection that is back in the pool. */
  #send<Rows>(sql: string, options?: RowOptions, values?: readonly Value[]): Promise<Answer<Rows>> {
    return this.#ended ? Promise.reject(transactionEnded) : this.link.query<Rows>(sql, options, values);
  }
}
