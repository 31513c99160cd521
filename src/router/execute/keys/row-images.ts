import { invariant } from '../../../errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { identityOf } from '../../../mysql/row-identity.js';
import { codecOf } from '../../../mysql/values/index.js';
import type { GlobalKey } from '../../catalog/global-key.js';
import { type KeyPart, partOf } from '../../catalog/key-definition.js';
import type { Key } from '../../catalog/placement.js';
import { type DefinedTable, nodeAt } from '../../catalog/table.js';
import type { Execution } from '../execution.js';
import { readStoredKey, storedKeySql } from '../write/stored-keys.js';
import { withinLimits } from '../write/within-limits.js';
import { type Entry, isWhole, nameOf, ownerOf, rowDigest } from './entry.js';

/** What the keys need to know of a stored row. */
export interface RowImage {
  /** Where it was read. */
  readonly shard: number;
  /** Tells it from the table's other rows, as far as anything does. */
  readonly name: string;
  readonly shardKey: Key | undefined;
  readonly entries: ReadonlyMap<GlobalKey, Entry>;
  /** One of the parts that were asked for, of its primary key or of a global key, as its codec reads it. */
  field(part: KeyPart): Buffer | null;
}

export interface ImageQuery {
  /** Follows WHERE. Its columns are not qualified, or are so by the physical table. */
  readonly where: string;
  readonly lock: 'FOR UPDATE' | 'LOCK IN SHARE MODE' | undefined;
  readonly more?: readonly KeyPart[];
  /** Asks for the first rows in the order of `more`. */
  readonly limit?: number;
}

/** The columns that name a row. None for a table without a key. */
export function identityParts({ schema }: DefinedTable): KeyPart[] {
  const { unique, columns } = identityOf(schema);
  return unique ? columns.map((column) => partOf(column)) : [];
}

/** Adds to a condition that the rows have not left the shard in a reshard. */
export function amongOwn(table: DefinedTable, shard: number, condition: string): string {
  const { table: name, ownRows } = nodeAt(table, shard);
  return ownRows ? `${condition} AND ${ownRows(quoteName(name))}` : condition;
}

/** Without a lock, it reads what is committed. */
export async function readImages(
  { shards, limits }: Pick<Execution, 'shards' | 'limits'>,
  table: DefinedTable,
  shard: number,
  { where, lock, more = [], limit }: ImageQuery,
): Promise<RowImage[]> {
  const node = nodeAt(table, shard);
  const keys = table.globalKeys ?? [];
  const identity = identityParts(table);
  const parts = new Map(
    [...identity, ...more, ...keys.flatMap((key) => key.parts)].map((part) => [itemOf(part), part]),
  );
  const places = new Map<KeyPart, number>();
  const placeOf = (part: KeyPart): number => {
    const at = places.get(part) ?? [...parts.keys()].indexOf(itemOf(part)) + 1;
    invariant(at > 0, 'a field has been read');
    places.set(part, at);
    return at;
  };
  const items = [table.key ? storedKeySql(table) : 'NULL', ...parts.keys()].join(', ');
  const order = limit ? `ORDER BY ${more.map(({ sql }) => sql).join(', ')}` : '';
  const rows = await withinLimits(limit ? { ...limits, maxGatheredRows: limit } : limits, async (options, maxRows) => {
    const sql = `SELECT ${items} FROM ${quoteName(node.table)} WHERE ${where} ${order} LIMIT ${limit ?? maxRows} ${lock ?? ''}`;
    const command = { source: node.source, nodes: [node], sql };
    return (await shards[lock ? 'read' : 'readCommitted']<(Buffer | null)[][]>(command, options))[0];
  });
  return rows.map((row) => {
    const field = (part: KeyPart): Buffer | null => row[placeOf(part)] ?? null;
    const shardKey = row[0] ? readStoredKey(table, row[0]) : undefined;
    const owner = shardKey !== undefined && ownerOf(shardKey);
    const named = identity.map(field);
    const entries = new Map<GlobalKey, Entry>();
    for (const key of keys) {
      const value = key.parts.map(field);
      if (owner && isWhole(value) && isWhole(named))
        entries.set(key, { value, owner, row: key.unique ? undefined : rowDigest(named) });
    }
    return { shard, name: imageName(shard, identity.length > 0 ? named : row), shardKey, entries, field };
  });
}

export function imageName(shard: number, identity: readonly (Buffer | null)[]): string {
  return `${shard} ${nameOf(identity)}`;
}

function itemOf(part: KeyPart): string {
  return codecOf(part).select(part.sql);
}
