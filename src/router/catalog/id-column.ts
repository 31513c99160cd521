import type { Value } from '../../mysql/quote.js';
import { columnOf, type ColumnSchema, type IndexSchema, type TableSchema } from '../../mysql/schema.js';
import { covers, isAccepted, isLocal } from './key-definition.js';
import { type KeyType, keyTypeOf } from './key-type.js';
import { type IdRule, isSplit, type Table, type TableRule } from './table.js';

export interface IdColumn {
  readonly column: ColumnSchema;
  readonly type: KeyType;
}

/** The ID that the shard file names, or else a split table's AUTO_INCREMENT column. */
export function idRuleOf(rule: TableRule, schema: TableSchema | undefined): IdRule | undefined {
  if (rule.id && !rule.id.automatic) return rule.id;
  const column = schema?.columns.find((each) => each.autoIncrement && keyTypeOf(each));
  return column && isSplit(rule) ? { column: column.name, automatic: true } : undefined;
}

export function idColumnOf({ schema, id }: Table): IdColumn | undefined {
  const column = columnOf(schema, id?.column);
  const type = column && keyTypeOf(column);
  return type && { column, type };
}

/** An ID in the one form that its spellings share. Undefined when only MySQL can tell what the column would store. */
export function idOf({ type }: IdColumn, value: Value | undefined): string | undefined {
  if (value === undefined || value === null) return undefined;
  const id = type.read(type.family === 'integer' || Buffer.isBuffer(value) ? value : String(value));
  return id !== undefined && type.fits(id) ? String(id) : undefined;
}

/** The unique key that holds across shards only because no two rows have one ID, if there is one. */
export function keyOnIdAlone(table: Table): IndexSchema | undefined {
  const { kind, schema, id } = table;
  return (kind === 'split' ? schema?.indexes : undefined)?.find(
    (index) => index.unique && covers(index, id?.column) && !isLocal(table, index) && !isAccepted(table, index),
  );
}
