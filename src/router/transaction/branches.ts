import { invariant } from '../../errors.js';
import { settle } from '../../settle.js';
import type { Link } from '../backend/link.js';
import type { Source } from '../backend/source.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { countArrivals } from './arrivals.js';
import { Branch, transactionEnded } from './branch.js';
import type { Coordinator } from './coordinator.js';
import { Decision, xidOf } from './decision.js';
import type { Isolation } from './snapshots.js';
import { commitAcross, type Parties } from './two-phase.js';

type OnJoin = (branch: Branch) => Promise<void> | undefined;

/** The branches of one transaction. A source joins when it is first used, and they all end together. */
export class Branches {
  readonly open: Branch[] = [];
  /** If the caller named no level, it is the default of the first source that joins. */
  isolation: Isolation;
  readonly #options: TransactionOptions & { oneStatement?: boolean };
  readonly #coordinator: Coordinator;
  readonly #onJoin: OnJoin;
  readonly #joining = new Map<Source, Promise<Branch>>();
  /** Branches that only keep a snapshot, in case the transaction reaches their sources. */
  #spares: Branch[] = [];
  #ended = false;
  #admission: Promise<() => void> | undefined;
  #decider: Source | undefined;
  #decision: Decision | undefined;

  constructor(coordinator: Coordinator, options: TransactionOptions, onJoin: OnJoin) {
    this.#coordinator = coordinator;
    this.#options = options;
    this.isolation = options.isolation;
    this.#onJoin = onJoin;
  }

  on(source: Source): Promise<Branch> {
    let joining = this.#joining.get(source);
    if (!joining) this.#joining.set(source, (joining = this.#join(source)));
    return joining;
  }

  /** Gives a branch on every source that answers, without making it a part of the transaction. */
  async everywhere(): Promise<Branch[]> {
    const { sources, snapshots } = this.#coordinator;
    await (this.#admission ??= sources.admit());
    const borrow = async (source: Source): Promise<[Source, Link | undefined]> => {
      const link = await snapshots.presence.borrow(source, 'held');
      if (link && !snapshots.knownIsolation(link))
        await snapshots.presence.ask(source.name, snapshots.askIsolation(link)).catch(() => link.destroy());
      return [source, link?.done ? undefined : link];
    };
    const unused = snapshots.presence.among(sources).filter((source) => !this.#joining.has(source));
    for (const [source, link] of await Promise.all(unused.map(borrow))) {
      if (this.#ended || this.#joining.has(source)) link?.release();
      else if (link) this.#spares.push(this.#begin(link, this.#xidOn(source)));
    }
    await Promise.all(this.#joining.values());
    return [...this.open, ...this.#spares];
  }

  /**
   * No server sees a deadlock that spans sources. But in each one, somebody waits on a source whose name is before
   * that of another that it uses. Only those waits are cut short, so that the others go on.
   */
  limitLockWait(branch: Branch): void {
    const variable = 'innodb_lock_wait_timeout';
    const seconds = this.#coordinator.crossSourceLockWaitSeconds;
    if (this.#joining.size === 1 || branch.cutsWaitsAtMs !== undefined) return;
    // A session's own limit may end the wait sooner. It is kept as SQL, such as `(1 | 0)`.
    if (Number(/\d+/.exec(branch.link.settingOf(variable))?.[0]) <= seconds) return;
    if (![...this.#joining.keys()].some(({ name }) => name > branch.source)) return;
    branch.set({ [variable]: seconds });
    branch.cutsWaitsAtMs = 1000 * seconds;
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
    if (writers.some(({ arrivals }) => arrivals)) await settle(writers.map(countArrivals));
    if (writers.length < 2) {
      const openings = writers[0] && this.#coordinator.snapshots.turns.openings;
      if (openings) await openings;
      return writers[0]?.commitAlone();
    }
    invariant(this.#decision, 'a second branch comes with a decision');
    await commitAcross(this.#coordinator, this.#decision, this.#parties());
  }

  /** Never fails. */
  async rollback(): Promise<void> {
    this.#ended = true;
    // Nobody waits for these, since their sources were not needed.
    for (const spare of this.#spares.splice(0)) void spare.rollback();
    if (this.#joining.size > this.open.length) await Promise.allSettled(this.#joining.values());
    const unfinished = this.open.splice(0).filter(({ link }) => !link.done);
    if (unfinished.length > 0) await Promise.all(unfinished.map((branch) => branch.rollback()));
    await this.#admission?.then(
      (leave) => leave(),
      () => {},
    );
  }

  #parties(): Parties {
    const decider = [...this.open, ...this.#spares].find(({ xid }) => !xid);
    invariant(decider, 'the first branch is a plain transaction');
    return {
      decider,
      others: this.open.filter(({ xid, wrote }) => xid && wrote),
      readers: this.open.filter(({ xid, wrote }) => xid && !wrote),
    };
  }

  #xidOn(source: Source): string | undefined {
    const decider = (this.#decider ??= source);
    return source === decider ? undefined : xidOf((this.#decision ??= new Decision(decider)).id, source);
  }

  #begin(link: Link, xid: string | undefined): Branch {
    const { snapshots } = this.#coordinator;
    const isolation = snapshots.unlessDefault(link, (this.isolation ??= snapshots.knownIsolation(link)));
    return new Branch(link, { isolation, readOnly: this.#options.readOnly }, xid);
  }

  async #join(source: Source): Promise<Branch> {
    if (this.#ended) throw transactionEnded;
    let branch = this.#spares.find((spare) => spare.source === source.name && !spare.link.done);
    this.#spares = this.#spares.filter((spare) => spare.source !== source.name);
    if (!branch) {
      const xid = this.#xidOn(source);
      await (this.#admission ??= this.#coordinator.sources.admit());
      const link = await (this.#options.oneStatement ? source.acquire('held') : source.acquireOwn());
      const { snapshots } = this.#coordinator;
      if (!snapshots.knownIsolation(link)) await snapshots.askIsolation(link);
      branch = this.#begin(link, xid);
    }
    const readied = this.#onJoin(branch);
    if (readied) await readied.catch((error) => branch.rollback().then(() => Promise.reject(error)));
    this.open.push(branch);
    return branch;
  }
}
