import { settle } from '../../settle.js';
import type { Branch } from './branch.js';
import type { Snapshots } from './snapshots.js';
import { type Mismatch, mismatchesOf, talliesIn, type Tallies } from './tallies.js';

/**
 * The snapshots of one reader's branches. No branch is read unless it was opened together with those read before it, and
 * shows the same commits. One that was opened later could show a later commit of that source alone, which no tally counts.
 */
export class Snapshot {
  readonly #snapshots: Snapshots;
  readonly #onOpening: (() => void) | undefined;
  readonly #opened = new Set<Branch>();
  readonly #tallies = new Map<Branch, Promise<Tallies>>();
  readonly #read = new Set<Branch>();
  readonly #verdicts = new Map<Branch, Promise<boolean>>();

  constructor(snapshots: Snapshots, onOpening?: () => void) {
    this.#onOpening = onOpening;
    this.#snapshots = snapshots;
  }

  get sourcesRead(): number {
    return this.#read.size;
  }

  /** Opens the branches' snapshots at one moment. A spare one, whose source may never be read, is closed if it fails. */
  async open(needed: readonly Branch[], spares: readonly Branch[] = []): Promise<void> {
    const all = [...needed, ...spares];
    if (all.length < 2) return void (await settle(all.map((branch) => (this.#opened.add(branch), talliesIn(branch)))));
    const look = (): Promise<Mismatch[]> => this.#look(needed, spares);
    // A branch that holds changes or locks can't be begun again.
    await (all.some(({ used }) => used) ? this.#snapshots.alignOnce(look) : this.#snapshots.align(look));
  }

  /** Tries once, and saves a round trip: queries may follow as soon as this resolves, and `admits` then judges them. */
  openAhead(branches: readonly Branch[], isQuick: boolean): Promise<void> {
    return new Promise((sent) => {
      const look = (): Promise<Mismatch[]> => {
        sent();
        return this.#look(branches, []);
      };
      // A failure shows again in `admits`.
      this.#snapshots.lookOnce(look, isQuick).catch(() => {});
    });
  }

  /** Whether the branch may be read. If none has been opened, the first to be read is the only one. */
  admits(branch: Branch): Promise<boolean> {
    let verdict = this.#verdicts.get(branch);
    if (!verdict) this.#verdicts.set(branch, (verdict = this.#compare(branch)));
    return verdict;
  }

  /** For when a server may have dropped a snapshot, as it does on a rollback to before its first statement. */
  doubt(): void {
    this.#tallies.clear();
    this.#verdicts.clear();
  }

  async #look(needed: readonly Branch[], spares: readonly Branch[]): Promise<Mismatch[]> {
    const { turns, presence } = this.#snapshots;
    this.#onOpening?.();
    const found = new Map<string, Tallies>();
    const open = async (branch: Branch): Promise<void> => {
      if (this.#opened.has(branch)) branch.restart();
      this.#opened.add(branch);
      const tallies = talliesIn(branch);
      this.#tallies.set(branch, tallies);
      found.set(branch.source, await tallies);
    };
    const openSpare = (branch: Branch): Promise<void> =>
      presence.ask(branch.source, open(branch)).catch(() => branch.link.destroy());
    await turns.whileOpening(settle([...needed.map(open), ...spares.map(openSpare)]));
    return mismatchesOf(found);
  }

  async #compare(branch: Branch): Promise<boolean> {
    if (this.#opened.size === 0) this.#opened.add(branch);
    this.#read.add(branch);
    if (!this.#opened.has(branch)) return false;
    if (this.#read.size === 1) return true;
    const named = async (each: Branch): Promise<[string, Tallies]> => {
      const tallies = this.#tallies.get(each) ?? talliesIn(each);
      this.#tallies.set(each, tallies);
      return [each.source, await tallies];
    };
    return mismatchesOf(await settle([...this.#read].map(named))).length === 0;
  }
}
