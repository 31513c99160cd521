import { getHeapStatistics } from 'node:v8';
import { SegmintError } from '../../../errors.js';
import type { RowOptions } from '../../backend/link.js';
import type { Limits } from '../execution.js';

/** What a value costs once the caller's driver has made it part of a row object, however short it is. */
export const leastValueBytes = 32;

/** Rows may take twice what they are counted as, and the program needs room too. */
const heapShareBytes = Math.floor(getHeapStatistics().heap_size_limit / 4);

/** A read that could go on as a stream. */
export class TooMuchToHold extends SegmintError {
  constructor(amount: string, option: keyof Limits) {
    const cure = `narrow the statement, use stream(), or raise ${option}`;
    super('SEGMINT_UNSUPPORTED_SQL', `Not supported: gathering more than ${amount} from the shards; ${cure}`);
  }
}

/**
 * Counts the bytes of rows as they arrive. Past its limit it drops them, so memory stays bounded while the
 * connection, and any transaction on it, stays usable. The rows are of no use once it is `exceeded`.
 */
export class ByteBudget {
  /** Gives rows as `asBytes` does. */
  readonly options: RowOptions;
  #leftBytes: number;

  constructor(limitBytes: number, onGathered: Limits['onGathered'], valueBytes = 0) {
    this.#leftBytes = limitBytes;
    const keeps = (bytes: number, values: number): boolean => {
      this.#leftBytes -= Math.max(bytes, values * valueBytes);
      if (!this.exceeded) onGathered?.(bytes, values);
      return !this.exceeded;
    };
    this.options = { format: 'bytes', keeps };
  }

  get exceeded(): boolean {
    return this.#leftBytes < 0;
  }
}

export function limitsOf(options: {
  [Name in 'maxGatheredRows' | 'maxGatheredBytes' | 'maxHeldBytes' | 'maxCopiedBytes']?: number | undefined;
}): Limits {
  const { maxGatheredRows = Infinity, maxGatheredBytes = Infinity } = options;
  return {
    maxGatheredRows,
    maxGatheredBytes,
    maxHeldBytes: options.maxHeldBytes ?? options.maxGatheredBytes ?? heapShareBytes,
    maxCopiedBytes: options.maxCopiedBytes,
  };
}

export const unguarded = { maxGatheredRows: Infinity, maxGatheredBytes: Infinity };

/** Holds the rows that pass through a statement to the limits that the user has set, if any. */
export class Guard {
  readonly #limits: Limits;
  #rows = 0;
  #bytes = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  count(rows: readonly Buffer[]): void {
    const { maxGatheredRows, maxGatheredBytes } = this.#limits;
    for (const row of rows) this.#bytes += row.length;
    if (this.#bytes > maxGatheredBytes) refuseBytes(maxGatheredBytes);
    if ((this.#rows += rows.length) > maxGatheredRows) refuseRows(maxGatheredRows);
  }
}

/** A row's packet and its object. */
const rowBytes = 256;
/** A shorter result is never refused for what others hold. */
const smallResultBytes = 2 ** 20;
let allHeldBytes = 0;

/** Keeps the results that callers have asked to have in memory within a share of the heap, between them. */
export class HeldResult {
  readonly #limitBytes: number;
  readonly #stop: (error: Error) => void;
  #bytes = 0;

  /** `stop` spares the sources the sending of rows that would only be dropped. */
  constructor({ maxHeldBytes }: Limits, stop: (error: Error) => void) {
    this.#limitBytes = Math.max(heapShareBytes, maxHeldBytes);
    this.#stop = stop;
  }

  readonly onGathered = (bytes: number, values: number): void => {
    const more = rowBytes + bytes + values * leastValueBytes;
    this.#bytes += more;
    if ((allHeldBytes += more) <= this.#limitBytes || this.#bytes < smallResultBytes) return;
    const error = new TooMuchToHold(`${this.#limitBytes} bytes`, 'maxGatheredBytes');
    this.release();
    this.#stop(error);
    throw error;
  };

  release(): void {
    allHeldBytes -= this.#bytes;
    this.#bytes = 0;
  }
}

/** Options for a caller's rows that are all held at once. */
export function heldRows({ onGathered }: Limits, format: RowOptions['format']): RowOptions {
  return { format, keeps: onGathered && ((bytes, values) => (onGathered(bytes, values), true)) };
}

export function refuseBytes(limitBytes: number): never {
  throw new TooMuchToHold(`${limitBytes} bytes`, 'maxGatheredBytes');
}

export function refuseRows(limit: number): never {
  throw new TooMuchToHold(`${limit} rows`, 'maxGatheredRows');
}
