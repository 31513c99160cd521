import { isDeepStrictEqual } from 'node:util';
import { hasCode, SegmintError } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { sameName } from '../../mysql/quote.js';
import { holdsRows, listTables, readSchema, typeOf } from '../../mysql/schema.js';
import { again, retry } from '../../retry.js';
import { settle } from '../../settle.js';
import type { ShardFile, ShardSettings } from './check-shard-file.js';
import { checkTable } from './check-table.js';
import { differenceOfCopies } from './compare-copies.js';
import { type JournalEntry, readJournal } from './ddl-journal.js';
import { followsParent, linkOf } from './family.js';
import { Inquiry, type Scope } from './inquiry.js';
import { buildTable, Layout } from './layout.js';
import { Records } from './records.js';
import { loadShardFile } from './shard-file.js';
import { SourceNames } from './source-names.js';
import { isDefined, type Node, nodeAt, nodeName, type Table, type TableRecord, type TableRule } from './table.js';
import { UnstoredRecords } from './unstored-records.js';
import { Views } from './views.js';

const maxLoads = 20;

/** What the catalog needs from the layers that are built on it. */
export interface CatalogHooks {
  /** Adjusts a table each time that its record is loaded. */
  shape(table: Table): Promise<Table>;
  /** Records the names that a reshard has given to tables, and says whether any was not recorded. */
  recordRenames?(records: readonly TableRecord[]): Promise<boolean>;
  /** What to record of the IDs of a table that is new to the router. */
  firstUse(table: Table): Promise<Pick<TableRecord, 'storeId' | 'idFloor'>>;
  warn(message: string): void;
  /** Set for a catalog that only looks. What it would record, it keeps to itself. */
  readonly changesNothing?: boolean;
}

interface Databases {
  readonly first: Database;
  /** The same, but it follows the records to another source. */
  readonly home: Database;
  has(name: string): boolean;
  get(name: string): Database;
  readonly all: readonly Database[];
  add(urls: ReadonlyMap<string, string>): void;
}

/** Keeps the current layout: the recorded one, with the shard file standing in for tables that do not exist yet. */
export class Catalog {
  layout: Layout;
  readonly file: ShardFile;
  readonly records: Records;
  readonly views: Views;
  readonly #config: string | ShardSettings;
  readonly #sources: Databases;
  readonly #hooks: CatalogHooks;
  readonly #sourceNames: SourceNames;
  /** When the refresh that last confirmed `layout` began. */
  #confirmed = { monotonicMs: -Infinity, wallMs: -Infinity };
  #running: Promise<unknown> = Promise.resolve();
  #queued: Promise<Layout> | undefined;
  /** For the next load: each thorough refresh that has been asked for. */
  readonly #scopes: Scope[] = [];
  #readingJournal: Promise<JournalEntry[]> | undefined;

  /** `file` is what `config` held at the start. */
  constructor(config: string | ShardSettings, file: ShardFile, sources: Databases, hooks: CatalogHooks) {
    this.#config = config;
    this.#sources = sources;
    this.#hooks = hooks;
    this.file = file;
    this.views = new Views(sources.home);
    this.records = new (hooks.changesNothing ? UnstoredRecords : Records)(sources.home);
    this.#sourceNames = new SourceNames(hooks);
    this.layout = new Layout([], sources.first, file.database);
  }

  /**
   * Gives a layout read after this call began. A thorough refresh also reads every definition again, and records the
   * listed tables that have come to exist. A scope limits both to some tables.
   */
  refresh({ thorough = false, ...scope }: { thorough?: boolean } & Scope = {}): Promise<Layout> {
    if (thorough) this.#scopes.push(scope);
    this.#queued ??= this.#running.then(() => {
      const inquiry = this.#scopes.length > 0 ? new Inquiry(this.#scopes.splice(0)) : undefined;
      this.#queued = undefined;
      return retry({ maxAttempts: maxLoads }, () => this.#load(inquiry));
    });
    this.#running = this.#queued.catch(() => {});
    return this.#queued;
  }

  /** Loads the first layout, and refuses one that is not safe to use. */
  async open(): Promise<void> {
    const tables = [...(await this.refresh({ thorough: true })).tables.values()];
    for (const table of tables) {
      checkTable(table, tables);
      const rule = this.file.tables.get(table.name);
      const difference = rule && table.version > 0 && differenceOf(rule, table);
      if (difference)
        this.#hooks.warn(
          `The shard file disagrees with the recorded layout of ${table.name} on ${difference}. The record decides.`,
        );
      if (!rule)
        this.#hooks.warn(`The shard file lacks ${table.name}, which has a recorded layout. The record decides.`);
    }
  }

  /** Splitting or copying by decree would hide the rows of the table that has the name now. */
  async refuseToHideRows(rule: TableRule): Promise<void> {
    const { first } = this.#sources;
    if (rule.nodes.some((node) => node.source === first.name && node.table === rule.name)) return;
    if ((await readSchema(first, rule.name)) && (await holdsRows(first, rule.name))) {
      throw new SegmintError(
        'SEGMINT_BAD_CONFIG',
        `The unsplit table ${first.name}.${rule.name} holds rows, which a split layout would hide. Set shards: 1, then run segmint reshard.`,
      );
    }
  }

  /** The DDL that is under way. Callers who ask together share one query. */
  journal(): Promise<JournalEntry[]> {
    this.#readingJournal ??= readJournal(this.#sources.first).finally(() => (this.#readingJournal = undefined));
    return this.#readingJournal;
  }

  /** By both clocks, since the monotonic one stands still while the machine is suspended. */
  get unconfirmedMs(): number {
    return Math.max(performance.now() - this.#confirmed.monotonicMs, Date.now() - this.#confirmed.wallMs);
  }

  async #load(inquiry: Inquiry | undefined): Promise<Layout | typeof again> {
    const started = { monotonicMs: performance.now(), wallMs: Date.now() };
    let records = await this.records.readAll();
    const wereRenamed = async (): Promise<boolean | undefined> => this.#hooks.recordRenames?.([...records.values()]);
    if (await wereRenamed()) return again;
    if (inquiry) await this.#sourceNames.check(this.#sources.first, this.#sources.all, records.size > 0);
    const unrecorded = (): TableRule[] => [...this.file.tables.values()].filter(({ name }) => !records.has(name));
    if (await this.#recordExisting(unrecorded().filter(({ name }) => inquiry?.isAbout(name))))
      records = await this.records.readAll();

    const known = this.layout.tables;
    const tables = await Promise.all(
      [...records.values(), ...unrecorded().map((rule) => ({ ...rule, version: 0 }))].map(async (record) => {
        const table = known.get(record.name);
        if (table?.version !== record.version) return this.#build(record);
        // The rename of a parent leaves the record of a table that is being resharded as it is.
        const isInDoubt = inquiry && (table.reshard || inquiry.doubts(table, this.layout));
        return isInDoubt && (await this.#wasRedefined(table)) ? this.#build(record) : table;
      }),
    );
    const changed = tables.length !== known.size || tables.some((table) => table !== known.get(table.name));
    // Definitions that were read across a rename would not fit together.
    if (changed && (await wereRenamed())) return again;
    const views = await this.views.read(
      tables.map(({ name }) => name),
      inquiry?.doubtsViews(this.layout.views.keys()) ?? false,
    );
    if (changed || views !== this.layout.views || (inquiry && (await this.layout.unlistedChanged(inquiry))))
      this.layout = new Layout(tables, this.#sources.first, this.layout.database, views);
    this.#confirmed = started;
    return this.layout;
  }

  /** Whether its definition was changed past the routers. While its source is down, the known one stays. */
  async #wasRedefined(table: Table): Promise<boolean> {
    if (table.version === 0) return false;
    const node = nodeAt(table, 0);
    return readSchema(this.#sources.get(node.source), node.table).then(
      (now) => !isDeepStrictEqual(now, table.schema),
      (error) => (hasCode(error, 'SEGMINT_UNAVAILABLE') ? false : Promise.reject(error)),
    );
  }

  async #build(record: TableRecord): Promise<Table> {
    const sources = this.#sources;
    if (record.nodes.some(({ source }) => !sources.has(source))) await this.learnSources();
    const first = nodeAt(record, 0);
    const schema = record.version > 0 ? await readSchema(sources.get(first.source), first.table) : undefined;
    // The file may change its mind on what it accepts, since that moves no rows.
    const { acceptUnique, lookups, isParent } = this.file.tables.get(record.name) ?? record;
    const link =
      schema && followsParent(record) ? linkOf(schema, await this.#parentOf(record), record.link) : undefined;
    return this.#hooks.shape(buildTable({ ...record, acceptUnique, lookups, isParent, link }, schema, sources.first));
  }

  async #parentOf({ parent = '' }: TableRule): Promise<TableRule | undefined> {
    return (await this.records.readAll()).get(parent) ?? this.file.tables.get(parent);
  }

  /** Reads the shard file again, for sources added since. */
  async learnSources(): Promise<void> {
    this.#sources.add((await loadShardFile(this.#config)).sources);
  }

  async #recordExisting(rules: TableRule[]): Promise<boolean> {
    const sources = this.#sources;
    const listings = new Map<string, Set<string>>();
    const wanted = rules.flatMap(({ nodes }) => nodes.map(({ table }) => table));
    const exists = async ({ nodes }: TableRule): Promise<boolean> => {
      for (const { source, table } of nodes) {
        if (!listings.has(source)) listings.set(source, await listTables(sources.get(source), wanted));
        if (!listings.get(source)?.has(table)) return false;
      }
      return true;
    };
    await settle(rules.map((rule) => this.refuseToHideRows(rule)));
    const existing: TableRule[] = [];
    for (const rule of rules) if (await exists(rule)) existing.push(rule);
    if (existing.length === 0) return false;
    // DDL that is under way records its own tables, or takes their shards away again.
    const busy = (await readJournal(sources.first)).flatMap(({ names }) => names);
    const idle = existing.filter(({ name }) => !busy.includes(name));
    const found = (await settle(idle.map((rule) => this.#build({ ...rule, version: 1 })))).filter(isDefined);
    if (found.length === 0) return false;
    const recorded = await Promise.all(
      [...(await this.records.readAll()).values()].map((record) => this.#build(record)),
    );
    for (const table of found) checkTable(table, [...found, ...recorded]);
    for (const table of found) if (table.kind === 'broadcast') await this.#checkCopies(table);
    for (const table of found) {
      await this.records.add({
        ...table,
        algorithm: table.key?.algorithm ?? table.algorithm,
        ...(await this.#hooks.firstUse(table)),
      });
    }
    return true;
  }

  /** A join reads the copy beside each shard, so copies that differ would make its answer depend on the shard. */
  async #checkCopies(table: Table): Promise<void> {
    if (!table.schema) return;
    const sources = this.#sources;
    const typesIn = async ({ source, table: name }: Node): Promise<string | undefined> =>
      (await readSchema(sources.get(source), name))?.columns.map((column) => `${column.name} ${typeOf(column)}`).join();
    const difference =
      new Set(await Promise.all(table.nodes.map(typesIn))).size > 1
        ? `The copies of the broadcast table ${table.name} have different columns`
        : await differenceOfCopies(table, table.schema, ({ source }, sql) => sources.get(source).control(sql));
    // Another router may have recorded it meanwhile, and be writing to it.
    if (difference && !(await this.records.readAll()).has(table.name))
      throw new SegmintError('SEGMINT_BAD_CONFIG', `${difference}. Make them equal first.`);
  }
}

export function differenceOf(rule: TableRule, record: TableRecord): string | undefined {
  if (!isDeepStrictEqual(rule.nodes.map(nodeName), record.nodes.map(nodeName))) {
    return `its shards (${rule.nodes.length} in the file, ${record.nodes.length} recorded) or their sources`;
  }
  if (followsParent(record) && rule.parent !== record.parent) return `parent (recorded: ${record.parent})`;
  if (!sameName(rule.shardKey ?? '', record.shardKey ?? '')) return `shardKey (recorded: ${record.shardKey})`;
  if (rule.algorithm && rule.algorithm !== record.algorithm) return `algorithm (recorded: ${record.algorithm})`;
  if (JSON.stringify(rule.id) !== JSON.stringify(record.id?.automatic ? undefined : record.id))
    return `id (recorded: ${JSON.stringify(record.id)})`;
  return undefined;
}
