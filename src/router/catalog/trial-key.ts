import { quoteName, sameName } from '../../mysql/quote.js';
import { charsetOf, columnOf, typeOf } from '../../mysql/schema.js';
import { plainType } from '../../mysql/values/index.js';
import { holdsEveryValue } from '../../mysql/widening.js';
import { definitionOf, holdsSame, type KeyDefinition, type KeyPart, partOf, wantedKeys } from './key-definition.js';
import type { DefinedTable } from './table.js';

/**
 * A unique key that an ALTER would leave, as one over the rows before it that has the same duplicates. Undefined if it
 * can have none, or if that can't be told before the shards have computed the new columns.
 */
export function trialKey(
  key: KeyDefinition,
  before: DefinedTable,
  after: DefinedTable,
  renamedColumns: readonly (readonly [string, string])[],
): KeyDefinition | undefined {
  if (holdsSame(key, definitionOf(before, key.name, true, key.parts))) return key;
  const parts: KeyPart[] = [];
  for (const part of key.parts) {
    const column = columnOf(after.schema, part.column);
    if (!column || column.generated) return undefined;
    const oldName = renamedColumns.find(([, name]) => sameName(name, column.name))?.[0] ?? column.name;
    const old = columnOf(before.schema, oldName);
    if (!old) {
      // A new column is NULL in every row, or has one value in all of them, or is computed.
      const isConstant =
        column.default === null ? !column.nullable && !column.autoIncrement : !column.default.endsWith(')');
      if (!isConstant) return undefined;
    } else if (typeOf(old) === typeOf(column) || (old.collation === column.collation && holdsEveryValue(old, column))) {
      parts.push(partOf(old, part.prefix));
    } else parts.push(converted(part, old.name, column.collation && charsetOf(column)));
  }
  const trial = definitionOf(before, key.name, true, parts.length > 0 ? parts : [{ ...plainType('int'), sql: '(0)' }]);
  return wantedKeys(before).some((each) => holdsSame(each, trial)) ? undefined : trial;
}

function converted(
  { dataType, columnType, collation, prefix }: KeyPart,
  name: string,
  charset: string | null | undefined,
): KeyPart {
  const size = /\(.*\)/.exec(columnType)?.[0] ?? '';
  const casts: Record<string, string> = {
    decimal: `DECIMAL${size}`,
    date: 'DATE',
    datetime: `DATETIME${size}`,
    time: `TIME${size}`,
    varbinary: 'BINARY',
  };
  const cast = /int$/.test(dataType) ? 'DECIMAL(65)' : casts[dataType];
  const column = quoteName(name);
  const text = charset && /char/.test(dataType) && `CONVERT(${column} USING ${charset}) COLLATE ${collation}`;
  const sql = text || (cast ? `CAST(${column} AS ${cast})` : 'NULL');
  return { dataType, columnType, collation, sql: prefix ? `LEFT(${sql}, ${prefix})` : `(${sql})` };
}
