import { type Clock, systemClock } from '../clock.js';
import { SegmintError } from '../errors.js';
import { toId, toTag } from '../limits.js';
import { type Logger, warningLogger } from '../logger.js';
import { sleep } from '../waiting.js';
import { Database } from './core/database.js';
import type { Dialect } from './dialects/dialect.js';
import { migrate } from './core/migrate.js';
import { Nodes } from './fleet/nodes.js';
import { openDialect } from './dialects/open-dialect.js';
import { RewindGuard } from './tags/rewind-guard.js';
import { type Observation, StoreRecord, unsettledMs } from './core/store-record.js';
import { TagRows } from './tags/tag-rows.js';
import type { Tag } from './tags/tag-settings.js';
import { tagTables, toTagTableName } from './core/tag-table.js';
import { Tags } from './tags/tags.js';
import { Telemetry } from './core/telemetry.js';
import { Workers } from './fleet/workers.js';

export interface StoreOptions {
  /** `native`, `leaf` or `tinyid`. Default: the one that the store already uses. */
  tagTable?: string | undefined;
  /** A pino logger, or one like it. Default: warnings go to stderr. */
  logger?: Logger | undefined;
  /** @internal */
  clock?: Clock | undefined;
}

/** Everything that is kept in the database, written once over a dialect. */
export class Store {
  readonly database: Database;
  readonly record: StoreRecord;
  readonly telemetry: Telemetry;
  readonly guard: RewindGuard;
  readonly tags: Tags;
  readonly nodes: Nodes;
  readonly workers: Workers;
  /** The migrations that opening it ran. */
  readonly migrated: readonly number[];

  private constructor(database: Database, record: StoreRecord, migrated: number[], { logger, clock }: StoreOptions) {
    const rows = new TagRows(database, tagTables[record.opened.tagTable]);
    this.database = database;
    this.record = record;
    this.migrated = migrated;
    this.telemetry = new Telemetry(logger ?? warningLogger);
    this.guard = new RewindGuard(database, record, rows, this.telemetry, clock ?? systemClock);
    this.tags = new Tags(database, record, rows, this.guard);
    this.nodes = new Nodes(database, record);
    this.workers = new Workers(database, record, this.nodes);
  }

  /** Connects, and runs the migrations that the store lacks. */
  static async open(where: string | Dialect, options: StoreOptions = {}): Promise<Store> {
    const tagTable = options.tagTable ? toTagTableName(options.tagTable) : undefined;
    const database = new Database(typeof where === 'string' ? await openDialect(where) : where);
    try {
      const migrated = await migrate(database);
      return new Store(database, await StoreRecord.open(database, tagTable), migrated, options);
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  get id(): string {
    return this.record.opened.storeId;
  }

  get location(): string {
    return this.database.dialect.location;
  }

  /** Moves a tag forward, and resolves once no node will issue an ID below `to`. */
  async advance(name: string, to: bigint | number | string, forget: readonly string[] = []): Promise<Tag> {
    const [tag, floor] = [toTag(name), toId(to, 'to')];
    if (forget.length > 0) await this.nodes.forget(forget);
    const observe = (): Promise<Observation> => this.database.run((sql) => this.record.observe(sql));
    const before = await observe();
    const floorsVersion = await this.tags.raiseFloor(tag, floor);
    await sleep(unsettledMs(before));
    await this.nodes.awaitConfirmation(floorsVersion);
    if ((await observe()).stamp !== before.stamp) {
      throw new SegmintError('SEGMINT_UNAVAILABLE', 'The database was restarted or restored meanwhile. Advance again');
    }
    return this.tags.get(tag);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
