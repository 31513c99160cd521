import { constraintStem } from '../../mysql/definition.js';
import { isMysqlError } from '../../mysql/errors.js';
import type { Column } from '../../mysql/protocol/column.js';
import type { Layout } from '../catalog/layout.js';
import type { Node, Table } from '../catalog/table.js';

/**
 * A hidden name is sent with this before it. No such table or database exists, so each statement does just what the
 * server does for any missing one, and the prefix is taken out of the message.
 */
const absentPrefix = 'segmint_absent_';
/** What a message quotes of the caller's values, which may look like any name. */
const quotedValue = /^(?:Duplicate entry '.*' for key |.*? value:? '.*?'(?= for |$))/s;
const nameInMessage = /(?<=['`./])[^'`./]+(?=['`./])|(?<= )[^\s'`.]+(?=\.\S)/g;

const maxKnownColumns = 20_000;
/** Between a view's alias and that of a table in it. */
export const aliasInView = '$segmint_';

export function absentName(name: string): string {
  return (absentPrefix + name).slice(0, 64).trimEnd();
}

/** Whether it is kept for Segmint's own tables, triggers and variables. */
export function isReserved(name: string): boolean {
  return folded(name).startsWith('segmint_');
}

export function isInformationSchema(schema: string | undefined): boolean {
  return schema !== undefined && folded(schema) === 'information_schema';
}

/** Some servers ignore letter case in names, and then take `İ` for `i`. */
export function folded(name: string): string {
  return name.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
}

/** What callers may see under one layout, and the names that they know it by. */
export class Names {
  readonly layout: Layout;
  /** The listed tables that exist and are the callers' own. */
  readonly tables: readonly Table[];
  /** Whether callers are kept out of the other databases of the first source's server. */
  readonly isConfined: boolean;
  readonly #databases: ReadonlySet<string>;
  /** By the name of each physical table, those of a reshard included. */
  readonly #owners = new Map<string, Table>();
  readonly #columns = new Map<string, Column>();
  readonly #onFirstSource = new Set<string>();

  /** `databases` are the sources' own names for theirs. */
  constructor(layout: Layout, databases: readonly string[], isConfined: boolean) {
    this.isConfined = isConfined;
    this.layout = layout;
    this.tables = [...layout.tables.values()].filter(({ name, schema }) => schema && !isReserved(name));
    this.#databases = new Set(databases.map(folded));
    for (const table of layout.tables.values()) {
      const { nodes, reshard } = table;
      for (const node of [...nodes, ...(reshard?.from ?? []), ...(reshard?.to.nodes ?? [])]) {
        this.#owners.set(folded(node.table), table);
        if (node.source === layout.firstSource.name) this.#onFirstSource.add(folded(node.table));
      }
    }
  }

  /** Whether a statement that reached the first source with this name could find one of our tables. */
  isHidden(name: string): boolean {
    return isReserved(name) || (!this.layout.tables.has(name) && this.#onFirstSource.has(folded(name)));
  }

  /** The table that has a shard of this name, on any source. */
  ownerOfShard(name: string): Table | undefined {
    return this.layout.tables.has(name) ? undefined : this.#owners.get(folded(name));
  }

  isHiddenDatabase(name: string): boolean {
    return !this.layout.isOwnSchema(name) && (this.#databases.has(folded(name)) || isReserved(name));
  }

  /** The logical name of a physical table. */
  ofTable(node: Node): string {
    return this.layout.ownerOf(node)?.name ?? node.table;
  }

  /** The logical name of a table, or of a constraint or index, where nothing says which table it is of. */
  ofAny(name: string): string {
    const bare = name.replace(/__p?\d{1,4}$/, '');
    const [, table = bare, generated = ''] = /^(.*)(_(?:chk|ibfk)_\d+)$/.exec(bare) ?? [];
    const longName = this.tables
      .flatMap(({ longNames = [] }) => longNames)
      .find((long) => constraintStem(long) === bare);
    return longName ?? (this.ownerOfShard(table)?.name ?? table) + generated;
  }

  /** A server's error or warning, with logical names. */
  inMessage(message: string, errno: number): string {
    const error = { errno };
    if (isMysqlError(error, 'ER_SIGNAL_EXCEPTION', 'ER_PARSE_ERROR')) return message;
    const kept = quotedValue.exec(message)?.[0] ?? '';
    const rename = (name: string, at: number, text: string): string => {
      if (name.startsWith(absentPrefix)) return name.slice(absentPrefix.length);
      const qualifies = /^[`']?[./]/.test(text.slice(at + name.length));
      const namesDatabase = qualifies ? !isMysqlError(error, 'ER_DUP_ENTRY') : text.endsWith(`database '${name}'`);
      if (namesDatabase && this.#databases.has(folded(name))) return this.layout.database;
      // What is missing is named as the caller wrote it.
      if (!qualifies && isMysqlError(error, 'ER_BAD_FIELD_ERROR', 'ER_NO_SUCH_TABLE', 'ER_BAD_TABLE_ERROR'))
        return name;
      return this.ofAny(name);
    };
    return kept + message.slice(kept.length).replace(nameInMessage, rename);
  }

  /** A result's columns, with logical names. */
  inColumns(columns: readonly Column[]): Column[] {
    return columns.map((column) => {
      const { key } = column;
      const known = this.#columns.get(key);
      if (known) return known;
      const { schema, table, orgTable } = column.facts;
      const isOurs = this.#databases.has(folded(schema));
      const logical = (name: string): string =>
        isReserved(name) ? '' : isOurs ? (this.ownerOfShard(name)?.name ?? name) : name;
      const renamed = column.with({
        schema: isOurs ? this.layout.database : schema,
        orgTable: logical(orgTable),
        // A table has no alias in RETURNING, and one in a merged view has the view's before its own.
        table: table === orgTable || isReserved(table) ? logical(table) : (table.split(aliasInView)[0] ?? ''),
      });
      if (this.#columns.size >= maxKnownColumns) this.#columns.clear();
      this.#columns.set(key, renamed);
      return renamed;
    });
  }

  /** Renames in place. Errors of the router's own name the shards on purpose. */
  inError(error: unknown): unknown {
    if (!(error instanceof Error && 'errno' in error && 'sqlState' in error)) return error;
    const message = this.inMessage(error.message, Number(error.errno)).replace(
      // The router's own checks don't know the database's name.
      /^(Table(?= '[^.']*' doesn't)|Unknown table(?= '[^.']*'$)) '([^']*' ?(?:doesn't exist)?).*/,
      (_, start: string, rest: string) => `${start} '${this.layout.database}.${rest}`,
    );
    return Object.assign(error, { message, sqlMessage: message });
  }
}
