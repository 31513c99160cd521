import { quoteValue } from '../../mysql/quote.js';
import { sleep } from '../../waiting.js';
import type { Source } from '../backend/source.js';
import type { Sources } from '../backend/sources.js';
import { foldTallies } from './fold-tallies.js';
import { withOwnTables } from './own-tables.js';
import type { Presence } from './presence.js';
import { preparedOn } from './recovery.js';
import { type Mismatch, mismatchesOf, noneIfAbsent } from './tallies.js';

/** Time for the commits that waited at the gate to end. */
const settleMs = 50;
/** More rows than this make the readers of tallies slower than they need be. */
const foldAboveRows = 32;

/** Commits that one source has, and whose other half another has lost. */
export interface Loss {
  readonly commits: number;
  readonly message: string;
}

/** A source's rows for one peer. */
interface Summary {
  readonly peer: string;
  readonly token: string;
  readonly commits: string;
  readonly lowestSlot: string;
  readonly slots: string;
  /** Of the losses that nobody has dismissed. */
  readonly foundAt: string | null;
  readonly lostHere: string;
  readonly lostThere: string;
}

type Sample = Map<string, Summary[]>;
type BehindGate = (look: () => Promise<Mismatch[]>) => Promise<unknown>;

const summarySql = `SELECT peer, BIT_XOR(token) AS token, SUM(commits) AS commits, MIN(slot) AS lowestSlot,
    COUNT(*) AS slots, MAX(found_at) AS foundAt, SUM(IF(found_at AND commits > 0, commits, 0)) AS lostHere,
    SUM(IF(found_at AND commits < 0, -commits, 0)) AS lostThere
  FROM segmint_tallies GROUP BY peer`;

/**
 * Finds the tallies that will never match, because a source came back without some commits. Each such loss becomes a row
 * in a negative slot. That makes the tallies match again, so that reads go on, and is reported until someone dismisses it.
 */
export class LostHalves {
  readonly #sources: Sources;
  readonly #presence: Presence;
  readonly #behindGate: BehindGate;
  readonly #warn: (message: string) => void;
  /** The last that each source gave. */
  readonly #known: Sample = new Map();
  #running: Promise<void> | undefined;

  constructor(sources: Sources, presence: Presence, behindGate: BehindGate, warn: (message: string) => void) {
    this.#sources = sources;
    this.#presence = presence;
    this.#behindGate = behindGate;
    this.#warn = warn;
  }

  get losses(): Loss[] {
    return [...this.#known].flatMap(([name, summaries]) =>
      summaries.filter(({ foundAt }) => foundAt).map((summary) => lossOf(name, summary)),
    );
  }

  /** Never fails: what it can't settle is left for the next check. */
  check(): Promise<void> {
    return (this.#running ??= this.#check()
      .catch(() => {})
      .finally(() => (this.#running = undefined)));
  }

  async #check(): Promise<void> {
    if (this.#sources.all.length < 2) return;
    const sample = await this.#sample();
    if (mismatchesIn(sample).length > 0) await this.#recordLasting();
    for (const { message } of this.losses) this.#warn(message);
    const crowded = [...sample].filter(([, summaries]) => summaries.some(({ slots }) => Number(slots) > foldAboveRows));
    await Promise.all(crowded.map(([name]) => foldTallies(this.#sources.get(name))));
  }

  /**
   * Two samples with the same difference lack the same halves. If those were only late, their branches were prepared all
   * the time in between, and so are in both listings.
   */
  async #recordLasting(): Promise<void> {
    const suspects = mismatchesIn(await this.#quietSample());
    if (suspects.length === 0) return;
    const before = await this.#presence.askAll(preparedOn);
    await sleep(settleMs);
    const after = await this.#presence.askAll(preparedOn);
    const hasMovedOn = (name: string): boolean =>
      before.get(name)?.every((id) => after.get(name)?.includes(id) === false) ?? false;
    const unexplained = suspects.filter(({ sources }) => sources.every(hasMovedOn));
    if (unexplained.length === 0) return;
    const sample = await this.#quietSample();
    for (const mismatch of mismatchesIn(sample))
      if (unexplained.some(({ difference }) => difference === mismatch.difference))
        await this.#record(mismatch, sample);
    await this.#sample();
  }

  /** Routers that find the same loss choose the same slot, so that it is recorded once. */
  async #record({ sources: [name, peer], difference }: Mismatch, sample: Sample): Promise<void> {
    const here = sample.get(name)?.find((summary) => summary.peer === peer);
    const there = sample.get(peer)?.find((summary) => summary.peer === name);
    const slot = Math.min(0, Number(here?.lowestSlot ?? 0)) - 1;
    const commits = Number(there?.commits ?? 0) - Number(here?.commits ?? 0);
    const source = this.#sources.get(name);
    await withOwnTables(source, () =>
      source.control(`INSERT IGNORE INTO segmint_tallies (peer, slot, token, commits, found_at)
        VALUES (${quoteValue(peer)}, ${slot}, ${difference}, ${commits}, UNIX_TIMESTAMP())`),
    );
  }

  async #quietSample(): Promise<Sample> {
    let sample: Sample = new Map();
    await this.#behindGate(async () => mismatchesIn((sample = await this.#sample())));
    return sample;
  }

  async #sample(): Promise<Sample> {
    const read = (source: Source): Promise<Summary[]> => source.control<Summary[]>(summarySql).catch(noneIfAbsent);
    const sample = await this.#presence.askAll(read);
    for (const [name, summaries] of sample) this.#known.set(name, summaries);
    return sample;
  }
}

function mismatchesIn(sample: Sample): Mismatch[] {
  const talliesOf = (summaries: Summary[]): Map<string, string> =>
    new Map(summaries.map(({ peer, token }) => [peer, String(token)]));
  return mismatchesOf([...sample].map(([name, summaries]) => [name, talliesOf(summaries)]));
}

function lossOf(name: string, { peer, foundAt, lostHere, lostThere }: Summary): Loss {
  const [here, there] = [Number(lostHere), Number(lostThere)];
  const commits = Math.max(1, here + there);
  const [loser, keeper] = here > 0 ? [name, peer] : [peer, name];
  const what =
    here > 0 === there > 0
      ? `Sources ${name} and ${peer} have each lost halves of transactions that the other has committed`
      : `Source ${loser} has lost its half of ${commits} committed transaction${commits === 1 ? '' : 's'} that source ${keeper} still has`;
  const found = new Date(Number(foundAt) * 1000).toISOString();
  const dismiss = `UPDATE segmint_tallies SET found_at = NULL WHERE peer = ${quoteValue(peer)} AND slot < 0`;
  return {
    commits,
    message: `${what} (found at ${found}). Mend the rows, then run this on source ${name}: ${dismiss}`,
  };
}
