import { isDeepStrictEqual } from 'node:util';
import { columnsIn } from '../../mysql/expressions.js';
import { quoteName, sameName } from '../../mysql/quote.js';
import { identityOf } from '../../mysql/row-identity.js';
import { columnOf, type ColumnSchema, type IndexSchema, type TableSchema, typeOf } from '../../mysql/schema.js';
import type { ValueType } from '../../mysql/values/codec.js';
import { refuse } from '../refuse.js';
import { keyTypeOf } from './key-type.js';

/** One value of a key, with the type of a column that holds it and compares it alike. */
export interface KeyPart extends ValueType {
  /** Gives it from a row, whose columns are not qualified. */
  readonly sql: string;
  /** Set when it is a column, or the first `prefix` characters of one. */
  readonly column?: string;
  readonly prefix?: number;
}

/** What a hidden table holds, as plain data. */
export interface KeyDefinition {
  /** The index, for messages. A lookup has the name of its column. */
  readonly name: string;
  readonly unique: boolean;
  /** The column, when the key exists only because `lookups` lists it. */
  readonly lookup?: string | undefined;
  readonly parts: readonly KeyPart[];
  /** All that its entries depend on in the table's definition. They are of no use once this has changed. */
  readonly basis: readonly string[];
}

/** A key in a table's record. */
export interface KeyRecord extends KeyDefinition {
  /** Names its hidden tables, one on each of `sources`. */
  readonly id: string;
  readonly sources: readonly string[];
  /** `new`: some routers may not know it. `kept`: every write keeps it. `ready`: the older rows are in it too. */
  readonly state: 'new' | 'kept' | 'ready';
}

/** A split table, as far as its keys depend on it. */
export interface Keyed {
  readonly name: string;
  readonly schema: TableSchema;
  readonly shardKey?: string | undefined;
  readonly id?: { readonly column: string } | undefined;
  readonly acceptUnique: readonly string[];
  readonly lookups?: readonly string[] | undefined;
  readonly keyTables?: readonly KeyRecord[] | undefined;
  readonly isParent?: boolean | undefined;
  readonly link?: { readonly columns: readonly string[] } | undefined;
}

/** Whether rows that are equal in the index share a shard, so that each shard can enforce it by itself. */
export function isLocal({ shardKey, link }: Pick<Keyed, 'shardKey' | 'link'>, index: IndexSchema): boolean {
  return link ? link.columns.every((column) => covers(index, column)) : covers(index, shardKey);
}

export function covers(index: IndexSchema, column: string | undefined): boolean {
  return index.parts.some((part) => !part.prefix && sameName(part.column, column));
}

export function isAccepted({ acceptUnique }: Pick<Keyed, 'acceptUnique'>, { name }: { name: string }): boolean {
  return acceptUnique.some((accepted) => sameName(accepted, name));
}

/** The keys that a split table should have. Refuses those that it can't. */
export function wantedKeys(table: Keyed): KeyDefinition[] {
  const { name, schema, shardKey, id, lookups = [] } = table;
  // Its children find it by such a key.
  const isLookup = ({ parts }: IndexSchema): boolean =>
    table.isParent === true || (parts.length === 1 && lookups.some((column) => sameName(column, parts[0]?.column)));
  const keys = schema.indexes
    .filter((index) => index.unique && !isLocal(table, index) && !isAccepted(table, index))
    .filter((index) => !covers(index, id?.column) || isLookup(index))
    .map((index): KeyDefinition => {
      const parts = partsOf(schema, index);
      if (!parts) refuse(`the multi-valued unique key ${index.name} of ${name} across shards; list it in acceptUnique`);
      const lookup = covers(index, id?.column) ? id?.column : undefined;
      return { ...definitionOf(table, index.name, true, parts), lookup };
    });
  for (const listed of lookups) {
    const column = columnOf(schema, listed);
    // A migration may have yet to add the column.
    if (!column || sameName(listed, shardKey)) continue;
    if (keys.some(({ parts }) => parts.length === 1 && parts[0]?.column === column.name)) continue;
    if (!identityOf(schema).unique) refuse(`the lookup ${name}.${listed}, since the table has no primary key`);
    if (/json|geom|point|line|polygon|vector/.test(column.dataType))
      refuse(`the lookup ${name}.${listed} of type ${column.columnType}`);
    const isLong = /text|blob/.test(column.dataType) || Number(/^var\w+\((\d+)/.exec(column.columnType)?.[1]) > 255;
    const parts = [partOf(column, isLong ? 255 : undefined)];
    keys.push({ ...definitionOf(table, column.name, false, parts), lookup: column.name });
  }
  return keys.filter((key, at) => keys.findIndex((other) => holdsSame(key, other)) === at);
}

export function holdsSame(a: KeyDefinition, b: KeyDefinition): boolean {
  return a.unique === b.unique && isDeepStrictEqual([a.parts, a.basis], [b.parts, b.basis]);
}

export function definitionOf(table: Keyed, name: string, unique: boolean, parts: readonly KeyPart[]): KeyDefinition {
  const { schema, shardKey } = table;
  const owner = columnOf(schema, shardKey);
  const identity = unique ? [] : identityOf(schema).columns;
  const basis = [...columnsBehind(schema, parts), ...identity].map((column) =>
    [column.name, typeOf(column), column.expression].join(' '),
  );
  return { name, unique, parts, basis: [`${owner?.name} ${owner && keyTypeOf(owner)?.family}`, ...basis] };
}

/** Undefined for an index with several values in a row. */
export function partsOf(schema: TableSchema, index: IndexSchema): KeyPart[] | undefined {
  const parts = index.parts.flatMap(({ column: name, length, expression }): KeyPart | [] => {
    const column = columnOf(schema, name);
    if (column) return partOf(column, length);
    return expression?.type ? { ...expression.type, sql: `(${expression.sql})` } : [];
  });
  return parts.length === index.parts.length ? parts : undefined;
}

export function partOf({ name, dataType, columnType, collation }: ColumnSchema, prefix?: number): KeyPart {
  if (!prefix) return { dataType, columnType, collation, sql: quoteName(name), column: name };
  const cut = collation ? 'varchar' : 'varbinary';
  const sql = `LEFT(${quoteName(name)}, ${prefix})`;
  return { dataType: cut, columnType: `${cut}(${prefix})`, collation, sql, column: name, prefix };
}

/** The columns that some parts read, and those that these are generated from. */
export function columnsBehind(schema: TableSchema, parts: readonly { sql: string }[]): ColumnSchema[] {
  const named = (sql = ''): ColumnSchema[] => columnsIn(sql).flatMap((name) => columnOf(schema, name) ?? []);
  const found = new Set(parts.flatMap(({ sql }) => named(sql)));
  for (const { expression } of found) for (const column of named(expression)) found.add(column);
  return [...found];
}
