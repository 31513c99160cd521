import { SegmintError } from '../../errors.js';
import { groupBy } from '../../group-by.js';
import { settle } from '../../settle.js';
import { type Copy, CopyWriter, type Image, type Refused } from './copy-writer.js';
import { fenceRows } from './fences.js';
import { Hold } from '../../mysql/reshard-connection.js';
import type { Job } from './job.js';

const silenceSeconds = 5;
const pingMs = 1000;

/**
 * The sole right to write a job's new tables, with a transaction open on each of their sources. Rows that are read
 * while it is held are at least as new as any copied before. A holder that stalls loses its connections, and with them
 * any way to write what it read.
 */
export class Targets {
  readonly #job: Job;
  readonly #holds = new Map<string, Hold>();
  #pingedAtMs = performance.now();

  /** Commits when `work` succeeds. Unless `wait`, fails at once if another process has the right. */
  static async hold<T>(job: Job, wait: boolean, work: (targets: Targets) => Promise<T>): Promise<T> {
    const targets = new Targets(job);
    const lock = `SELECT closed_at FROM segmint_fences WHERE ${fenceRows(job, 'copies')} FOR UPDATE${wait ? '' : ' NOWAIT'}`;
    try {
      for (const source of job.sources(job.targets)) {
        const hold = await Hold.open(source);
        targets.#holds.set(source.name, hold);
        const [row] = await hold.begin(silenceSeconds, lock);
        if (row?.[0] !== '0') throw new SegmintError('SEGMINT_UNAVAILABLE', `Copying of ${job.table.name} has ended`);
      }
      const result = await work(targets);
      await settle([...targets.#holds.values()].map((hold) => hold.commit()));
      return result;
    } finally {
      await Promise.all([...targets.#holds.values()].map((hold) => hold.abandon()));
    }
  }

  private constructor(job: Job) {
    this.#job = job;
  }

  async remove(copies: readonly Copy[]): Promise<void> {
    await this.#bySource(copies, (writer, here) => writer.remove(here));
  }

  async put(images: readonly Image[]): Promise<Refused[]> {
    return (await this.#bySource(images, (writer, here) => writer.put(here))).flat();
  }

  #bySource<Row extends Copy, T>(
    rows: readonly Row[],
    work: (writer: CopyWriter, here: Row[]) => Promise<T>,
  ): Promise<T[]> {
    const { nodes } = this.#job.state.to;
    const writerOn = (source: string): CopyWriter =>
      new CopyWriter(this.#job, this.#holds.get(source)!, () => this.#showProgress());
    const sources = groupBy(rows, ({ home }) => nodes[home]!.source);
    return settle(Array.from(sources, ([source, here]) => work(writerOn(source), here)));
  }

  /** A slow batch may have nothing for one of the sources, which must not take that for a stall. */
  #showProgress(): void {
    if (performance.now() - this.#pingedAtMs < pingMs) return;
    this.#pingedAtMs = performance.now();
    for (const hold of this.#holds.values()) hold.ping();
  }
}
