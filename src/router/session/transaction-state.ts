import { mysqlError } from '../../mysql/errors.js';
import { statuses } from '../../mysql/protocol/constants.js';
import type { Control, TransactionOptions } from '../sql/parse-control.js';
import type { Statement } from '../sql/parse.js';
import { hasUnknownCalls } from '../sql/portable.js';
import { findAll } from '../sql/walk.js';
import type { Coordinator } from '../transaction/coordinator.js';
import { Transaction } from '../transaction/transaction.js';
import { KeptMarks } from './kept-marks.js';
import type { Entrant } from './lock-watch.js';

const wholeStatement = 'segmint_whole';
const noOptions: TransactionOptions = {};

/** A connection's open transaction, and the settings for its next, as BEGIN, COMMIT and SET leave them. */
export class TransactionState {
  current: Transaction | undefined;
  /** Those of `current`. */
  options: TransactionOptions | undefined;
  defaults: TransactionOptions;
  autocommit = true;
  readonly #coordinator: Coordinator;
  #next = noOptions;
  /** Only while some router has WRITE locks. */
  #marks: KeptMarks | undefined;

  constructor(coordinator: Coordinator, defaults: TransactionOptions) {
    this.#coordinator = coordinator;
    this.defaults = defaults;
  }

  /** As the protocol reports it. */
  get status(): number {
    const open = this.options?.readOnly
      ? statuses.inTransaction | statuses.inReadOnlyTransaction
      : statuses.inTransaction;
    return (this.current ? open : 0) | (this.autocommit ? statuses.autocommit : 0);
  }

  /** Whether writes are refused. Inside a transaction, the sources see to that. */
  get isReadOnly(): boolean {
    return !this.current && (this.#next.readOnly ?? this.defaults.readOnly ?? false);
  }

  /** The open transaction, as WRITE locks see it. */
  entrant(): Entrant | undefined {
    if (!this.current) return undefined;
    return { marks: (this.#marks ??= new KeptMarks()), hasBegun: this.current.firstLayout !== undefined };
  }

  /** A transaction that a failure has rolled back holds up no WRITE lock, though its caller has yet to end it. */
  noteFailure(): void {
    if (this.current?.hasFailed) this.#marks?.release();
  }

  checkMayWrite(): void {
    if (this.isReadOnly)
      throw mysqlError(
        'ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION',
        'Cannot execute statement in a READ ONLY transaction.',
      );
  }

  /** A SELECT that can reach no table begins none. */
  beginUnlessAutocommit({ root }: Statement): void {
    if (this.autocommit || this.current || (root.kind === 'control' && root.action !== 'savepoint')) return;
    if (root.kind !== 'query' || findAll(root, 'table').length > 0 || hasUnknownCalls(root)) this.#begin({});
  }

  /** The level of a statement outside a transaction. If it uses a table, it uses up what SET TRANSACTION has left. */
  isolationAlone({ root }: Statement): TransactionOptions['isolation'] {
    const next = this.#next;
    if (next !== noOptions && findAll(root, 'table').length > 0) this.#next = noOptions;
    return next.isolation ?? this.defaults.isolation;
  }

  async apply(control: Control): Promise<void> {
    switch (control.action) {
      case 'begin':
        await this.end('commit');
        this.#begin(control.options);

        break;
      case 'commit':
      case 'rollback': {
        const { options = {} } = this;
        await this.end(control.action);
        if (control.chains) this.#begin(options);
        break;
      }
      case 'set-next':
        if (this.current) {
          const message = "Transaction characteristics can't be changed while a transaction is in progress";
          throw mysqlError('ER_CANT_CHANGE_TX_CHARACTERISTICS', message);
        }
        this.#next = { ...this.#next, ...control.options };
        break;
      case 'set-session':
        this.defaults = { ...this.defaults, ...control.options };
        break;
      case 'autocommit':
        if (control.on && !this.autocommit) await this.end('commit');
        this.autocommit = control.on;
        break;
      default:
        await (this.current ?? new Transaction(this.#coordinator)).savepoint(control.action, control.name);
    }
  }

  /** Makes several statements take effect together or not at all, in or out of the caller's transaction. */
  async asOneStatement<T>(work: () => Promise<T>): Promise<T> {
    const open = this.current;
    if (open) await open.savepoint('savepoint', wholeStatement);
    else this.#begin({});
    try {
      const result = await work();
      await (open ? open.savepoint('release', wholeStatement) : this.end('commit'));
      return result;
    } catch (error) {
      await (open ? open.savepoint('rollback-to', wholeStatement).catch(() => {}) : this.end('rollback'));
      throw error;
    }
  }

  #begin(options: TransactionOptions): void {
    this.options = { ...this.defaults, ...this.#next, ...options };
    this.current = new Transaction(this.#coordinator, this.options);
    this.#next = noOptions;
  }

  async end(how: 'commit' | 'rollback'): Promise<void> {
    const transaction = this.current;
    const marks = this.#marks;
    this.current = this.options = this.#marks = undefined;
    try {
      await transaction?.[how]();
    } finally {
      marks?.close();
    }
  }
}
