import { sleep } from '../../waiting.js';

const defaultRowsPerSecond = 20_000;
const reportEveryMs = 1000;

export interface PaceOptions {
  /** The most rows to read in a second, or 0 for no limit. Default 20,000. */
  rate?: number | undefined;
}

/** Holds a pass over a table to a rate, and says how it is going. */
export class Pace {
  /** At most a tenth of a second's rows, so that the load is even. */
  readonly batchRows: number;
  readonly #rate: number;
  readonly #startedAtMs = performance.now();
  #dueAtMs = this.#startedAtMs;
  #reportedAtMs = this.#startedAtMs;
  #rows = 0;

  constructor({ rate = defaultRowsPerSecond }: PaceOptions) {
    this.#rate = rate || Infinity;
    this.batchRows = Math.min(Math.ceil(this.#rate / 10), 4000);
  }

  get rowsPerSecond(): number {
    return Math.round((this.#rows * 1000) / (performance.now() - this.#startedAtMs));
  }

  /** Waits as long as these rows were worth. Time lost to a stall is not made up for. */
  async passed(rows: number): Promise<void> {
    this.#rows += rows;
    this.#dueAtMs = Math.max(this.#dueAtMs + (rows * 1000) / this.#rate, performance.now());
    if (this.#dueAtMs > performance.now()) await sleep(this.#dueAtMs - performance.now());
  }

  /** Says a line, if none was said in the last second. */
  report(say: (line: string) => void, verb: string, done: number, total: number): void {
    if (performance.now() - this.#reportedAtMs < reportEveryMs) return;
    this.#reportedAtMs = performance.now();
    const rate = this.rowsPerSecond;
    const left = secondsLeft(done, total, rate) ?? 0;
    say(`${verb} ${done} of ${Math.max(done, total)} rows, ${rate} rows/s, ${left} s left`);
  }
}

export function secondsLeft(done: number, total: number, rowsPerSecond: number): number | undefined {
  return rowsPerSecond > 0 ? Math.ceil(Math.max(total - done, 0) / rowsPerSecond) : undefined;
}
