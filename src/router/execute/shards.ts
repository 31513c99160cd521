import { bundles } from '../../bundles.js';
import { invariant } from '../../errors.js';
import { groupBy } from '../../group-by.js';
import { isMysqlError } from '../../mysql/errors.js';
import { hasStandIn } from '../../mysql/held-strings.js';
import { type Warning, warningsIn } from '../../mysql/warnings.js';
import { retry, type RetryPolicy } from '../../retry.js';
import { zip } from '../../zip.js';
import { type Answer, asText, type Description, type Link, type RowOptions } from '../backend/link.js';
import type { Sources } from '../backend/sources.js';
import type { Layout } from '../catalog/layout.js';
import type { Node } from '../catalog/table.js';
import type { Attempt } from '../fencing/attempt.js';
import type { Fencing } from '../fencing/fencing.js';
import type { Command, Write } from '../plan/command.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { Branch } from '../transaction/branch.js';
import type { Coordinator } from '../transaction/coordinator.js';
import type { Isolation } from '../transaction/snapshots.js';
import { Transaction } from '../transaction/transaction.js';
import { namingShards } from './naming-shards.js';
import { besideTransaction, OneSnapshot } from './one-snapshot.js';

/** Characters sent at once. Far below the smallest usual `max_allowed_packet`. */
const batchLength = 2 ** 20;

/** A statement's many steps make deadlocks that one table would not have, and nothing is lost by trying again. */
const afterDeadlock: RetryPolicy = {
  maxAttempts: 20,
  withinMs: 5000,
  pauseMs: (attempt) => Math.random() * Math.min(2 ** attempt, 200),
  when: (error) => isMysqlError(error, 'ER_LOCK_DEADLOCK', 'ER_LOCK_WAIT_TIMEOUT'),
};

/** What a statement takes from its session. */
export interface SessionState {
  readonly transaction: Transaction | undefined;
  /** The level that the caller has named for a statement outside a transaction. */
  readonly isolation?: Isolation;
  /** Set for a statement that calls LAST_INSERT_ID with a value. It travels with each command that names the function. */
  readonly lastInsertId: { value: string } | undefined;
  /** Whether the caller has no connection, and so no later use for LAST_INSERT_ID(). */
  readonly onPool: boolean;
}

/** The last look before a write takes effect, for a statement that has been slow. It throws to stop the write. */
export interface LateCheck {
  readonly isDue: boolean;
  check(source: string): Promise<void>;
}

/** Sends the commands of one try at a statement: in its transaction, and past a reshard's fences. */
export class Shards implements Attempt {
  readonly bound: Bound<Dml>;
  readonly sources: Sources;
  readonly touched = new Set<Node>();
  readonly lastInsertId: SessionState['lastInsertId'];
  readonly onPool: boolean;
  layout: Layout;
  /** The caller's, or inside `atomically` one that was opened for the statement. */
  transaction: Transaction | undefined;
  lateCheck: LateCheck | undefined;
  /** The sources on which a heavy read's steps run at a lower priority. */
  givesWayOn: ReadonlySet<string> | undefined;
  readonly #coordinator: Coordinator;
  readonly #fencing: Fencing;
  readonly #isolation: Isolation;
  #warnings: Warning[] | undefined;
  #snapshot: OneSnapshot | undefined;

  constructor(coordinator: Coordinator, fencing: Fencing, bound: Bound<Dml>, session: SessionState) {
    this.bound = bound;
    this.sources = coordinator.sources;
    this.layout = coordinator.catalog.layout;
    this.transaction = session.transaction;
    this.#coordinator = coordinator;
    this.#fencing = fencing;
    this.#isolation = session.isolation;
    this.lastInsertId = session.lastInsertId;
    this.onPool = session.onPool;
  }

  /** Sends a command that changes nothing: in the transaction if there is one, or else on any free connection. */
  read<Rows = unknown>(command: Command, options?: RowOptions, isPointRead = false): Promise<Answer<Rows>> {
    if (this.sources.borrower.interruption) return Promise.reject(this.sources.borrower.interruption);
    if (isPointRead && !this.transaction && !this.#snapshot?.isOpen)
      return this.#using(
        command.nodes,
        this.sources.get(command.source).pointRead(command.sql, options, command.values),
      );
    const snapshot = this.#snapshot;
    // On a full server, readers that each held some connections and asked for another would wait for ever.
    const joins = command.nodes.length > 0 || command.mayWrite || snapshot?.reader?.sources.includes(command.source);
    return snapshot?.isOpen && joins ? this.#readInSnapshot(command, options) : this.#read(command, options);
  }

  get snapshot(): OneSnapshot {
    return (this.#snapshot ??= new OneSnapshot(this.#coordinator, this.bound.statement));
  }

  /**
   * Makes the reads of `work` see all of each transaction or none of it. It may be run again. Sources that are not named
   * here join when they are used, which is slower.
   */
  inOneSnapshot<T>(work: () => Promise<T>, sources: readonly string[] = []): Promise<T> {
    const lastInsertId = this.lastInsertId?.value;
    return this.snapshot.run(this.transaction, sources, () => (this.setLastInsertId(lastInsertId), work()));
  }

  /** The connection on which a stream reads a source, in its snapshot or its transaction. Don't release it. */
  async linkTo(source: string): Promise<Link> {
    const branch = await this.snapshot.branchOn(source);
    if (branch) return branch.flush().then(() => branch.link);
    invariant(this.transaction, 'a stream holds its connections');
    return this.transaction.link(source);
  }

  /** Reads the latest rows whether or not they are committed, and so the transaction's own too. It leaves no snapshot. */
  async readUncommitted<Rows = unknown>(
    command: Command,
    options?: RowOptions,
    settings?: Record<string, number>,
  ): Promise<Answer<Rows>> {
    const { source, nodes, sql, values } = command;
    const send = async (): Promise<Answer<Rows>> => {
      const link = await this.sources.get(source).acquire('scratch');
      const branch = new Branch(link, { isolation: 'READ UNCOMMITTED' });
      if (settings) branch.set(settings);
      try {
        return await branch.query<Rows>(sql, options, values);
      } finally {
        void branch.rollback();
      }
    };
    return this.#using(nodes, send());
  }

  /** Reads the latest committed rows, which a transaction's snapshot may be older than. */
  readCommitted<Rows = unknown>({ source, nodes, sql, values }: Command, options?: RowOptions): Promise<Answer<Rows>> {
    return this.#using(nodes, this.sources.get(source).query(sql, this.#carry(sql, options), values));
  }

  /** Asks for an estimate. On a transaction's own connection, that could take locks or open its snapshot too early. */
  estimate<Rows>(command: Command, options: RowOptions): Promise<Answer<Rows>> {
    return this.transaction
      ? this.readUncommitted(command, options, besideTransaction)
      : this.readCommitted(command, options);
  }

  /** Sends a command on a connection that the step holds itself. */
  readOn<Rows = unknown>(link: Link, command: Command, options?: RowOptions): Promise<Answer<Rows>> {
    const { nodes, values } = command;
    return this.#noting(command, (sql) => this.#using(nodes, link.query<Rows>(sql, this.#carry(sql, options), values)));
  }

  /** A source that the statement has used, and so is up. */
  get touchedSource(): string {
    return this.touched.values().next().value?.source ?? this.sources.first.name;
  }

  /** Puts back an earlier value, before the same work is done again. */
  setLastInsertId(value: string | undefined): void {
    if (this.lastInsertId && value) this.lastInsertId.value = value;
  }

  /** Adds to `warnings` those of the reads that `work` makes for a write. Undefined stops that for a while. */
  async notingWarnings<T>(warnings: Warning[] | undefined, work: () => Promise<T>): Promise<T> {
    const outer = this.#warnings;
    this.#warnings = warnings;
    try {
      return await work();
    } finally {
      this.#warnings = outer;
    }
  }

  /** Another connection would wait behind any DDL that waits for the transaction, so the transaction's own is asked. */
  async describe({ source, nodes, sql }: Command): Promise<Description> {
    const { transaction } = this;
    const ask = async (): Promise<Description> => {
      const link = await (transaction ? transaction.link(source) : this.sources.get(source).acquire('statement'));
      try {
        return await link.describe(sql);
      } catch (error) {
        if (transaction && (link.done || isMysqlError(error, 'ER_LOCK_DEADLOCK'))) await transaction.abort(error);
        throw error;
      } finally {
        if (!transaction) link.release();
      }
    };
    return this.#using(nodes, ask());
  }

  /**
   * The one way that rows change: all of the writes, or none. Sources are visited in order of name, so that two
   * statements can't deadlock across them, unless `parallel` says that the writes seldom wait for locks.
   */
  write(writes: readonly Write[], options?: RowOptions, how?: { parallel: boolean }): Promise<Answer[]> {
    if (this.sources.borrower.interruption) return Promise.reject(this.sources.borrower.interruption);
    const only = writes.length === 1 && writes[0];
    // One statement on one server undoes itself when it fails.
    if (only && this.transaction)
      return this.#using(only.nodes, this.#writeIn(this.transaction, only.source, writes, options));
    if (only && !this.#needsIsolation() && !this.#fencing.guards(this, only))
      return this.#using(only.nodes, this.#writeAlone(only, options));
    return this.atomically(async (transaction) => {
      const answers: Answer[] = [];
      const bySource = groupBy([...writes.entries()], ([, { source }]) => source);
      const send = async (source: string): Promise<void> => {
        for (const batch of bundles(bySource.get(source) ?? [], ([, write]) => lengthInBatch(write), batchLength)) {
          const sent = batch.map(([, write]) => write);
          const nodes = sent.flatMap((write) => write.nodes);
          const given = await this.#using(nodes, this.#writeIn(transaction, source, sent, options));
          for (const [[place], answer] of zip(batch, given)) answers[place] = answer;
        }
      };
      const sources = [...bySource.keys()].sort();
      if (how?.parallel) await transaction.together(sources, send);
      else for (const source of sources) await send(source);
      return answers;
    });
  }

  /** Runs the steps of the statement so that a failure undoes them all, and nothing that came before them. */
  atomically<T>(steps: (transaction: Transaction) => Promise<T>, retries = afterDeadlock): Promise<T> {
    const open = this.transaction;
    if (open) return open.statement(() => steps(open));
    const lastInsertId = this.lastInsertId?.value;
    return retry(retries, async () => {
      this.setLastInsertId(lastInsertId);
      const options = { oneStatement: true, isolation: this.#isolation };
      const transaction = (this.transaction = new Transaction(this.#coordinator, options));
      try {
        const result = await steps(transaction);
        await this.#fencing.checkRead(this);
        if (this.lateCheck?.isDue) await this.lateCheck.check(this.touchedSource);
        await transaction.commit();
        return result;
      } finally {
        this.transaction = undefined;
        await transaction.rollback();
      }
    });
  }

  /** Like `atomically`, with every source's clock stopped at the time of `source`: NOW() has one value in a statement. */
  atOneInstant<T>(source: string, steps: () => Promise<T>): Promise<T> {
    return this.atomically(async (transaction) => {
      if (transaction.clockIsStopped) return steps();
      // NOW() is local time, which names two instants when clocks go back.
      const [[row]] = await transaction.query<string[][]>(source, 'SELECT CAST(@@timestamp AS DECIMAL(20, 6))', asText);
      transaction.setClock(row?.[0]);
      try {
        return await steps();
      } finally {
        if (!transaction.oneStatement) transaction.setClock(undefined);
      }
    });
  }

  #read<Rows>(command: Command, options: RowOptions | undefined): Promise<Answer<Rows>> {
    const { transaction } = this;
    if (!transaction) return this.readCommitted(command, options);
    const { source, nodes, values, mayWrite } = command;
    const send = (sql: string): Promise<Answer<Rows>> =>
      this.#using(nodes, transaction[mayWrite ? 'write' : 'query'](source, sql, this.#carry(sql, options), values));
    // After a statement that uses no table, MariaDB lists the warnings of an earlier one.
    return nodes.length > 0 ? this.#noting(command, send) : send(command.sql);
  }

  async #readInSnapshot<Rows>(command: Command, options: RowOptions | undefined): Promise<Answer<Rows>> {
    const { source, nodes, values, mayWrite = false } = command;
    const branch = await this.#using(nodes, this.snapshot.branchOn(source));
    if (!branch) return this.#read(command, options);
    branch.wrote ||= mayWrite;
    return this.#noting(command, (sql) =>
      this.#using(nodes, branch.query<Rows>(sql, this.#carry(sql, options), values)),
    );
  }

  async #writeAlone(write: Write, options: RowOptions | undefined): Promise<Answer[]> {
    const { openings } = this.#coordinator.snapshots.turns;
    if (openings) await openings;
    const link = await this.sources.get(write.source).acquire('statement');
    try {
      if (!this.#fencing.isReady(this, link)) await this.#fencing.makeReady(this, [write], link);
      if (this.lateCheck?.isDue) await this.lateCheck.check(write.source);
      return [await link.query(write.sql, this.#carry(write.sql, options), write.values)];
    } finally {
      link.release();
    }
  }

  /** Only a transaction can take a level. An INSERT of values searches for no rows, and is spared the COMMIT. */
  #needsIsolation(): boolean {
    const { root } = this.bound.statement;
    return this.#isolation !== undefined && (root.kind !== 'insert' || root.query !== undefined);
  }

  async #writeIn(
    transaction: Transaction,
    source: string,
    batch: readonly Write[],
    options?: RowOptions,
  ): Promise<Answer[]> {
    if (this.#fencing.needsMarks) await this.#fencing.makeReady(this, batch, await transaction.link(source));
    if (this.sources.borrower.interruption) throw this.sources.borrower.interruption;
    // Each write wipes the warnings of the one before it.
    const showsWarnings = batch.length > 1 && this.#expectsWarnings;
    const sql = batch.map((write) => (showsWarnings ? `${write.sql}\n;SHOW WARNINGS` : write.sql)).join(';');
    const asked = this.#carry(sql, showsWarnings ? { ...options, showsWarnings } : options);
    const answer = await transaction.write<unknown[]>(source, sql, asked, batch[0]?.values);
    if (batch.length === 1) return [answer];
    const [results, fields] = answer;
    return results.map((rows, index) => [rows, (fields as unknown as Answer[1][] | undefined)?.[index]] as Answer);
  }

  /** A strict write fails where others warn, so it is spared the cost of asking. */
  get #expectsWarnings(): boolean {
    const { root } = this.bound.statement;
    const mode = this.sources.borrower.settings.variables.get('sql_mode') ?? this.sources.first.facts?.sqlMode ?? '';
    return (root.kind !== 'query' && root.ignore) || !mode.includes('STRICT');
  }

  /** Asks for a read's warnings in the same round trip. */
  #noting<Rows>({ sql, values }: Command, send: (sql: string) => Promise<Answer<Rows>>): Promise<Answer<Rows>> {
    const warnings = this.#warnings;
    if (!warnings || values) return send(sql);
    return send(`${sql}\n; SHOW WARNINGS`).then((answer) => {
      const [[rows, listed], [fields]] = answer as unknown as [[Rows, object[]], [Answer[1]]];
      warnings.push(...warningsIn(listed));
      return [rows, fields];
    });
  }

  #using<T>(nodes: readonly Node[], sent: Promise<T>): Promise<T> {
    for (const node of nodes) this.touched.add(node);
    return sent.catch((error) => Promise.reject(namingShards(error, nodes)));
  }

  #carry(sql: string, options: RowOptions | undefined): RowOptions | undefined {
    const lastInsertId = this.lastInsertId;
    return lastInsertId && /last_insert_id/i.test(sql) ? { ...options, lastInsertId } : options;
  }
}

/** A prepared statement goes alone, and so does one whose stand-ins hide its length. */
function lengthInBatch({ values, sql }: Write): number {
  return values || hasStandIn(sql) ? Infinity : sql.length;
}
