import { charsetOf, type ColumnSchema } from './schema.js';

const integerBits: Record<string, number> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 };
const longBytes: Record<string, number> = { tiny: 255, '': 65_535, medium: 2 ** 24 - 1, long: 2 ** 32 - 1 };
const maxCharacterBytes = 4;

/** Whether every value of one column is stored unchanged in the other. False when that is not certain. */
export function holdsEveryValue(from: ColumnSchema, to: ColumnSchema): boolean {
  return holdsCharacters(from, to) && (from.columnType === to.columnType || isWider(from, to));
}

function holdsCharacters(from: ColumnSchema, to: ColumnSchema): boolean {
  const [old = '', next] = [charsetOf(from), charsetOf(to)];
  if (old === (next ?? '')) return true;
  // A TEXT is limited in bytes, of which a latin1 character may take more afterwards.
  return next === 'utf8mb4' && (/^utf8(mb3)?$/.test(old) || (old === 'latin1' && from.dataType.endsWith('char')));
}

function isWider(from: ColumnSchema, to: ColumnSchema): boolean {
  const [[size = 0, scale = 0], [newSize = 0, newScale = 0]] = [sizesOf(from), sizesOf(to)];
  const [unsigned, newUnsigned] = [isUnsigned(from), isUnsigned(to)];
  const [bits, newBits] = [integerBits[from.dataType], integerBits[to.dataType]];
  if (bits && newBits) return unsigned === newUnsigned ? newBits >= bits : unsigned && newBits > bits;

  const change = `${from.dataType} ${to.dataType}`;
  if (change === 'decimal decimal')
    return newScale >= scale && newSize - newScale >= size - scale && (unsigned || !newUnsigned);
  if (
    /^(char (var)?char|varchar varchar|varbinary varbinary|date(time)? datetime|(bit|time|timestamp) \4)$/.test(change)
  )
    return newSize >= size;
  if (/^(enum enum|set set)$/.test(change)) return membersOf(from).every((each) => membersOf(to).includes(each));
  if (/^(\w*(char|text) \w*text|(varbinary|\w*blob) \w*blob)$/.test(change))
    return bytesOf(to) >= (bytesOf(from) || size * maxCharacterBytes);
  return false;
}

function sizesOf({ columnType }: ColumnSchema): number[] {
  return (/^\w+\(([\d,]+)\)/.exec(columnType)?.[1]?.split(',') ?? []).map(Number);
}

function isUnsigned({ columnType }: ColumnSchema): boolean {
  return columnType.includes('unsigned');
}

function membersOf({ columnType }: ColumnSchema): string[] {
  return columnType.match(/'(?:[^']|'')*'/g) ?? [];
}

function bytesOf({ dataType }: ColumnSchema): number {
  return longBytes[dataType.replace(/text|blob/, '')] ?? 0;
}
