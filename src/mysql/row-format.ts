import { invariant } from '../errors.js';
import { zip } from '../zip.js';
import type { Flavor } from './flavor.js';
import { quoteName, sameName } from './quote.js';
import { type ColumnSchema, isInteger, type TableSchema } from './schema.js';
import { type Codec, codecOf, literalOf } from './values/index.js';

/**
 * A row's primary key and shard keys as SQL literals, joined by commas, which no literal contains. A backfill stores one
 * as its checkpoint.
 */
export type Identity = string;

interface Column {
  readonly name: string;
  readonly nullable: boolean;
  readonly codec: Codec;
}

/** Rows with more bytes than this travel one at a time as binary parameters, since hexadecimal doubles them. */
const inlineBytes = 16_384;
/** Columns that hold no more than this don't count towards that. */
const smallBytes = 100;
const identitiesPerStatement = 200;

/** The SQL by which one table's rows are named, copied and compared. For speed, the server writes most literals itself. */
export class RowFormat {
  /** The primary key, then the shard keys that are not a part of that. */
  readonly identityColumns: readonly ColumnSchema[];
  readonly primaryKey: readonly ColumnSchema[];
  readonly identity: string;
  /** For ORDER BY, in the order that `between` follows. */
  readonly order: string;
  /** Follows a table's name, so that the server doesn't weigh its other indexes for each row of `matching`. */
  readonly indexHint: string;
  /** The columns that can be inserted. */
  readonly columns: string;
  /** Follows an INSERT of those, which then takes the place of a row that has its key. */
  readonly overwriting: string;
  /** Select items for `valuesOf`. They are NULL for a large row. */
  readonly items: string;
  /** About the most bytes of a row that those give. */
  readonly itemBytes: number;
  /** Select items for `largeValuesOf`. */
  readonly largeItems: string;
  /** A hash of the columns that are compared. */
  readonly digest: string;
  readonly #prefix: string;
  readonly #primaryKey: readonly string[];
  readonly #stored: readonly Column[];
  /** The last of those, which are JSON, so that the server can't write their literals. */
  readonly #unrendered: readonly Column[];

  /** With a `prefix` such as `t.`, its SQL is for a SELECT of several tables. */
  constructor(
    { columns, primaryKey }: Pick<TableSchema, 'columns' | 'primaryKey'>,
    shardKeys: readonly ColumnSchema[],
    compared = columns,
    prefix = '',
  ) {
    this.#prefix = prefix;
    this.identityColumns = [...new Map([...primaryKey, ...shardKeys].map((each) => [each.name, each])).values()];
    this.primaryKey = primaryKey;
    this.identity = this.identityIn();
    this.#primaryKey = this.#subjects().slice(0, primaryKey.length);
    this.order = this.#primaryKey.join(', ');
    this.indexHint = primaryKey.some((column) => codecOf(column).subject) ? '' : 'FORCE INDEX (PRIMARY)';

    const stored = columns.filter(({ generated }) => !generated).map((each) => this.#columnOf(each));
    this.#unrendered = stored.filter(({ codec }) => !codec.render);
    this.#stored = [...stored.filter(({ codec }) => codec.render), ...this.#unrendered];
    this.columns = this.#stored.map(({ name }) => name).join(', ');
    this.overwriting = `ON DUPLICATE KEY UPDATE ${this.#stored.map(({ name }) => `${name} = VALUES(${name})`).join(', ')}`;

    const sizes = stored
      .filter(({ codec }) => codec.maxBytes > smallBytes)
      .map(({ name }) => `IFNULL(LENGTH(${name}), 0)`);
    const literals = stored.flatMap((each) => (each.codec.render ? orNull(each, each.codec.render(each.name)) : []));
    this.items = [joined(literals), ...this.#unrendered.map(selected)]
      .map((item) => `IF(${['0', ...sizes].join(' + ')} > ${inlineBytes}, NULL, ${item})`)
      .join(', ');
    this.itemBytes = Math.min(
      stored.reduce((sum, { codec }) => sum + codec.maxBytes, 0),
      inlineBytes,
    );
    this.largeItems = this.#stored.map(selected).join(', ');
    this.digest = `SHA2(${joined(compared.map((each) => this.#columnOf(each)).map((each) => orNull(each, each.codec.digest(each.name))))}, 224)`;
  }

  /** Where a column is in an identity, or -1. */
  positionOf(column: string | undefined): number {
    return this.identityColumns.findIndex(({ name }) => sameName(name, column));
  }

  /** SQL for a row's identity, in a table where its columns may have other `names`. */
  identityIn(names?: readonly string[]): string {
    return joined(
      this.identityColumns.map((schema, at) => {
        const { codec, name, nullable } = this.#columnOf(schema);
        invariant(codec.renderKey, 'a key has a literal');
        return orNull({ nullable }, codec.renderKey(names?.[at] ?? name));
      }),
    );
  }

  /** What goes in a row of VALUES, from what `items` gave. Null for a large row. */
  valuesOf(literals: string | null, documents: readonly (Buffer | null)[], flavor: Flavor): string | null {
    return this.#unrendered.reduce(
      (values, { codec }, at) => values && `${values},${literalOf(codec, documents[at] ?? null, flavor)}`,
      literals,
    );
  }

  /** The same from the bytes that `largeItems` gave, for a prepared statement. */
  largeValuesOf(row: readonly (Buffer | null)[], flavor: Flavor): [sql: string, parameters: Buffer[]] {
    const parameters: Buffer[] = [];
    const values = this.#stored.map(({ codec }, at) => literalOf(codec, row[at] ?? null, flavor, parameters));
    return [values.join(', '), parameters];
  }

  /** Conditions that together find these rows, each short enough for one statement. */
  matching(identities: readonly Identity[], names?: readonly string[]): string[] {
    const subjects = this.#subjects(names);
    const integers = this.identityColumns.every(isInteger);
    const conditions: string[] = [];
    for (let at = 0; at < identities.length; at += identitiesPerStatement) {
      const rows = identities.slice(at, at + identitiesPerStatement).map((identity) => identity.split(','));
      // IN costs half as much, but finds no NULL, has its own rules for other types, and with one row may use no index.
      conditions.push(
        integers && rows.length > 1 && !rows.some((row) => row.includes('NULL'))
          ? `(${subjects.join(',')}) IN ((${rows.join('),(')}))`
          : rows.map((row) => subjects.map((sql, part) => `${sql}<=>${row[part]}`).join(' AND ')).join(' OR '),
      );
    }
    return conditions;
  }

  /** The same conditions for a session in any time zone. */
  matchingInAnyZone(identities: readonly Identity[]): string[] {
    if (!this.identityColumns.some(({ dataType }) => dataType === 'timestamp')) return this.matching(identities);
    const subjects = this.#subjects();
    return identities.map((identity) => {
      const tests = zip(this.identityColumns, identity.split(',')).map(([schema, literal], at) => {
        if (schema.dataType !== 'timestamp') return `${subjects[at]}<=>${literal}`;
        const [time, fraction = '0'] = literal.slice(1, -1).split('.');
        // The zero date does not parse.
        const seconds = `${Date.parse(`${time}Z`) / 1000 || 0}.${fraction}`;
        return codecOf(schema).compare(quoteName(schema.name), '=', Buffer.from(seconds));
      });
      return tests.join(' AND ');
    });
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

  /** What the parts of an identity are compared with. */
  #subjects(names?: readonly string[]): string[] {
    return this.identityColumns
      .map((each) => this.#columnOf(each))
      .map(({ codec, name }, at) => {
        const sql = names?.[at] ?? name;
        return codec.subject?.(sql) ?? sql;
      });
  }

  #columnOf(schema: ColumnSchema): Column {
    return { name: this.#prefix + quoteName(schema.name), nullable: schema.nullable, codec: codecOf(schema) };
  }
}

function selected({ codec, name }: Column): string {
  return codec.select(name);
}

function orNull({ nullable }: Pick<Column, 'nullable'>, sql: string): string {
  return nullable ? `IFNULL(${sql}, 'NULL')` : sql;
}

function joined(parts: readonly string[]): string {
  return `CONCAT_WS(',', ${parts.join(', ')})`;
}
