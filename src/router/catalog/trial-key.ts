import { replacingColumns } from '../../mysql/expressions.js';
import { quoteName, sameName } from '../../mysql/quote.js';
import { charsetOf, columnOf, type ColumnSchema, typeOf } from '../../mysql/schema.js';
import { isNumeric } from '../../mysql/values/storing.js';
import { holdsEveryValue } from '../../mysql/widening.js';
import { volatileFunctions } from '../sql/functions.js';
import { definitionOf, holdsSame, type KeyDefinition, type KeyPart, partOf, wantedKeys } from './key-definition.js';
import type { DefinedTable } from './table.js';

const volatileCall = new RegExp(`\\b(${[...volatileFunctions].join('|')})\\(`, 'i');

/**
 * A unique key that an ALTER would leave, as one over the rows before it that has the same duplicates. Undefined if it can
 * have none. It is `unforeseeable` if only the shards can compute its values.
 */
export function trialKey(
  key: KeyDefinition,
  before: DefinedTable,
  after: DefinedTable,
  renamedColumns: readonly (readonly [string, string])[],
): KeyDefinition | 'unforeseeable' | undefined {
  if (holdsSame(key, definitionOf(before, key.name, true, key.parts))) return key;
  const oldOf = ({ name }: ColumnSchema): ColumnSchema | undefined =>
    columnOf(before.schema, renamedColumns.find(([, newName]) => sameName(newName, name))?.[0] ?? name);
  const unchanged = (column: ColumnSchema): ColumnSchema | undefined => {
    const old = oldOf(column);
    if (!old || column.generated) return undefined;
    const isSame =
      typeOf(old) === typeOf(column) || (old.collation === column.collation && holdsEveryValue(old, column));
    return isSame ? old : undefined;
  };
  let isForeseeable = true;
  const overOldRow = (sql: string): string =>
    replacingColumns(sql, (name) => {
      const column = columnOf(after.schema, name);
      const kept = column && unchanged(column);
      if (!column || kept) return quoteName(kept?.name ?? name);
      const old = oldOf(column);
      const value = old && !column.generated ? quoteName(old.name) : overOldRow(column.expression ?? fillingOf(column));
      const cast = value === 'NULL' ? value : castTo(column, value);
      isForeseeable &&= cast !== undefined;
      return cast ?? 'NULL';
    });

  const parts: KeyPart[] = [];
  for (const part of key.parts) {
    const { dataType, columnType, collation } = part;
    const column = columnOf(after.schema, part.column);
    const kept = column && unchanged(column);
    if (column && !column.generated && !oldOf(column)) {
      const filling = fillingOf(column);
      if (filling === 'NULL' || column.autoIncrement || volatileCall.test(filling)) return undefined;
      // A value that all rows share tells none apart.
      if (filling.startsWith("'") || !filling.includes('`')) continue;
    }
    parts.push(
      kept ? partOf(kept, part.prefix) : { dataType, columnType, collation, sql: `(${overOldRow(part.sql)})` },
    );
  }
  if (!isForeseeable) return 'unforeseeable';
  const constant = { dataType: 'int', columnType: 'int', collation: null, sql: '(0)' };
  const trial = definitionOf(before, key.name, true, parts.length > 0 ? parts : [constant]);
  return wantedKeys(before).some((each) => holdsSame(each, trial)) ? undefined : trial;
}

/** What a new column holds in the rows that are there. */
function fillingOf(column: ColumnSchema): string {
  return column.default ?? (column.nullable ? 'NULL' : isNumeric(column) ? '0' : "''");
}

/** Undefined for a type that no CAST gives. */
function castTo(column: ColumnSchema, sql: string): string | undefined {
  const { dataType, columnType, collation } = column;
  if (collation && /char|text/.test(dataType))
    return `(CONVERT(${sql} USING ${charsetOf(column)}) COLLATE ${collation})`;
  if (dataType.endsWith('int')) return `CAST(${sql} AS DECIMAL(65))`;
  if (dataType === 'varbinary') return `CAST(${sql} AS BINARY)`;
  const size = /\(.*\)/.exec(columnType)?.[0] ?? '';
  return /^(decimal|date|datetime|time|binary)$/.test(dataType) ? `CAST(${sql} AS ${dataType}${size})` : undefined;
}
