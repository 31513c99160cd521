import type { Value } from '../../mysql/quote.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import type { ValueType } from '../../mysql/values/codec.js';
import type { Key } from './placement.js';

export interface KeyType {
  /** Columns of one family compare as their keys do. */
  readonly family: string;
  /** The key that equals a value, or undefined when only MySQL can tell. */
  read(value: Value): Key | undefined;
  /** Whether the column stores the key unchanged, rather than clamp or cut it. */
  fits(key: Key): boolean;
}

const integerBits: Record<string, number> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 };

function sizesIn(columnType: string): number[] {
  return (/\(([\d,]+)\)/.exec(columnType)?.[1]?.split(',') ?? []).map(Number);
}

/** Undefined for a type that holds other things than integers. */
export function largestIntegerOf({
  dataType,
  columnType,
}: Pick<ColumnSchema, 'dataType' | 'columnType'>): bigint | undefined {
  const bits = integerBits[dataType];
  if (bits) return 2n ** BigInt(columnType.includes('unsigned') ? bits : bits - 1) - 1n;
  const [size = 0, scale = 0] = sizesIn(columnType);
  return dataType === 'decimal' && scale === 0 ? 10n ** BigInt(size) - 1n : undefined;
}

/** Undefined for a type that can't be a shard key. */
export function keyTypeOf({ dataType, columnType, collation }: ValueType): KeyType | undefined {
  const [size = 0] = sizesIn(columnType);
  const largest = largestIntegerOf({ dataType, columnType });
  if (largest !== undefined) {
    const end = largest + 1n;
    const min = columnType.includes('unsigned') ? 0n : dataType === 'decimal' ? -largest : -end;
    // Comparing a number with a bigint is slow, and a key that is a number is far from any bound that these round.
    const [low, high] = [Number(min), Number(end)];
    const fits = (key: Key): boolean =>
      typeof key === 'number' ? key >= low && key < high : (key as bigint) >= min && (key as bigint) < end;
    return { family: 'integer', read: readInteger, fits };
  }
  const matching = (
    family: string,
    pattern: RegExp,
    form: (match: RegExpExecArray) => string | undefined,
  ): KeyType => ({
    family,
    read: (value) => {
      const match = typeof value === 'string' ? pattern.exec(value) : null;
      return match ? form(match) : undefined;
    },
    fits: () => true,
  });
  switch (dataType) {
    case 'char':
    case 'varchar':
      return {
        family: `text ${collation}`,
        read: (value) => (typeof value === 'string' ? withoutPadding(asSent(value)) : undefined),
        fits: (key) => (key as string).length <= size || [...(key as string)].length <= size,
      };
    case 'binary':
    case 'varbinary':
      return {
        family: 'binary',
        // BINARY pads with zero bytes, so they take no part in placing.
        read: (value) =>
          typeof value === 'string' || Buffer.isBuffer(value) ? withoutZeros(Buffer.from(value)) : undefined,
        fits: (key) => (key as Buffer).length <= size,
      };
    case 'uuid':
      return matching('uuid', /^[\da-f]{8}(-?[\da-f]{4}){4}[\da-f]{8}$/i, ([text]) =>
        text.replaceAll('-', '').toLowerCase(),
      );
    case 'date':
    case 'datetime':
      // A time is placed by its day, so rounding it changes nothing, except in the day's last second.
      return matching(
        'date',
        /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d)(?:\.(\d*))?)?$/,
        ([, day = '', time = '00:00:00', fraction = '']) => {
          const real = new Date(`${day}T${time}Z`).toJSON()?.startsWith(day);
          return real && !(time === '23:59:59' && /^[5-9]/.test(fraction) && fraction.length > size) ? day : undefined;
        },
      );
    default:
      return undefined;
  }
}

export function readInteger(value: Value): number | bigint | undefined {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? value + 0 : undefined;
  if (typeof value === 'boolean') return Number(value);
  if (typeof value === 'bigint') return value;
  const digits = typeof value === 'string' ? /^ *([+-]?\d{1,65})(?:\.0*)? *$/.exec(value)?.[1] : undefined;
  return digits === undefined ? undefined : BigInt(digits);
}

/** Half of a surrogate pair reaches the server as U+FFFD. */
function asSent(text: string): string {
  return /[\ud800-\udfff]/.test(text) ? Buffer.from(text).toString() : text;
}

function withoutPadding(text: string): string {
  let end = text.length;
  while (text[end - 1] === ' ') end--;
  return text.slice(0, end);
}

function withoutZeros(bytes: Buffer): Buffer {
  return bytes.subarray(0, bytes.findLastIndex((byte) => byte !== 0) + 1);
}

/** The key in a value that a server has given as bytes, text being UTF-8. */
export function keyInBytes(type: KeyType | undefined, bytes: Buffer): Key | undefined {
  return type?.read(type.family === 'binary' ? bytes : bytes.toString());
}
