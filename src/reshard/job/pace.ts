import type { Database } from '../../mysql/database.js';
import { sleep } from '../../waiting.js';
import type { Runner } from './runner.js';
import { Strain, type StrainOptions } from './strain.js';

export const defaultRowsPerSecond = 20_000;
const reportEveryMs = 1000;
const lookEveryMs = 500;
/** A pass crawls under strain and never stops, since a replica may stay behind for reasons of its own. */
const longestRestMs = 3000;
const restStepMs = 100;

export interface PaceOptions extends StrainOptions {
  /** The most rows to read in a second, or 0 for no limit. Default 20,000. */
  rate?: number | undefined;
}

/** Holds a pass over a table to a rate, slows it while its sources are under strain, and says how it is going. */
export class Pace {
  /** At most a tenth of a second's rows, so that the load is even. */
  readonly batchRows: number;
  readonly #rate: number;
  readonly #say: (line: string) => void;
  readonly #strain: Strain;
  readonly #startedAtMs = performance.now();
  #dueAtMs = this.#startedAtMs;
  #reportedAtMs = this.#startedAtMs;
  #lookAtMs = this.#startedAtMs;
  #slowedBy: string | undefined;
  #rows = 0;

  constructor(runner: Runner, sources: readonly Database[], options: PaceOptions, largestBatch = 4000) {
    this.#rate = (options.rate ?? defaultRowsPerSecond) || Infinity;
    this.batchRows = Math.min(Math.ceil(this.#rate / 10), largestBatch);
    this.#say = runner.say;
    this.#strain = new Strain(sources, runner.io.file.sources, options, (line) => runner.sayOnce(line));
    this.#lookIfDue();
  }

  get rowsPerSecond(): number {
    return Math.round((this.#rows * 1000) / (performance.now() - this.#startedAtMs));
  }

  /** Waits as long as these rows were worth, and longer under strain. Time lost to a stall is not made up for. */
  async passed(rows: number): Promise<void> {
    this.#rows += rows;
    this.#dueAtMs = Math.max(this.#dueAtMs + (rows * 1000) / this.#rate, performance.now());
    if (this.#dueAtMs > performance.now()) await sleep(this.#dueAtMs - performance.now());
    this.#lookIfDue();
    // A few rows add no strain, so a schema's many small shards don't each cost a whole rest.
    const restUntilMs = performance.now() + longestRestMs * Math.min(rows / this.batchRows, 1);
    while (this.#slowedBy && performance.now() + restStepMs <= restUntilMs) {
      await sleep(restStepMs);
      this.#lookIfDue();
    }
  }

  /** Says a line, if none was said in the last second. */
  report(verb: string, done: number, total: number): void {
    if (performance.now() - this.#reportedAtMs < reportEveryMs) return;
    this.#reportedAtMs = performance.now();
    const rate = this.rowsPerSecond;
    const left = secondsLeft(done, total, rate) ?? 0;
    const slowed = this.#slowedBy ? `. Slowed: ${this.#slowedBy}` : '';
    this.#say(`${verb} ${done} of ${Math.max(done, total)} rows, ${rate} rows/s, ${left} s left${slowed}`);
  }

  /** Nothing waits for the answer, since a replica may be far away or gone. */
  #lookIfDue(): void {
    if (performance.now() < this.#lookAtMs) return;
    this.#lookAtMs = Infinity;
    void this.#strain.look().then((reason) => {
      this.#slowedBy = reason;
      this.#lookAtMs = performance.now() + lookEveryMs;
    });
  }
}

export function secondsLeft(done: number, total: number, rowsPerSecond: number): number | undefined {
  return rowsPerSecond > 0 ? Math.ceil(Math.max(total - done, 0) / rowsPerSecond) : undefined;
}
