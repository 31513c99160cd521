import { SegmintError } from '../../errors.js';
import type { Value } from '../../mysql/quote.js';

/** mysql2's options for values as the server prints them, with nothing rounded or moved to another zone. */
export const exactValues = { supportBigNumbers: true, bigNumberStrings: true, dateStrings: true, jsonStrings: true };

/** A JSON value as one SQL value. An object or array becomes its JSON text, never a list or assignments. */
export function toParam(value: unknown): Value {
  if (typeof value === 'object' && value !== null)
    return JSON.stringify(value, (_, inner: unknown) => unrounded(inner));
  return unrounded(value ?? null) as Value;
}

function unrounded(value: unknown): unknown {
  if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  throw new SegmintError(
    'SEGMINT_INVALID_ARGUMENT',
    `A JSON number past 2^53 may have been rounded (${value}). Send it as a string`,
  );
}

/** Rows that came as arrays, as objects with bytes in base64. */
export function toJsonRows(rows: readonly unknown[][], fields: readonly { name: string }[]): object[] {
  const keys = distinctKeys(fields.map(({ name }) => name));
  const entry = (value: unknown, at: number): unknown[] => [
    keys[at],
    Buffer.isBuffer(value) ? value.toString('base64') : value,
  ];
  return rows.map((row) => Object.fromEntries(row.map(entry)));
}

/** Of columns that share a name, the last keeps it, as in mysql2. The others get the lowest free suffix, from `_1`. */
function distinctKeys(names: readonly string[]): string[] {
  const taken = new Set(names);
  return names.map((name, at) => {
    if (names.lastIndexOf(name) === at) return name;
    let number = 1;
    while (taken.has(`${name}_${number}`)) number++;
    taken.add(`${name}_${number}`);
    return `${name}_${number}`;
  });
}
