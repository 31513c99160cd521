import type { Statement } from '../sql/parse.js';
import type { Borrower } from '../backend/session-settings.js';
import type { VariableValue } from '../backend/variables.js';
import type { Control, TransactionOptions } from '../sql/parse-control.js';
import { Diagnostics } from './diagnostics.js';
import type { NamedLocks } from './named-locks.js';
import type { RuntimeView } from './runtime.js';
import { TransactionState } from './transaction-state.js';
import { textValue, type Variables } from './variables.js';

/** What a session begins with, and goes back to when it is reset. */
export interface FirstState {
  readonly variables: Variables;
  readonly transactions: TransactionOptions;
}

/** All that a caller's statements can leave behind. A reset puts a new one in its place, so nothing can be forgotten. */
export class SessionState {
  readonly transactions: TransactionState;
  readonly diagnostics = new Diagnostics();
  /** Those of PREPARE, by name. */
  prepared: Map<string, Statement> | undefined;
  namedLocks: NamedLocks | undefined;
  readonly #borrower: Borrower;
  #variables: Variables;

  constructor(view: RuntimeView, first: FirstState) {
    this.transactions = new TransactionState(view, first.transactions);
    this.#borrower = view.sources.borrower;
    this.#variables = this.variables = first.variables;
  }

  get variables(): Variables {
    return this.#variables;
  }

  set variables(variables: Variables) {
    this.#variables = variables;
    this.#borrower.settings = variables.settings;
  }

  /** Whether its statements need nothing of it but its settings and its transaction. */
  get isPlain(): boolean {
    const { selectLimit, timeLimit } = this.#variables;
    return !this.namedLocks && !selectLimit && !timeLimit && !this.transactions.isReadOnly;
  }

  /** Once its locks are lost, a session is as dead as the real connection that held them. */
  async checkHeld(): Promise<void> {
    try {
      await this.namedLocks?.ping();
    } catch (error) {
      await this.transactions.end('rollback');
      throw error;
    }
  }

  steer(control: Control): Promise<void> {
    return this.transactions.apply(control);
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
    await this.namedLocks?.release();
  }
}

function flag(isOn: boolean): VariableValue {
  return { text: String(Number(isOn)), sql: String(Number(isOn)) };
}

export function unsigned(number: number | string): VariableValue {
  return { text: String(number), sql: `(${number} | 0)` };
}
