import { statuses } from '../../mysql/protocol/constants.js';
import { refuse } from '../refuse.js';
import type { Control, TransactionOptions } from '../sql/parse-control.js';
import type { Coordinator } from '../transaction/coordinator.js';
import { Transaction } from '../transaction/transaction.js';

/** A connection's open transaction, and the settings for its next, as BEGIN, COMMIT and SET leave them. */
export class TransactionState {
  current: Transaction | undefined;
  readonly #coordinator: Coordinator;
  #defaults: TransactionOptions = {};
  #next: TransactionOptions = {};
  #autocommit = true;

  constructor(coordinator: Coordinator) {
    this.#coordinator = coordinator;
  }

  /** As the protocol reports it. */
  get status(): number {
    return (this.current ? statuses.inTransaction : 0) | (this.#autocommit ? statuses.autocommit : 0);
  }

  beginUnlessAutocommit(): void {
    if (!this.#autocommit && !this.current) this.#begin({});
  }

  async apply(control: Exclude<Control, { action: 'set' }>): Promise<void> {
    switch (control.action) {
      case 'begin':
        await this.end('commit');
        this.#begin(control.options);
        if (control.options.snapshot) await this.current?.joinAll();
        break;
      case 'commit':
      case 'rollback':
        await this.end(control.action);
        break;
      case 'set-next':
        if (this.current) refuse('SET TRANSACTION inside a transaction');
        this.#next = { ...this.#next, ...control.options };
        break;
      case 'set-session':
        this.#defaults = { ...this.#defaults, ...control.options };
        break;
      case 'autocommit':
        if (control.on && !this.#autocommit) await this.end('commit');
        this.#autocommit = control.on;
        break;
      default:
        await (this.current ?? new Transaction(this.#coordinator)).savepoint(control.action, control.name);
    }
  }

  #begin(options: TransactionOptions): void {
    this.current = new Transaction(this.#coordinator, { ...this.#defaults, ...this.#next, ...options });
    this.#next = {};
  }

  async end(how: 'commit' | 'rollback'): Promise<void> {
    const transaction = this.current;
    this.current = undefined;
    await transaction?.[how]();
  }
}
