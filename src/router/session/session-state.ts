import type { Statement } from '../sql/parse.js';
import type { VariableValue } from '../backend/variables.js';
import type { Control, TransactionOptions } from '../sql/parse-control.js';
import { Diagnostics } from './diagnostics.js';
import type { NamedLocks } from './named-locks.js';
import type { RuntimeView } from './runtime.js';
import type { TableLocks } from './table-locks.js';
import type { TemporaryTables } from './temporary-tables.js';
import { TransactionState } from './transaction-state.js';
import { textValue, type Variables } from './variables.js';

/** What a session begins with, and goes back to when it is reset. */
export interface FirstState {
  readonly variables: Variables;
  readonly transactions: TransactionOptions;
  readonly usesInformationSchema?: boolean;
}

/** All that a caller's statements can leave behind. A reset puts a new one in its place, so nothing can be forgotten. */
export class SessionState {
  readonly transactions: TransactionState;
  readonly diagnostics = new Diagnostics();
  /** Those of PREPARE, by name. */
  prepared: Map<string, Statement> | undefined;
  namedLocks: NamedLocks | undefined;
  tableLocks: TableLocks | undefined;
  /** Under FLUSH TABLES WITH READ LOCK, which BEGIN does not end. */
  isLockedWhole = false;
  temporary: TemporaryTables | undefined;
  /** Whether that is its current database, in place of the logical one. */
  usesInformationSchema: boolean;
  readonly #view: RuntimeView;
  #variables: Variables;

  constructor(view: RuntimeView, first: FirstState) {
    this.transactions = new TransactionState(view, first.transactions);
    this.usesInformationSchema = first.usesInformationSchema ?? false;
    this.#view = view;
    this.#variables = this.variables = first.variables;
  }

  get variables(): Variables {
    return this.#variables;
  }

  set variables(variables: Variables) {
    this.#variables = variables;
    const { sources, plannersBySettings } = this.#view;
    if (sources.borrower.settings === variables.settings) return;
    sources.borrower.settings = variables.settings;
    this.#view.planners = plannersBySettings.get(variables.settings, sources.first.facts);
  }

  /** Whether its statements need nothing of it but its settings and its transaction. */
  get isPlain(): boolean {
    const { selectLimit, timeLimit } = this.#variables;
    return (
      !this.namedLocks &&
      !this.tableLocks &&
      !this.temporary &&
      !this.usesInformationSchema &&
      !selectLimit &&
      !timeLimit &&
      !this.transactions.isReadOnly
    );
  }

  /** Once its locks are lost, a session is as dead as the real connection that held them. */
  async checkHeld(): Promise<void> {
    if (this.temporary?.tables.size === 0 && !this.transactions.current) this.#dropTemporary();
    try {
      await this.namedLocks?.ping();
      await this.tableLocks?.ping();
    } catch (error) {
      await this.transactions.end('rollback');
      throw error;
    }
  }

  async steer(control: Control): Promise<void> {
    if (control.action !== 'begin') return this.transactions.apply(control);
    const { snapshot, ...options } = control.options;
    await this.transactions.apply({ ...control, options });
    if (!this.isLockedWhole) await this.unlockTables();
    if (!snapshot) return;
    await this.joinOwnFirst();
    await this.transactions.current?.joinAll();
  }

  /** Every branch but a transaction's first is an XA one, in which MySQL allows no temporary table. */
  async joinOwnFirst(): Promise<void> {
    if (this.temporary) await this.transactions.current?.link(this.#view.sources.first.name);
  }

  /** Never fails. */
  async unlockTables(): Promise<void> {
    const locks = this.tableLocks;
    this.tableLocks = undefined;
    this.isLockedWhole = false;
    await locks?.release();
  }

  /** Undefined where a source's own value is the session's too. */
  systemValue(name: string): VariableValue | undefined {
    const { autocommit, defaults } = this.transactions;
    const { lastInsertId, warningCount, errorCount } = this.diagnostics;
    if (name === 'autocommit') return flag(autocommit);
    if (name.endsWith('_isolation')) return defaults.isolation && textValue(defaults.isolation.replace(' ', '-'));
    if (/^(transaction|tx)_read_only$/.test(name)) return flag(defaults.readOnly === true);
    if (name === 'last_insert_id' || name === 'identity') return unsigned(lastInsertId.value);
    if (name === 'warning_count') return unsigned(warningCount);
    return name === 'error_count' ? unsigned(errorCount) : this.#variables.values.get(name);
  }

  /** Rolls back what is open, and frees what is held. Never fails. */
  async end(): Promise<void> {
    await this.transactions.end('rollback');
    this.#dropTemporary();
    await Promise.all([this.namedLocks?.release(), this.unlockTables()]);
  }

  #dropTemporary(): void {
    this.temporary?.close();
    this.temporary = undefined;
  }
}

function flag(isOn: boolean): VariableValue {
  return { text: String(Number(isOn)), sql: String(Number(isOn)) };
}

export function unsigned(number: number | string): VariableValue {
  return { text: String(number), sql: `(${number} | 0)` };
}
