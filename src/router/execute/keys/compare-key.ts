import { groupBy } from '../../../group-by.js';
import { isMysqlError } from '../../../mysql/errors.js';
import type { RetryPolicy } from '../../../retry.js';
import { zip } from '../../../zip.js';
import type { GlobalKey } from '../../catalog/global-key.js';
import { type DefinedTable, nodeAt } from '../../catalog/table.js';
import { Bound } from '../../sql/bound.js';
import type { DdlContext } from '../ddl/hooks.js';
import type { Execution } from '../execution.js';
import { Shards } from '../shards.js';
import { shardsOfStored } from '../write/stored-keys.js';
import { beyond, type Entry, entryName, holding, type KeyValue } from './entry.js';
import { hiddenColumns, HiddenTables } from './hidden-tables.js';
import { amongOwn, identityParts, type ImageQuery, readImages } from './row-images.js';

/** How a key's entries differ from its table's rows. */
export interface KeyDifferences {
  rows: number;
  /** Rows that the key can't find. */
  missing: number;
  /** Entries that no row has. */
  stale: number;
}

const pageRows = 500;

/** Callers' transactions may keep a row locked for long, and the comparison is the one that gives way. */
const patiently: RetryPolicy = {
  withinMs: 120_000,
  pauseMs: (attempt) => Math.random() * Math.min(20 * attempt, 500),
  when: (error) => isMysqlError(error, 'ER_LOCK_DEADLOCK', 'ER_LOCK_WAIT_TIMEOUT'),
};

/**
 * Compares a key with the rows while they are in use, a page at a time. With `mend`, it makes the entries right, which is
 * also how a key is built. It then fails with error 1062 if two rows have one value.
 */
export class KeyComparison {
  readonly #found: KeyDifferences = { rows: 0, missing: 0, stale: 0 };
  readonly #context: DdlContext;
  readonly #table: DefinedTable;
  readonly #key: GlobalKey;
  readonly #mend: boolean;

  constructor(context: DdlContext, table: DefinedTable, key: GlobalKey, { mend }: { mend: boolean }) {
    this.#context = context;
    this.#table = table;
    this.#key = key;
    this.#mend = mend;
  }

  /** Stale entries go first, since one may hold a value that a row needs. */
  async run(): Promise<KeyDifferences> {
    for (const place of this.#key.nodes.keys()) await this.#findStale(place);
    for (const shard of this.#table.nodes.keys()) await this.#findMissing(shard);
    return this.#found;
  }

  async #findStale(place: number): Promise<void> {
    const columns = hiddenColumns(this.#key);
    const order = `ORDER BY ${columns.map(({ sql }) => sql).join(', ')} LIMIT ${pageRows}`;
    let last: KeyValue | undefined;
    do {
      const { execution, hidden } = this.#open();
      const page = await hidden.read(nodeAt(this.#key, place), `${beyond(columns, last)} ${order}`, { lock: false });
      const suspects = await this.#withoutRows(execution, page, undefined);
      const removeStale = async (): Promise<number> => {
        const held = await hidden.find(suspects, { lock: true });
        const stale = await this.#withoutRows(execution, held, 'LOCK IN SHARE MODE');
        if (this.#mend) await hidden.remove(stale);
        return stale.length;
      };
      if (suspects.length > 0) this.#found.stale += await execution.shards.atomically(removeStale, patiently);
      const end = page[pageRows - 1];
      last = end && (end.row ? [...end.value, end.row] : end.value);
    } while (last);
  }

  /** The lock makes it wait for a row that a router wrote before it had heard of the key, and has yet to commit. */
  async #findMissing(shard: number): Promise<void> {
    const [table, key] = [this.#table, this.#key];
    const identity = identityParts(table);
    const order = identity.length > 0 ? identity : key.parts;
    const hasValue = identity.length > 0 ? [] : key.parts.map(({ sql }) => `${sql} IS NOT NULL`);
    let last: KeyValue | undefined;
    do {
      const { execution, hidden } = this.#open();
      const where = amongOwn(table, shard, [beyond(order, last), ...hasValue].join(' AND '));
      const [page, missing] = await execution.shards.atomically(async () => {
        const query = { where, lock: 'LOCK IN SHARE MODE', more: order, limit: pageRows } as const;
        const images = await readImages(execution, table, shard, query);
        let absent = images.flatMap(({ entries }) => entries.get(key) ?? []);
        // A read without a lock may miss an entry whose commit is under way. Adding that one again does no harm.
        absent = without(absent, await hidden.find(absent, { lock: false }));
        if (key.ready) absent = without(absent, await hidden.find(absent, { lock: true }));
        if (this.#mend) await hidden.add(absent);
        return [images, absent.length] as const;
      }, patiently);
      this.#found.rows += page.length;
      this.#found.missing += missing;
      const end = page[pageRows - 1];
      last = end && order.flatMap((part) => end.field(part) ?? []);
    } while (last);
  }

  async #withoutRows(execution: Reading, entries: readonly Entry[], lock: ImageQuery['lock']): Promise<Entry[]> {
    const [table, key] = [this.#table, this.#key];
    const shards = await shardsOfStored(
      table,
      entries.map(({ owner }) => owner),
    );
    const held: Entry[] = [];
    for (const [shard, here] of groupBy(zip(entries, shards), ([, each]) => each)) {
      for (const condition of holding(
        key.parts,
        here.map(([{ value }]) => value),
      )) {
        const images = await readImages(execution, table, shard, { where: amongOwn(table, shard, condition), lock });
        for (const image of images) held.push(...[image.entries.get(key) ?? []].flat());
      }
    }
    return without(entries, held);
  }

  #open(): { execution: Reading; hidden: HiddenTables } {
    const shards = ownShards(this.#context);
    const limits = { maxGatheredRows: 2 ** 31, maxGatheredBytes: Infinity, maxHeldBytes: 2 ** 40 };
    return { execution: { shards, limits }, hidden: new HiddenTables(shards, this.#table.name, this.#key) };
  }
}

type Reading = Pick<Execution, 'shards' | 'limits'>;

/** For work that is no caller's statement. */
export function ownShards(context: DdlContext): Shards {
  const bound = Bound.of(context.binder.statements.parse('SELECT 1'));
  if (!bound.isDml()) throw new TypeError('A SELECT is a read');
  return new Shards(context, context.fencing, bound, { transaction: undefined, lastInsertId: undefined, onPool: true });
}

function without(entries: readonly Entry[], others: readonly Entry[]): Entry[] {
  const names = new Set(others.map(entryName));
  return entries.filter((entry) => !names.has(entryName(entry)));
}
