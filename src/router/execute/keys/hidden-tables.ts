import { bundles } from '../../../bundles.js';
import { invariant } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { asCarrying } from '../../../mysql/carrying.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { commaList } from '../../../mysql/quote.js';
import { typeOf } from '../../../mysql/schema.js';
import { withoutLimits } from '../../../mysql/values/floats.js';
import { codecOf, plainType } from '../../../mysql/values/index.js';
import { storingLiteral } from '../../../mysql/values/storing.js';
import { settle } from '../../../settle.js';
import { type Answer, asBytes } from '../../backend/link.js';
import type { GlobalKey } from '../../catalog/global-key.js';
import type { KeyDefinition, KeyPart } from '../../catalog/key-definition.js';
import { type Node, nodeAt } from '../../catalog/table.js';
import type { Write } from '../../plan/command.js';
import type { Shards } from '../shards.js';
import { byHiddenTable, type Entry, holding, type KeyValue, partKeysOf } from './entry.js';

const entriesPerInsert = 5000;
const maxKeyBytes = 3072;
const ownerPart: KeyPart = { ...plainType('blob'), sql: 'owner' };
const rowPart: KeyPart = { dataType: 'binary', columnType: 'binary(16)', collation: null, sql: 'row_digest' };
/** A caller's mode or time zone may keep some values of these types out of a column. */
const delicateTypes = /^(date|datetime|timestamp|enum|set|float)$/;

/** The primary key of a hidden table. Its columns have the key's own types, so MySQL says what is a duplicate. */
export function hiddenColumns({ parts, unique }: KeyDefinition): KeyPart[] {
  const columns = parts.map((part, at) => ({ ...withoutLimits(part), sql: `part_${at}` }));
  return unique ? columns : [...columns, rowPart];
}

/** MariaDB keeps a longer unique key as a hash. Writes then ask the other shards, as they do while a key is built. */
export function fitsHiddenTable({ parts }: KeyDefinition): boolean {
  const bytesOf = ({ dataType, columnType, collation }: KeyPart): number => {
    const length = Number(/^(?:var)?(?:char|binary)\((\d+)/.exec(columnType)?.[1] ?? 0);
    const width = /^utf8(mb3)?_/.test(collation ?? '') ? 3 : /^(utf|gb18030)/.test(collation ?? '') ? 4 : 1;
    return /text|blob/.test(dataType) ? Infinity : length * width;
  };
  return parts.reduce((sum, part) => sum + bytesOf(part), 0) <= maxKeyBytes;
}

export function createHiddenSql(key: KeyDefinition, table: string): string {
  const columns = hiddenColumns(key);
  // Two rows of different shards may have one primary key.
  const primary = [...columns.map(({ sql }) => sql), ...(key.unique ? [] : ['owner(255)'])];
  return `CREATE TABLE IF NOT EXISTS ${table} (${columns.map((column) => `${column.sql} ${typeOf(column)} NOT NULL`).join(', ')},
    owner BLOB, PRIMARY KEY (${primary.join(', ')})) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`;
}

/** Reads and writes the entries of one key, in a statement's transaction. */
export class HiddenTables {
  readonly #shards: Shards;
  readonly #key: GlobalKey;
  readonly #tableName: string;

  constructor(shards: Shards, tableName: string, key: GlobalKey) {
    this.#shards = shards;
    this.#key = key;
    this.#tableName = tableName;
  }

  /** For entries that can't be there yet. Fails with error 1062 if another row has one of the values. */
  async insert(entries: readonly Entry[]): Promise<void> {
    await this.#send(this.#inserts(await this.#place(entries)), entries.length > 1);
  }

  /** The same where some may be there already. A shard's own index lets only one row have both a value and an owner. */
  async add(entries: readonly Entry[]): Promise<void> {
    const placed = await this.#place(entries);
    await this.#send(this.#inserts(placed)).catch((error) => {
      if (!isMysqlError(error, 'ER_DUP_ENTRY')) throw error;
      // Deleting an entry that is not there would lock a gap.
      return this.#send([...this.#inserts(placed, keeping), ...this.#deletes(placed), ...this.#inserts(placed)]);
    });
  }

  async remove(entries: readonly Entry[]): Promise<void> {
    await this.#send(this.#deletes(await this.#place(entries)));
  }

  /** One row after another, as one table checks them: a value is free only once an earlier row has left it. */
  async exchange(steps: readonly { leaving: readonly Entry[]; arriving: readonly Entry[] }[]): Promise<void> {
    const writes: Write[] = [];
    for (const { leaving, arriving } of steps)
      writes.push(...this.#deletes(await this.#place(leaving)), ...this.#inserts(await this.#place(arriving)));
    await this.#send(writes);
  }

  /**
   * Locks values of a unique key, and gives the entries of those that are held. A locking read of a free value would
   * lock a gap, where two upserts would then deadlock. So each free one is inserted and deleted, which leaves its lock.
   */
  async reserve(values: readonly KeyValue[]): Promise<Entry[]> {
    const placed = await this.#place(values.map((value) => ({ value, owner: undefined })));
    const writes = this.#inserts(placed, keeping);
    for (const [node, here] of placed) {
      for (const condition of holding(
        hiddenColumns(this.#key),
        here.map(({ value }) => value),
      )) {
        writes.push(this.#write(node, `${this.#select(node)} WHERE ${condition} AND owner IS NOT NULL FOR UPDATE`));
        writes.push(this.#write(node, `${deleteFrom(node)} WHERE ${condition} AND owner IS NULL`));
      }
    }
    const answers = await this.#shards.write(writes, asBytes);
    return answers.flatMap(([rows]) => (Array.isArray(rows) ? this.#entriesIn(rows as Buffer[][]) : []));
  }

  /** Those of some entries that are stored. Without a lock, it reads what is committed. */
  async find(entries: readonly Entry[], { lock }: { lock: boolean }): Promise<Entry[]> {
    const found: Entry[] = [];
    for (const [node, here] of await this.#place(entries))
      for (const condition of this.#conditions(here)) found.push(...(await this.read(node, condition, { lock })));
    return found;
  }

  /** `rest` follows WHERE. */
  async read(node: Node, rest: string, { lock }: { lock: boolean }): Promise<Entry[]> {
    const sql = `${this.#select(node)} WHERE ${rest}${lock ? ' FOR UPDATE' : ''}`;
    const command = { source: node.source, nodes: [], sql };
    const [rows] = await this.#shards[lock ? 'read' : 'readCommitted']<Buffer[][]>(command, asBytes);
    return this.#entriesIn(rows);
  }

  async #place<Item extends { value: KeyValue }>(items: readonly Item[]): Promise<Map<Node, Item[]>> {
    const key = this.#key;
    if (key.nodes.length === 1) return groupBy(items, () => nodeAt(key, 0));
    const values = items.map(({ value }) => value);
    return byHiddenTable(key, items, partKeysOf(key, values));
  }

  #inserts(
    placed: ReadonlyMap<Node, readonly (Omit<Entry, 'owner'> & { owner: Buffer | undefined })[]>,
    tail = '',
  ): Write[] {
    const { flavor } = this.#shards.sources.first;
    const literals = this.#key.parts.map((part) => storingLiteral(withoutLimits(part), flavor));
    return [...placed].flatMap(([node, here]) =>
      bundles(here, () => 1, entriesPerInsert).map((some) => {
        const list = commaList(some, ({ value, row, owner }) => {
          let sql = '(';
          for (let at = 0; at < literals.length; at++) sql += `${literals[at]?.(value[at] ?? null)},`;
          if (row) sql += `x'${row.toString('hex')}',`;
          return owner ? `${sql}x'${owner.toString('hex')}')` : `${sql}NULL)`;
        });
        return this.#write(node, `INSERT INTO ${node.table} VALUES ${list}${tail}`);
      }),
    );
  }

  #deletes(placed: ReadonlyMap<Node, readonly Entry[]>): Write[] {
    return [...placed].flatMap(([node, here]) =>
      this.#conditions(here).map((condition) => this.#write(node, `${deleteFrom(node)} WHERE ${condition}`)),
    );
  }

  #conditions(entries: readonly Entry[]): string[] {
    const fields = entries.map(({ value, row, owner }) => (row ? [...value, row, owner] : [...value, owner]));
    return holding([...hiddenColumns(this.#key), ownerPart], fields);
  }

  #select({ table }: Node): string {
    const items = hiddenColumns(this.#key).map((column) => codecOf(column).select(column.sql));
    return `SELECT owner, ${items.join(', ')} FROM ${table} FORCE INDEX (PRIMARY)`;
  }

  #entriesIn(rows: readonly Buffer[][]): Entry[] {
    return rows.map(([owner, ...value]) => {
      invariant(owner, 'a reservation never outlives its statement');
      return { owner, row: this.#key.unique ? undefined : value.pop(), value };
    });
  }

  #write({ source }: Node, sql: string): Write {
    const { parts } = this.#key;
    const { flavor } = this.#shards.sources.first;
    if (!parts.some(({ dataType }) => delicateTypes.test(dataType))) return { source, nodes: [], changes: [], sql };
    const inUtc = parts.some(
      (part) => part.dataType === 'timestamp' && codecOf(part).needs(someInstant, flavor).length > 0,
    );
    return { source, nodes: [], changes: [], sql: asCarrying(flavor, sql, { inUtc }) };
  }

  async #send(writes: readonly Write[], atOnce = false): Promise<void> {
    // In order of name, as the rows go: the first source decides the commit, and has time to spare for that.
    const bySource = atOnce && groupBy(writes, ({ source }) => source);
    const groups = bySource ? [...bySource.keys()].sort().map((name) => bySource.get(name) ?? []) : [writes];
    const send = (some: readonly Write[]): Promise<Answer[]> => this.#shards.write(some);
    if (writes.length > 0) await settle(groups.map(send)).catch((error) => Promise.reject(this.#naming(error)));
  }

  /** Makes MySQL's message name the caller's index. */
  #naming(error: unknown): unknown {
    if (!(error instanceof Error) || !isMysqlError(error, 'ER_DUP_ENTRY')) return error;
    const message = error.message.replace(
      /(segmint_key_\w+\.)?PRIMARY(?=\W*$)/,
      (_, qualified) => (qualified ? `${this.#tableName}.` : '') + this.#key.name,
    );
    return Object.assign(error, { message, sqlMessage: message });
  }
}

const keeping = ' ON DUPLICATE KEY UPDATE owner = owner';
const someInstant = Buffer.from('1');

/** Left to itself, the server would scan a small table, and lock all of it. */
function deleteFrom({ table }: Node): string {
  return `DELETE ${table} FROM ${table} FORCE INDEX (PRIMARY)`;
}
