import { type Clock, systemClock } from '../clock.js';
import { SegmintError } from '../errors.js';
import { toId, toTag } from '../limits.js';
import { type Logger, warningLogger } from '../logger.js';
import { sleep } from '../waiting.js';
import { Database } from './core/database.js';
import type { Dialect } from './dialects/dialect.js';
import { migrate } from './core/migrate.js';
import { graceLeftMs, type Observation } from './epochs/epoch.js';
import { Epochs } from './epochs/epochs.js';
import { Review } from './tags/review.js';
import { DEAD_AFTER_MS } from './core/timing.js';
import { type NodeRow, Nodes } from './fleet/nodes.js';
import { openDialect } from './dialects/open-dialect.js';
import { RewindGuard } from './tags/rewind-guard.js';
import { StoreRecord } from './core/store-record.js';
import { TagRows } from './tags/tag-rows.js';
import type { Tag } from './tags/tag-settings.js';
import { tagTables, toTagTableName } from './core/tag-table.js';
import { AllTags } from './numbered/all-tags.js';
import { Numberings } from './numbered/numberings.js';
import { Telemetry } from './core/telemetry.js';
import { History } from './history/history.js';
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
  readonly epochs: Epochs;
  readonly guard: RewindGuard;
  readonly review: Review;
  readonly numberings: Numberings;
  readonly tags: AllTags;
  readonly nodes: Nodes;
  readonly workers: Workers;
  readonly history: History;
  /** The migrations that opening it ran. */
  readonly migrated: readonly number[];

  private constructor(database: Database, record: StoreRecord, migrated: number[], { logger, clock }: StoreOptions) {
    const rows = new TagRows(database, tagTables[record.opened.tagTable]);
    this.database = database;
    this.record = record;
    this.migrated = migrated;
    this.telemetry = new Telemetry(logger ?? warningLogger);
    this.epochs = new Epochs(database, record, this.telemetry, clock ?? systemClock);
    this.guard = new RewindGuard(database, this.epochs, rows, this.telemetry, clock ?? systemClock);
    this.numberings = new Numberings(database, record.opened.storeId);
    this.review = new Review(database, this.epochs, rows, this.guard, this.numberings);
    this.tags = new AllTags(database, record, this.epochs, rows, this.guard, this.numberings);
    this.nodes = new Nodes(database, record);
    this.workers = new Workers(database, record, this.nodes);
    this.history = new History(database, record, rows);
  }

  /** Connects, and runs the migrations that the store lacks. */
  static async open(where: string | Dialect, options: StoreOptions = {}): Promise<Store> {
    const database = new Database(typeof where === 'string' ? await openDialect(where) : where);
    try {
      return await Store.on(database, options);
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  /** The same, on a database that stays the caller's to close. */
  static async on(database: Database, options: StoreOptions = {}): Promise<Store> {
    const tagTable = options.tagTable ? toTagTableName(options.tagTable) : undefined;
    const migrated = await migrate(database);
    const store = new Store(database, await StoreRecord.open(database, tagTable), migrated, options);
    await database.run((sql) => store.numberings.settleSecret(sql));
    return store;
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
    const behind = await this.#raiseFloors(() => this.tags.raiseFloor(tag, floor));
    if (behind.length === 0) return this.tags.get(tag);
    const names = behind.map(({ id, silentMs }) => `${id} (silent for ${Math.round(silentMs / 1000)} s)`);
    throw new SegmintError(
      'SEGMINT_UNCONFIRMED',
      `The counter has moved, but these nodes did not confirm and may still issue lower IDs: ${names.join(', ')}. ` +
        `If they are dead, advance again with ${behind.map(({ id }) => `--forget ${id}`).join(' ')}, ` +
        `or once they have been silent for ${DEAD_AFTER_MS / 60_000} minutes`,
    );
  }

  /**
   * Skips every tag, and has the nodes drop their blocks, which they may have leased since the restore. Returns the
   * nodes that did not confirm. A backup lists those that ran when it was made, so that is no failure.
   */
  async declareRestored(): Promise<NodeRow[]> {
    await this.database.run((sql) => this.epochs.declareRestored(sql));
    return this.#raiseFloors(() => this.tags.recallBlocks());
  }

  /** Resolves once the present epoch is settled. */
  settled(): Promise<Observation> {
    return this.database.run((sql) => this.epochs.settled(sql));
  }

  close(): Promise<void> {
    return this.database.close();
  }

  /** `raise` gives the version of the floors to confirm. Returns the nodes that did not. */
  async #raiseFloors(raise: () => Promise<number>): Promise<NodeRow[]> {
    const before = await this.settled();
    const floorsVersion = await raise();
    await sleep(graceLeftMs(before));
    const behind = await this.nodes.awaitConfirmation(floorsVersion, before.epoch.doubtedMs);
    if ((await this.settled()).generation === before.generation) return behind;
    throw new SegmintError('SEGMINT_UNAVAILABLE', 'The database was restarted or restored meanwhile. Run this again');
  }
}
