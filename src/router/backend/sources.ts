import type mysql from 'mysql2';
import { invariant, SegmintError } from '../../errors.js';
import { Admission } from './admission.js';
import { Home } from './home.js';
import { Borrower, SessionSettings } from './session-settings.js';
import { type PoolSettings, SourcePools } from './source-pools.js';
import { Source } from './source.js';

const killAgainMs = 100;

/** What every session's `Sources` has in common. */
interface Shared {
  readonly pools: Map<string, SourcePools>;
  readonly settings: PoolSettings;
  readonly admission: Admission;
  /** The file's first, until it has handed the records to another. */
  first: string;
}

/** The shard file's sources by name, as the router itself or one session sees them. */
export class Sources {
  readonly home = new Home(this);
  readonly borrower: Borrower;
  readonly #shared: Shared;
  readonly #sources = new Map<string, Source>();

  static open(urls: ReadonlyMap<string, string>, driver: mysql.PoolOptions): Sources {
    const pools = new Map<string, SourcePools>();
    const admission = new Admission((driver.connectionLimit ?? 10) || Infinity);
    const onFull = (): { holdsAny: boolean } => {
      const inUse = [...pools.values()].reduce((sum, { links }) => sum + links.size, 0);
      admission.shrinkTo(Math.floor(inUse / pools.size));
      return { holdsAny: inUse > 0 };
    };
    const [first] = urls.keys();
    invariant(first !== undefined, 'a shard file has a source');
    const shared = { pools, admission, first, settings: { driver, onFull } };
    addPools(shared, urls);
    return new Sources(shared, new Borrower(SessionSettings.initial));
  }

  private constructor(shared: Shared, borrower: Borrower) {
    this.#shared = shared;
    this.borrower = borrower;
  }

  get first(): Source {
    return this.get(this.#shared.first);
  }

  makeFirst(name: string): void {
    this.#shared.first = name;
  }

  /** The same sources for a session. */
  lentTo(borrower: Borrower): Sources {
    return new Sources(this.#shared, borrower);
  }

  get all(): Source[] {
    return Array.from(new Set([this.#shared.first, ...this.#shared.pools.keys()]), (name) => this.get(name));
  }

  /** Adds the sources that are not known yet. */
  add(urls: ReadonlyMap<string, string>): void {
    addPools(this.#shared, urls);
  }

  has(name: string): boolean {
    return this.#shared.pools.has(name);
  }

  get(name: string): Source {
    let source = this.#sources.get(name);
    if (source) return source;
    const pools = this.#shared.pools.get(name);
    if (!pools)
      throw new SegmintError(
        'SEGMINT_BAD_CONFIG',
        `The recorded layout uses source ${name}, which the shard file lacks`,
      );
    this.#sources.set(name, (source = new Source(pools, this.borrower)));
    return source;
  }

  /** Waits for the right to hold one `held` connection on every source, and gives the function that returns it. */
  admit(): Promise<() => void> {
    return this.#shared.admission.enter();
  }

  /** Stops the borrower's statement with this error: what runs on any source, and the steps that would follow. */
  interrupt(error: Error): void {
    const { borrower } = this;
    if (borrower.interruption || !borrower.isStoppable) return;
    borrower.interruption = error;
    // A query may be waiting for its connection still, and a KILL that comes before its query does nothing.
    const kill = (): void => {
      if (borrower.interruption !== error || !borrower.isStoppable) return;
      for (const pools of this.#shared.pools.values())
        for (const link of pools.links) if (link.borrower === borrower) link.interrupt();
      setTimeout(kill, killAgainMs).unref();
    };
    kill();
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#shared.pools.values(), (pools) => pools.close()));
  }
}

function addPools({ pools, settings }: Shared, urls: ReadonlyMap<string, string>): void {
  for (const [name, url] of urls)
    if (!pools.has(name)) pools.set(name, new SourcePools(name, url, settings, [...pools.values()]));
}
