import { invariant } from '../../errors.js';
import type { Source } from '../backend/source.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { Branch } from './branch.js';
import type { Coordinator } from './coordinator.js';
import { Decision, xidOf } from './decision.js';
import { commitAcross, type Parties } from './two-phase.js';

/** The branches of one transaction. A source joins when it is first used, and they all end together. */
export class Branches {
  readonly open: Branch[] = [];
  readonly #coordinator: Coordinator;
  readonly #options: TransactionOptions;
  readonly #onJoin: (branch: Branch) => void;
  readonly #joining = new Map<Source, Promise<Branch>>();
  #admission: Promise<() => void> | undefined;
  #decider: Source | undefined;
  #decision: Decision | undefined;

  constructor(coordinator: Coordinator, options: TransactionOptions, onJoin: (branch: Branch) => void) {
    this.#coordinator = coordinator;
    this.#options = options;
    this.#onJoin = onJoin;
  }

  on(source: Source): Promise<Branch> {
    let joining = this.#joining.get(source);
    if (!joining) this.#joining.set(source, (joining = this.#join(source)));
    return joining;
  }

  /**
   * No server sees a deadlock that spans sources. But in each one, somebody waits on a source whose name is before
   * that of another that it uses. Only those waits are cut short, so that the others go on.
   */
  limitLockWait(branch: Branch): void {
    const variable = 'innodb_lock_wait_timeout';
    if (this.#joining.size === 1 || branch.has(variable)) return;
    if ([...this.#joining.keys()].some(({ name }) => name > branch.link.source.name))
      branch.defer(branch.set(variable, this.#coordinator.crossSourceLockWaitSeconds));
  }

  /** If `source` is the decider, takes the commit's first step now. No rollback to a savepoint may follow. */
  async beginCommit(source: Source): Promise<void> {
    if (source !== this.#decider || !this.#decision) return;
    const { decider, others } = this.#parties();
    if (others.length > 0) await this.#decision.record(decider, others);
  }

  /** Commits those that wrote. The rest keep their locks until `rollback`. */
  async commit(): Promise<void> {
    const writers = this.open.filter(({ wrote }) => wrote);
    if (writers.length < 2) return writers[0]?.commitAlone();
    invariant(this.#decision, 'a second branch comes with a decision');
    await commitAcross(this.#coordinator.recovery, this.#decision, this.#parties());
  }

  /** Never fails. */
  async rollback(): Promise<void> {
    if (this.#joining.size > this.open.length) await Promise.allSettled(this.#joining.values());
    const unfinished = this.open.splice(0).filter(({ link }) => !link.done);
    if (unfinished.length > 0) await Promise.all(unfinished.map((branch) => branch.rollback()));
    await this.#admission?.then(
      (leave) => leave(),
      () => {},
    );
  }

  #parties(): Parties {
    const decider = this.open.find(({ xid }) => !xid);
    invariant(decider, 'the first branch is a plain transaction');
    return {
      decider,
      others: this.open.filter(({ xid, wrote }) => xid && wrote),
      readers: this.open.filter(({ xid, wrote }) => xid && !wrote),
    };
  }

  async #join(source: Source): Promise<Branch> {
    const decider = (this.#decider ??= source);
    const xid = source === decider ? undefined : xidOf((this.#decision ??= new Decision(decider)).id, source);
    await (this.#admission ??= this.#coordinator.sources.admit());
    const branch = new Branch(await source.acquire('held'), xid);
    const { isolation, readOnly } = this.#options;
    const traits = [isolation && `ISOLATION LEVEL ${isolation}`, readOnly && 'READ ONLY'].filter(Boolean).join(', ');
    if (traits) branch.defer(`SET TRANSACTION ${traits}`);
    branch.defer(xid ? `XA START ${xid}` : 'BEGIN');
    this.#onJoin(branch);
    this.open.push(branch);
    return branch;
  }
}
