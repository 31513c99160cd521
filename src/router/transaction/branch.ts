import { isMysqlError } from '../../mysql/errors.js';
import type { Value } from '../../mysql/quote.js';
import type { Answer, Link, RowOptions } from '../backend/link.js';

const inTransactionFlag = 1;

/** A transaction's part on one source. */
export class Branch {
  readonly link: Link;
  /** The XA identifier as SQL. The first branch has none: it is a plain transaction, and its commit decides the rest. */
  readonly xid: string | undefined;
  wrote = false;
  readonly #settings = new Set<string>();
  #deferred: string[] = [];

  constructor(link: Link, xid: string | undefined) {
    this.link = link;
    this.xid = xid;
  }

  /** Holds back a statement that gives no rows, to save a round trip by sending it with the next. */
  defer(sql: string): void {
    this.#deferred.push(sql);
  }

  async flush(): Promise<void> {
    if (this.#deferred.length > 0) await this.link.query(this.#deferred.splice(0).join(';'));
  }

  async query<Rows>(sql: string, options?: RowOptions, values?: readonly Value[]): Promise<Answer<Rows>> {
    if (values) await this.flush();
    const skipped = this.#deferred.length;
    if (skipped === 0) return this.link.query<Rows>(sql, options, values);
    const [results, fields] = await this.link.query<unknown[]>(`${this.#deferred.splice(0).join(';')};${sql}`, options);
    const own = (list: unknown[]): unknown => (results.length === skipped + 1 ? list[skipped] : list.slice(skipped));
    return [own(results), own(fields ?? [])] as Answer<Rows>;
  }

  /** A deadlock or a lost connection always ends the server's transaction, and a few other errors may. */
  async wasEndedBy(error: unknown): Promise<boolean> {
    if (this.link.done || isMysqlError(error, 'ER_LOCK_DEADLOCK')) return true;
    return this.link.query<{ serverStatus: number }>(this.xid ? 'SAVEPOINT segmint_alive' : 'DO 1').then(
      ([{ serverStatus }]) => !(serverStatus & inTransactionFlag),
      () => true,
    );
  }

  has(variable: string): boolean {
    return this.#settings.has(variable);
  }

  /** SQL that sets a session variable until the branch ends. */
  set(variable: string, value: string | number): string {
    this.#settings.add(variable);
    return `SET SESSION ${variable} = ${value}`;
  }

  /** Sends the branch's last SQL and frees its connection. On failure it closes it, which undoes what is not prepared. */
  async end(sql: string): Promise<void> {
    const resets = Array.from(this.#settings, (variable) => `${variable} = DEFAULT`).join(', ');
    try {
      await this.query(resets ? `${sql}; SET SESSION ${resets}` : sql);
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
    return this.end(this.xid ? `XA END ${this.xid}; XA ROLLBACK ${this.xid}` : 'ROLLBACK').catch(() => {});
  }
}
