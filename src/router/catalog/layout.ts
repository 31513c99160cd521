import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import type { Database } from '../../mysql/database.js';
import { listTables, readSchema, type TableSchema } from '../../mysql/schema.js';
import { globalKeysOf } from './global-key.js';
import { idRuleOf } from './id-column.js';
import type { Inquiry } from './inquiry.js';
import { ShardKey } from './shard-key.js';
import { isSplit, type Node, nodeName, type Table, type TableRecord } from './table.js';
import type { ViewMap } from './views.js';

/** Where every table is, at one moment. Immutable; plans are cached for each layout and go when it does. */
export class Layout {
  /** The listed tables. */
  readonly tables: ReadonlyMap<string, Table>;
  readonly firstSource: Database;
  /** The name that callers know the database by. Each source may have another. */
  readonly database: string;
  readonly views: ViewMap;
  #owners: ReadonlyMap<string, Table> | undefined;
  readonly #unlisted = new Map<string, Table>();
  /** Mostly the names of CTEs. */
  readonly #missing = new LRUCache<string, true>({ max: 1000 });

  constructor(
    tables: Iterable<Table>,
    firstSource: Database,
    database = firstSource.database,
    views: ViewMap = new Map(),
  ) {
    this.tables = new Map(Array.from(tables, (table) => [table.name, table]));
    this.firstSource = firstSource;
    this.database = database;
    this.views = views;
  }

  /** The same layout with some tables placed otherwise. Keep the result, or its plans are made again each time. */
  with(...tables: Table[]): Layout {
    return new Layout([...this.tables.values(), ...tables], this.firstSource, this.database, this.views);
  }

  /** The listed table that a physical one belongs to. */
  ownerOf(node: Node): Table | undefined {
    this.#owners ??= new Map(
      [...this.tables.values()].flatMap((table) => table.nodes.map((each) => [nodeName(each), table])),
    );
    return this.#owners.get(nodeName(node));
  }

  /** Whether a name with this qualifier is in the database that the router presents. */
  isOwnSchema(schema: string | undefined): boolean {
    return schema === undefined || schema === this.database;
  }

  /** Any table by name. One that is not listed lives whole on the first source. */
  async table(name: string, schemaName?: string): Promise<Table> {
    const own = this.isOwnSchema(schemaName);
    const known = own ? (this.tables.get(name) ?? this.#unlisted.get(name)) : undefined;
    if (known) return known;
    if (own && this.#missing.has(name)) return unlistedTable(name, undefined, this.firstSource.name);
    const table = unlistedTable(
      name,
      own ? await readSchema(this.firstSource, name) : undefined,
      this.firstSource.name,
    );
    if (table.schema) this.#unlisted.set(name, table);
    else if (own) this.#missing.set(name, true);
    return table;
  }

  /** Whether a table that is not listed has been made, changed or dropped since it was looked up. */
  async unlistedChanged(inquiry: Inquiry): Promise<boolean> {
    const doubted = [...this.#unlisted.values()].filter((table) => inquiry.doubts(table, this));
    const schemas = await Promise.all(doubted.map(({ name }) => readSchema(this.firstSource, name)));
    if (doubted.some(({ schema }, at) => !isDeepStrictEqual(schemas[at], schema))) return true;
    const asksMissing = [...this.#missing.keys()].some((name) => inquiry.isAbout(name));
    return asksMissing && [...(await listTables(this.firstSource))].some((name) => this.#missing.has(name));
  }
}

/** A table that the shard file does not list. */
export function unlistedTable(name: string, schema: TableSchema | undefined, source: string): Table {
  const record = { name, broadcast: false, nodes: [{ source, table: name }], acceptUnique: [], version: 0 };
  return { ...record, kind: 'whole', listed: false, schema, key: undefined };
}

export function buildTable(record: TableRecord, schema: TableSchema | undefined, source: Database): Table {
  const kind = isSplit(record) ? 'split' : record.nodes.length > 1 ? 'broadcast' : 'whole';
  const key = kind === 'split' && schema && !record.awaitsKey ? new ShardKey(record, schema, source) : undefined;
  const id = idRuleOf(record, schema);
  const globalKeys = key && schema && globalKeysOf({ ...record, id, schema }, source);
  return { ...record, id, kind, listed: true, schema, key, globalKeys };
}
