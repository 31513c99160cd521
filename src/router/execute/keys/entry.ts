import { createHash } from 'node:crypto';
import { bundles } from '../../../bundles.js';
import { groupBy } from '../../../group-by.js';
import { codecOf } from '../../../mysql/values/index.js';
import { zip } from '../../../zip.js';
import type { GlobalKey, PartKeys } from '../../catalog/global-key.js';
import type { KeyPart } from '../../catalog/key-definition.js';
import { keyInBytes, type KeyType } from '../../catalog/key-type.js';
import type { Key } from '../../catalog/placement.js';
import { type Node, nodeAt } from '../../catalog/table.js';

/** The parts of a key, each as its codec reads it. A value with a NULL in it equals no other, and has no entry. */
export type KeyValue = readonly Buffer[];

/** Says that a row has a value. */
export interface Entry {
  readonly value: KeyValue;
  /** The row's shard key, in the one form that its spellings share. */
  readonly owner: Buffer;
  /** For a lookup, whose values may repeat: a digest of the row's primary key. */
  readonly row?: Buffer | undefined;
}

const rowsPerCondition = 500;
const zero = '0'.charCodeAt(0);

export function ownerOf(key: Key): Buffer {
  return Buffer.isBuffer(key) ? key : Buffer.from(String(key));
}

/** The same from a shard key as its codec reads it. An integer has that form already, unless ZEROFILL pads it. */
export function ownerFrom(type: KeyType, bytes: Buffer): Buffer | undefined {
  if (type.family === 'integer' && bytes[0] !== zero) return bytes;
  const key = keyInBytes(type, bytes);
  return key === undefined ? undefined : ownerOf(key);
}

export function rowDigest(identity: readonly Buffer[]): Buffer {
  return createHash('sha256').update(nameOf(identity)).digest().subarray(0, 16);
}

export function nameOf(fields: readonly (Buffer | null | undefined)[]): string {
  return fields.map((bytes) => bytes?.toString('hex') ?? '-').join();
}

export function entryName({ value, owner, row }: Entry): string {
  return nameOf([...value, owner, row]);
}

export function isWhole(fields: readonly (Buffer | null | undefined)[]): fields is KeyValue {
  return fields.every(Boolean);
}

/** Conditions that between them find the rows whose parts have one of the values. */
export function holding(parts: readonly KeyPart[], values: readonly KeyValue[]): string[] {
  const tests = parts.map((part) => ({ codec: codecOf(part), sql: part.sql }));
  const [only] = tests.length === 1 ? tests : [];
  const test = (value: KeyValue): string =>
    value.map((bytes, at) => tests[at]?.codec.compare(tests[at].sql, '=', bytes)).join(' AND ');
  return bundles(values, () => 1, rowsPerCondition).map((some) =>
    only ? only.codec.oneOf(only.sql, some.flat()) : `((${some.map(test).join(') OR (')}))`,
  );
}

export function partKeysOf(key: GlobalKey, values: readonly KeyValue[]): PartKeys[] {
  const read = (bytes: Buffer, at: number): Key | undefined => keyInBytes(key.types[at], bytes);
  return values.map((value) => value.map(read));
}

/** Divides items by where the entries of their values belong. */
export async function byHiddenTable<Item>(
  key: GlobalKey,
  items: readonly Item[],
  values: readonly PartKeys[],
): Promise<Map<Node, Item[]>> {
  const places = await key.placesOf(values);
  let at = 0;
  return groupBy(items, () => nodeAt(key, places[at++] ?? 0));
}

/** The condition for what sorts after a value. */
export function beyond(parts: readonly KeyPart[], value: KeyValue | undefined): string {
  if (!value) return 'TRUE';
  const compared = zip(parts, value);
  const tests = compared.map((_, end) =>
    compared
      .slice(0, end + 1)
      .map(([part, bytes], at) => codecOf(part).compare(part.sql, at === end ? '>' : '=', bytes))
      .join(' AND '),
  );
  return `(${tests.join(' OR ')})`;
}
