import { RowFormat } from '../../mysql/row-format.js';
import { charsetOf, columnOf, type ColumnSchema, isInteger, type TableSchema, typeOf } from '../../mysql/schema.js';
import { codecOf } from '../../mysql/values/index.js';
import type { ShardKey } from '../catalog/shard-key.js';
import type { ReshardState } from '../catalog/table.js';

/** The name that the copier gives an old table. */
export const oldAlias = 'segmint_row';

/** How a job's rows are named, copied and compared on each side. The two differ only in an online ALTER. */
export interface Formats {
  readonly old: RowFormat;
  /** The same under `oldAlias`. */
  readonly aliased: RowFormat;
  readonly new: RowFormat;
  /** For an ALTER: the old columns that are copied, each with the one that it goes to. */
  readonly copied: readonly (readonly [old: ColumnSchema, made: ColumnSchema])[] | undefined;
}

interface Sides {
  readonly state: ReshardState;
  readonly schema: TableSchema;
  readonly oldKey: ShardKey | undefined;
  readonly key: ShardKey | undefined;
}

export function formatsOf({ state: { altered }, schema, oldKey, key }: Sides): Formats {
  const keys = [oldKey, key].flatMap((each) => columnOf(schema, each?.column.name) ?? []);
  if (!altered) {
    const format = new RowFormat(schema, keys);
    return { old: format, aliased: new RowFormat(schema, keys, [], `${oldAlias}.`), new: format, copied: undefined };
  }
  const successor = ({ name }: ColumnSchema): ColumnSchema[] => {
    const nameIsTaken = Object.values(altered.renamed ?? {}).includes(name);
    const found = columnOf(altered.schema, altered.renamed?.[name] ?? (nameIsTaken ? undefined : name));
    return found ? [found] : [];
  };
  const copied = schema.columns
    .flatMap((old) => successor(old).map((made) => [old, made] as const))
    .filter(([, made]) => !made.generated);
  const alike = copied.filter(([old, made]) => hashesAlike(old, made));
  // A generated column that becomes a plain one keeps its values.
  const columns = copied.map(([old]) => ({ ...old, generated: false }));
  return {
    copied,
    old: new RowFormat(
      { columns, primaryKey: schema.primaryKey },
      keys,
      alike.map(([old]) => old),
    ),
    aliased: new RowFormat({ columns, primaryKey: schema.primaryKey }, keys, [], `${oldAlias}.`),
    new: new RowFormat(
      { columns: copied.map(([, made]) => made), primaryKey: schema.primaryKey.flatMap(successor) },
      keys.flatMap(successor),
      alike.map(([, made]) => made),
    ),
  };
}

/** Whether a value that fits both columns is written and ordered alike in them. */
export function isSpelledAlike(a: ColumnSchema, b: ColumnSchema): boolean {
  const kindOf = (column: ColumnSchema): string => {
    if (isInteger(column)) return 'integer';
    return /^var(char|binary)$/.test(column.dataType) ? `${column.dataType} ${column.collation}` : typeOf(column);
  };
  return kindOf(a) === kindOf(b);
}

/** Short text is compared as it is, and long text by its hash. */
function hashesAlike(a: ColumnSchema, b: ColumnSchema): boolean {
  const [first, second] = [a, b].map((column) => codecOf(column).digest('value'));
  return (isSpelledAlike(a, b) || (a.columnType === b.columnType && charsetOf(a) === charsetOf(b))) && first === second;
}
