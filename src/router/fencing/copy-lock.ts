import { invariant, SegmintError } from '../../errors.js';
import { groupBy } from '../../group-by.js';
import type { ReshardConnection } from '../../mysql/reshard-connection.js';
import { settle } from '../../settle.js';
import { type Copy, CopyWriter, type Image, type Refused } from './copy-writer.js';
import { fenceRows } from './fences.js';
import type { Job } from './job.js';

const silenceSeconds = 5;
const pingMs = 1000;

/**
 * The sole right to write a job's new tables, with a transaction open on each of their sources. Rows that are read
 * while it is held are at least as new as any copied before. A holder that stalls loses its connections, and with them
 * any way to write what it read.
 */
export class CopyLock {
  readonly #job: Job;
  readonly #connections = new Map<string, ReshardConnection>();
  #pingedAtMs = performance.now();

  /** Commits when `work` succeeds. Unless `wait`, fails at once if another process has the right. */
  static async during<T>(job: Job, wait: boolean, work: (lock: CopyLock) => Promise<T>): Promise<T> {
    const held = new CopyLock(job);
    const lock = `SELECT closed_at FROM segmint_fences WHERE ${fenceRows(job.state, 'copies')} FOR UPDATE${wait ? '' : ' NOWAIT'}`;
    try {
      for (const source of job.sources(job.targets)) {
        const connection = await source.connectForReshard();
        held.#connections.set(source.name, connection);
        const [row] = await connection.begin(silenceSeconds, lock);
        if (row?.[0] !== '0') throw new SegmintError('SEGMINT_UNAVAILABLE', `Copying of ${job.table.name} has ended`);
      }
      const result = await work(held);
      await settle([...held.#connections.values()].map((connection) => connection.commit()));
      return result;
    } finally {
      await Promise.all([...held.#connections.values()].map((connection) => connection.abandon()));
    }
  }

  private constructor(job: Job) {
    this.#job = job;
  }

  async remove(copies: readonly Copy[]): Promise<void> {
    await this.put([], copies);
  }

  /** Writes images, and leaves none of the `stale` copies. */
  async put(images: readonly Image[], stale: readonly Copy[] = []): Promise<Refused[]> {
    const sourceOf = ({ home }: Copy): string => this.#job.newNode(home).source;
    const [arriving, leaving] = [groupBy(images, sourceOf), groupBy(stale, sourceOf)];
    const refused = await settle(
      Array.from(new Set([...arriving.keys(), ...leaving.keys()]), (source) => {
        const connection = this.#connections.get(source);
        invariant(connection, 'rows are copied only to new tables');
        const writer = new CopyWriter(this.#job, connection, () => this.#showProgress());
        return writer.put(arriving.get(source) ?? [], leaving.get(source) ?? []);
      }),
    );
    return refused.flat();
  }

  /** A slow batch may have nothing for one of the sources, which must not take that for a stall. */
  #showProgress(): void {
    if (performance.now() - this.#pingedAtMs < pingMs) return;
    this.#pingedAtMs = performance.now();
    for (const connection of this.#connections.values()) connection.ping();
  }
}
