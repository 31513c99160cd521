import type { SegmintError } from '../../errors.js';
import { decodeRows, type RowFormat } from '../../mysql/client/decode-rows.js';
import type { Description, Result, RowTaker } from '../../mysql/client/exchanges.js';
import type { SqlText } from '../../mysql/client/outbox.js';
import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';
import type { Column } from '../../mysql/protocol/column.js';
import type { Ok } from '../../mysql/protocol/replies.js';
import type { Value } from '../../mysql/quote.js';
import { hasStandIn, withHeldStrings } from '../../mysql/held-strings.js';
import { batchBytes, bulkTurn } from './bulk-turn.js';
import type { Pooled } from './pool.js';
import type { Borrower } from './session-settings.js';

export type { Description };

/** Takes rows before their statement has ended. Reading waits for the promise, and if that gives false the link is closed. */
export type Overflow = (rows: unknown[], columns: readonly Column[]) => Promise<boolean> | void;

/** How one query's rows are given. */
export interface RowOptions {
  /** By default, objects. */
  readonly format?: RowFormat | undefined;
  /** Gets the rows of a long result as they come. The answer then has only the last of them. */
  readonly overflow?: Overflow | undefined;
  /** Lets rows that stay packets come as runs, for a reader that only passes them on. Not with `keeps`. */
  readonly inRuns?: boolean;
  /** Told of each row as it comes. If it gives false the row is dropped, and if it throws the statement fails. */
  readonly keeps?: ((bytes: number, values: number) => boolean) | undefined;
  /** Prepares the statement to give its columns, and runs nothing. */
  readonly fieldsOnly?: boolean;
  /** Closes a prepared statement once it has run. */
  readonly once?: boolean;
  /** The session's LAST_INSERT_ID, for SQL that sets it. */
  readonly lastInsertId?: { value: string } | undefined;
  /** Set for several statements with a SHOW WARNINGS after each, whose results are the borrower's and not in the answer. */
  readonly showsWarnings?: boolean;
  /** For a question of the router's own, whose notes are not the caller's. */
  readonly dropsWarnings?: boolean;
  /** Milliseconds after which the link is closed. */
  readonly timeout?: number;
}

/** Rows or a write's header, and the columns. Several statements give a list of each. */
export type Answer<Rows = unknown> = [Rows, readonly Column[]];

export const asText: RowOptions = { format: 'text' };
export const asBytes: RowOptions = { format: 'bytes' };

/** The source of a connection, without the pools that it came from. */
export interface LinkSource extends Database {
  /** Stands for it in XA identifiers, which all the databases of a server share. */
  readonly mark: string;
  unavailable(cause: unknown): SegmintError;
}

const ending = /(^|;\s*)(COMMIT|ROLLBACK|XA (END|PREPARE|COMMIT|ROLLBACK))\b/;
const goodbyes = [
  'ER_SERVER_SHUTDOWN',
  'ER_CONNECTION_KILLED',
  'ER_NET_READ_INTERRUPTED',
  'ER_CLIENT_INTERACTION_TIMEOUT',
] as const;

/** A connection taken from a source's pool. Release or destroy it, once. */
export class Link {
  readonly source: LinkSource;
  /** The same object for every loan of one connection. */
  readonly pooled: Pooled;
  readonly borrower: Borrower;
  /** When the statement under way was sent. The source's watchdog reads it. */
  busySinceMs: number | undefined;
  /** Set when it may hold something that the next borrower must not find. It is then closed instead of released. */
  isSpoiled = false;
  readonly #inUse: Set<Link>;
  #running = 0;
  #pauses = 0;
  #lastSql = '';
  /** A KILL that is on its way. It must not meet a later statement, perhaps another caller's. */
  #killing: Promise<void> | undefined;
  #done = false;

  constructor(source: LinkSource, pooled: Pooled, borrower: Borrower, inUse: Set<Link>) {
    this.source = source;
    this.pooled = pooled;
    this.borrower = borrower;
    this.#inUse = inUse.add(this);
  }

  /** Whether it has been released, destroyed or lost. */
  get done(): boolean {
    return this.#done;
  }

  /** As KILL takes it. */
  get threadId(): number {
    return this.pooled.connection.id;
  }

  /** With `values`, runs as a prepared statement. A lost connection gives SEGMINT_UNAVAILABLE, naming the source. */
  query<Rows = unknown>(sql: string, options?: RowOptions, values?: readonly Value[]): Promise<Answer<Rows>> {
    if (this.#done) return Promise.reject(this.source.unavailable(new Error('the connection is closed')));
    if (this.#killing) return this.#killing.then(() => this.query(sql, options, values));
    if (this.#isUnsettled()) return this.#applySettings().then(() => this.query(sql, options, values));
    if (options?.fieldsOnly) return this.describe(sql).then(({ columns }) => [[] as Rows, columns]);
    const carried = options?.lastInsertId;
    if (carried)
      return this.#queryCarrying(carried, () => this.query(sql, { ...options, lastInsertId: undefined }, values));
    const { connection } = this.pooled;
    const binary = values !== undefined;
    const taker = options && this.#rowTaker(options, binary);
    const text = this.#textOf(sql);
    const running = binary ? connection.execute(text, values, taker, options?.once) : connection.query(text, taker);
    if (options?.timeout) this.#limit(running, options.timeout);
    this.#lastSql = sql;
    const answer = this.#watch(running, (results) => this.#finishQuery<Rows>(results, binary, options));
    const { afterQuery } = this.borrower;
    return afterQuery ? answer.finally(() => afterQuery(this, sql)) : answer;
  }

  /** The value, as SQL, that a variable has under the borrower's settings. */
  settingOf(name: string): string {
    return this.borrower.settings.sqlOf(name, this.pooled.firstValues);
  }

  /** Stops the statement under way, unless that may be ending a transaction. */
  interrupt(): void {
    if (this.#running === 0 || this.#killing || ending.test(this.#lastSql)) return;
    this.#killing = this.source
      .control(`KILL QUERY ${this.threadId}`)
      .catch(() => (this.isSpoiled = true))
      .then(() => (this.#killing = undefined));
  }

  /** Like `destroy`, and stops the statement too. The server would go on with it until it next had a row to send. */
  abandon(): void {
    if (this.#done) return;
    this.interrupt();
    const destroy = (): void => this.destroy(new Error('its reader has left'));
    if (this.#killing) void this.#killing.then(destroy);
    else destroy();
  }

  /** Prepares a statement, and runs nothing. */
  async describe(sql: string): Promise<Description> {
    if (this.#done) throw this.source.unavailable(new Error('the connection is closed'));
    if (this.#isUnsettled()) await this.#applySettings();
    return this.#watch(this.pooled.connection.describe(this.#textOf(sql)), (description) => description);
  }

  release(): void {
    if (this.#killing) return void this.#killing.then(() => this.release());
    if (this.isSpoiled) return this.destroy();
    if (this.#finish()) this.pooled.pool.release(this.pooled);
  }

  /** Closes the socket, so that the server undoes whatever is open on it. */
  destroy(cause = new Error('the connection was closed')): void {
    if (this.#finish()) this.pooled.connection.destroy(cause);
  }

  #textOf(sql: string): SqlText {
    return hasStandIn(sql) ? withHeldStrings(sql, this.source.flavor) : sql;
  }

  #isUnsettled(): boolean {
    return this.pooled.checked && this.pooled.settings.key !== this.borrower.settings.key;
  }

  /** If that fails, some of them may have been set, so the connection is of no more use. */
  async #applySettings(): Promise<void> {
    const { pooled } = this;
    const { settings } = this.borrower;
    // A prepared statement keeps the mode and the collation that it was prepared under.
    pooled.connection.forgetStatements();
    try {
      await this.#watch(
        pooled.connection.query(settings.sqlFrom(pooled.settings, pooled.firstValues)),
        () => (pooled.settings = settings),
      );
    } catch (error) {
      this.destroy();
      throw error;
    }
  }

  /** Lends the connection a session's LAST_INSERT_ID for one statement, and takes back what that leaves. */
  async #queryCarrying<Rows>(carried: { value: string }, query: () => Promise<Answer<Rows>>): Promise<Answer<Rows>> {
    await this.query(`DO LAST_INSERT_ID(${carried.value})`);
    const answer = await query();
    const [[row]] = await this.query<string[][]>('SELECT LAST_INSERT_ID()', asText);
    carried.value = row?.[0] ?? carried.value;
    return answer;
  }

  #rowTaker(
    { overflow, keeps, inRuns = false, format = 'objects' }: RowOptions,
    binary: boolean,
  ): RowTaker | undefined {
    if (!overflow && !keeps) return undefined;
    let leftBytes = batchBytes(true);
    let first: readonly Column[] | undefined;
    const take: RowTaker['take'] = (row, { rows, columns }) => {
      // Rows that follow the statement's own are those of SHOW WARNINGS.
      if ((first ??= columns) !== columns && columns[0]?.facts.name === 'Level') return void rows.push(row);
      if (keeps && !keeps(row.length, columns.length)) return;
      rows.push(row);
      if (!overflow || (leftBytes -= row.length) > 0) return;
      leftBytes = batchBytes();
      void this.#pauseUntil(overflow(decodeRows(rows.splice(0), columns, binary, format), columns));
    };
    return { take, takesRuns: inRuns };
  }

  async #pauseUntil(taken: ReturnType<Overflow>): Promise<void> {
    const pause = ++this.#pauses;
    this.pooled.connection.pause();
    // The silence is now the reader's, not the server's.
    this.busySinceMs = undefined;
    const wanted = (await taken) !== false;
    if (wanted) await bulkTurn();
    if (this.#done || this.#running === 0) return;
    if (!wanted) return this.abandon();
    if (pause !== this.#pauses) return;
    this.busySinceMs = performance.now();
    this.pooled.connection.resume();
  }

  #limit(running: Promise<unknown>, timeoutMs: number): void {
    // After a timeout the statement still runs, so the connection is of no more use.
    const timer = setTimeout(() => this.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    void running.catch(() => {}).then(() => clearTimeout(timer));
  }

  #watch<Given, T>(running: Promise<Given>, convert: (given: Given) => T | Promise<T>): Promise<T> {
    if (this.#running++ === 0) this.busySinceMs = performance.now();
    return running.then(
      (given) => (this.#settle(), convert(given)),
      (error) => {
        this.#settle();
        if (!this.pooled.connection.lost && !isMysqlError(error, ...goodbyes)) throw error;
        this.destroy();
        throw this.source.unavailable(error);
      },
    );
  }

  #settle(): void {
    if (--this.#running === 0) this.busySinceMs = undefined;
    // A result may end within the chunk during which reading was paused.
    this.pooled.connection.resume();
  }

  #finishQuery<Rows>(
    all: Result[],
    binary: boolean,
    options: RowOptions | undefined,
  ): Answer<Rows> | Promise<Answer<Rows>> {
    const results = options?.showsWarnings ? all.filter((result) => !this.#takeWarnings(result)) : all;
    const answer = this.#answerOf(results, binary, options?.format) as Answer<Rows>;
    const count = all.at(-1)?.end?.warningStatus;
    // A query that is already under way has wiped them.
    if (!count || options?.showsWarnings || !this.borrower.listsWarnings || this.#running > 0) return answer;
    if (options?.dropsWarnings || ending.test(this.#lastSql)) return answer;
    // The statement has been done, whatever becomes of this question.
    return this.#watch(this.pooled.connection.query('SHOW WARNINGS'), ([listed]) =>
      this.#takeWarnings(listed, count),
    ).then(
      () => answer,
      () => answer,
    );
  }

  /** False for the result of anything but SHOW WARNINGS. */
  #takeWarnings(result: Result | undefined, count?: number): boolean {
    if (result?.columns.map(({ facts }) => facts.name).join() !== 'Level,Code,Message') return false;
    const rows = decodeRows(result.rows, result.columns, false, 'text') as [string, string, string][];
    if (rows.length > 0)
      this.borrower.warn(
        rows.map(([level, code, message]) => ({ level, code: Number(code), message })),
        count,
      );
    return true;
  }

  #answerOf(results: Result[], binary: boolean, format: RowFormat = 'objects'): Answer {
    const answers = results.map(({ columns, rows, end }): Answer => {
      if (end && columns.length === 0) return [headerOf(end), columns];
      if (format.endsWith('packets')) this.borrower.warningCount += end?.warningStatus ?? 0;
      return [decodeRows(rows, columns, binary, format), columns];
    });
    const [first] = answers;
    if (first && answers.length === 1) return first;
    return [answers.map(([rows]) => rows), answers.map(([, columns]) => columns) as never];
  }

  #finish(): boolean {
    if (this.#done) return false;
    this.#inUse.delete(this);
    return (this.#done = true);
  }
}

function headerOf({ affectedRows, insertId, serverStatus, warningStatus, info }: Ok): object {
  const changedRows = info ? Number(/ Changed: (\d+)/.exec(info)?.[1] ?? 0) : 0;
  return { affectedRows, insertId, serverStatus, warningStatus, info, changedRows, insertIds: undefined };
}
