import { quoteName } from '../../mysql/quote.js';
import { charsetOf, type ColumnSchema, type TableSchema } from '../../mysql/schema.js';

/** A row's primary key and shard key as SQL literals, joined by commas, which no literal contains. */
export type Identity = string;

/** Rows with more bytes than this travel one at a time as binary parameters, since hexadecimal doubles them. */
const inlineBytes = 16_384;
const identitiesPerStatement = 200;
const integer = /^(tiny|small|medium|big)?int$/;
const unbounded = /blob|text|json|geom|point|linestring|polygon|vector/;

/** Has the server write a table's rows as exact SQL literals, so that no value is ever converted here. */
export class RowFormat {
  /** The primary key, then the shard key unless it is a part of that. */
  readonly identityColumns: readonly ColumnSchema[];
  readonly keyAt: number;
  readonly identity: string;
  readonly order: string;
  /** The columns that can be inserted. */
  readonly columns: string;
  /** Their literals, or NULL for a large row. */
  readonly literals: string;
  /** Select items for a large row, and the VALUES that take them back as parameters. */
  readonly large: { readonly items: string; values(row: readonly unknown[]): [sql: string, bytes: Buffer[]] };
  /** A hash of every column. */
  readonly digest: string;
  readonly #primaryKey: readonly string[];

  constructor({ columns, primaryKey }: TableSchema, shardKey: ColumnSchema) {
    const stored = columns.filter(({ generated }) => !generated);
    const joined = (parts: string[]): string => `CONCAT_WS(',', ${parts.join(', ')})`;
    this.identityColumns = [...new Set([...primaryKey, shardKey])];
    this.keyAt = this.identityColumns.indexOf(shardKey);
    this.identity = joined(this.identityColumns.map((column) => literalOf(column)));
    this.#primaryKey = primaryKey.map(nameOf);
    this.order = this.#primaryKey.join(', ');
    this.columns = stored.map(nameOf).join(', ');

    const size = ['0', ...stored.filter(holdsBytes).map((column) => `IFNULL(LENGTH(${nameOf(column)}), 0)`)];
    this.literals = `IF(${size.join(' + ')} > ${inlineBytes}, NULL, ${joined(stored.map((each) => literalOf(each)))})`;
    this.large = {
      items: stored.map((each) => (holdsBytes(each) ? `CAST(${nameOf(each)} AS BINARY)` : literalOf(each))).join(', '),
      values: (row) => [
        stored.map((column, at) => (holdsBytes(column) ? parameterOf(column) : row[at])).join(', '),
        row.filter((_, at) => holdsBytes(stored[at]!)) as Buffer[],
      ],
    };
    const hashed = (column: ColumnSchema): string[] => {
      const hash = `IFNULL(SHA2(${nameOf(column)}, 256), 'NULL')`;
      // A member is copied by its number, which must also mean the same text there.
      if (/^(enum|set)$/.test(column.dataType)) return [literalOf(column), hash];
      return [unbounded.test(column.dataType) ? hash : literalOf(column)];
    };
    this.digest = `SHA2(${joined(columns.flatMap(hashed))}, 224)`;
  }

  /** Conditions that together find these rows, each short enough for one statement. */
  matching(identities: readonly Identity[], names = this.identityColumns.map(nameOf)): string[] {
    const integers = this.identityColumns.every(({ dataType }) => integer.test(dataType));
    const conditions: string[] = [];
    for (let at = 0; at < identities.length; at += identitiesPerStatement) {
      const rows = identities.slice(at, at + identitiesPerStatement).map((identity) => identity.split(','));
      // IN costs half as much, but finds no NULL, has its own rules for other types, and with one row may use no index.
      conditions.push(
        integers && rows.length > 1 && !rows.some((row) => row.includes('NULL'))
          ? `(${names.join(',')}) IN ((${rows.join('),(')}))`
          : rows.map((row) => names.map((name, part) => `${name}<=>${row[part]}`).join(' AND ')).join(' OR '),
      );
    }
    return conditions;
  }

  /** The rows after one and up to another, in the primary key's order. MariaDB uses no index for `(a, b) > (1, 2)`. */
  between(after: Identity | undefined, last?: Identity): string {
    const bound = (identity: Identity, strict: string, final: string): string => {
      const values = identity.split(',');
      return this.#primaryKey.reduceRight(
        (rest, name, at) =>
          rest
            ? `(${name} ${strict} ${values[at]} OR ${name} = ${values[at]} AND ${rest})`
            : `${name} ${final} ${values[at]}`,
        '',
      );
    };
    return [after && bound(after, '>', '>'), last && bound(last, '<', '<=')].filter(Boolean).join(' AND ') || 'TRUE';
  }
}

/** SQL that gives a column's value as a literal. `value` stands in for a column of another name. */
export function literalOf(column: ColumnSchema, value = nameOf(column)): string {
  const { dataType } = column;
  const charset = charsetOf(column);
  let text = `CONCAT('''', ${value}, '''')`;
  if (integer.test(dataType) || /^(decimal|year)$/.test(dataType)) text = value;
  else if (/^(bit|enum|set)$/.test(dataType)) text = `CAST(${value} AS UNSIGNED)`;
  // A FLOAT prints six digits, and as a DOUBLE all of them.
  else if (/^(float|double)$/.test(dataType)) text = `CONCAT('''', ${value} * 1e0, '''')`;
  else if (holdsBytes(column)) text = `CONCAT('${charset ? `_${charset} ` : ''}X''', HEX(${value}), '''')`;
  return column.nullable ? `IFNULL(CONCAT(${text}), 'NULL')` : `CONCAT(${text})`;
}

function parameterOf(column: ColumnSchema): string {
  const charset = charsetOf(column);
  return charset ? `CONVERT(CAST(? AS BINARY) USING ${charset})` : 'CAST(? AS BINARY)';
}

function holdsBytes({ dataType }: ColumnSchema): boolean {
  return unbounded.test(dataType) || /char|binary/.test(dataType);
}

function nameOf({ name }: ColumnSchema): string {
  return quoteName(name);
}
