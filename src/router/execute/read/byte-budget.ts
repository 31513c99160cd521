import type mysql from 'mysql2';
import { asBytes, type RowOptions } from '../../backend/link.js';
import { refuse } from '../../refuse.js';

/** What a value costs once it is part of a row object, however short it is. */
export const leastValueBytes = 32;

/**
 * Counts the bytes of values as they arrive. Past its limit it drops them, so memory stays bounded while the
 * connection, and any transaction on it, stays usable. The rows are of no use once it is `exceeded`.
 */
export class ByteBudget {
  /** Gives rows as `asBytes` does. */
  readonly options: RowOptions;
  #leftBytes: number;

  constructor(limitBytes: number, onGathered?: RowOptions['onGathered']) {
    this.#leftBytes = limitBytes;
    const typeCast: mysql.TypeCast = (field) => {
      const bytes = field.buffer();
      const kept = this.#take(bytes, bytes?.length ?? 0);
      onGathered?.(kept?.length ?? 0);
      return kept;
    };
    this.options = { ...asBytes, typeCast, onGathered };
  }

  get exceeded(): boolean {
    return this.#leftBytes < 0;
  }

  /** Gives the values that `cast` does. */
  counting(cast: Exclude<mysql.TypeCast, false>): mysql.TypeCast {
    return (field, next) => {
      const value = cast === true ? next() : cast(field, next);
      // What the caller's own function makes may be any object, even one with cycles.
      return this.#take(value, Math.max(leastValueBytes, cast === true ? deepLength(value) : ownLength(value)));
    };
  }

  /** For rows read with `typeCast: false`, which no function can imitate under `execute`. */
  countAfterwards(rows: readonly unknown[], width: number): void {
    for (const row of rows) this.#take(row, Math.max(width * leastValueBytes, deepLength(row)));
  }

  #take<T>(value: T, bytes: number): T | null {
    this.#leftBytes -= bytes;
    return this.exceeded ? null : value;
  }
}

export function refuseBytes(limitBytes: number): never {
  refuse(
    `gathering more than ${limitBytes} bytes from the shards; narrow the statement, use stream(), or raise maxGatheredBytes`,
  );
}

function ownLength(value: unknown): number {
  return typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 8;
}

/** The driver parses JSON and geometry. */
function deepLength(value: unknown): number {
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return ownLength(value);
  let length = 0;
  for (const key in value) length += key.length + deepLength(value[key as keyof typeof value]);
  return length;
}
