import { EventEmitter } from 'node:events';
import type mysql from 'mysql2';
import { SegmintError } from '../../errors.js';
import type { Ids } from '../../ids.js';
import { checkRights } from '../backend/check-rights.js';
import { Sources } from '../backend/sources.js';
import { Catalog } from '../catalog/catalog.js';
import type { ShardFile, ShardSettings } from '../catalog/check-shard-file.js';
import { loadShardFile } from '../catalog/shard-file.js';
import { RowIds } from '../execute/row-ids.js';
import { createPhases, type Phases } from '../fencing/fencing.js';
import { Binder } from '../sql/binder.js';
import { Recovery } from '../transaction/recovery.js';
import { Confinement } from './listed-tables-only.js';

export interface RouterOptions {
  /** A shard file's path, or the same settings as an object. */
  config: string | ShardSettings;
  /** Where generated IDs come from: a client or an allocator. The router does not close it. */
  ids?: Ids | undefined;
  /** mysql2's own pool options, for every source. */
  driver?: mysql.PoolOptions | undefined;
  /** Refuses whatever reaches beyond the shard file's tables: other tables and schemas, files, stored functions. */
  listedTablesOnly?: boolean | undefined;
  /** How many rows one statement may gather from the shards. Default 100,000. */
  maxGatheredRows?: number | undefined;
  /** How many bytes of values those rows may hold. Default 256 MiB. */
  maxGatheredBytes?: number | undefined;
  /** How long a lock wait may last when it could be part of a deadlock across sources. Default 2. */
  crossSourceLockWaitSeconds?: number | undefined;
  /** How often the recorded layout is read, and abandoned commits are finished. Default 1,000. */
  refreshIntervalMs?: number | undefined;
  /** Told of what is wrong but safe, such as a shard file that disagrees with the record. Default `process.emitWarning`. */
  onWarning?: ((message: string) => void) | undefined;
  /** For the reshard command, which commits nothing across sources and so needs no right to recover that. */
  reshardOnly?: boolean | undefined;
  /** Told of every statement when it ends. */
  onStatement?: ((event: StatementEvent) => void) | undefined;
}

export interface StatementEvent {
  readonly kind: 'select' | 'insert' | 'update' | 'delete' | 'control' | 'admin' | 'unparsed';
  /** How many physical tables it used. */
  readonly shards: number;
  readonly durationMs: number;
  readonly error: unknown;
}

const drainLimitMs = 30_000;
const ticksPerThoroughRefresh = 10;

/** The parts that all of a router's statements share. */
export class Runtime {
  readonly options: RouterOptions;
  readonly sources: Sources;
  readonly binder: Binder;
  readonly catalog: Catalog;
  readonly phases: Phases;
  readonly confinement: Confinement | undefined;
  readonly rowIds = new RowIds(this);
  readonly recovery = new Recovery(this);
  /** The events of the pools that run the caller's statements. */
  readonly poolEvents = new EventEmitter();
  readonly warnings: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #running = 0;
  #onIdle: (() => void) | undefined;
  #closing: Promise<void> | undefined;

  static async open(options: RouterOptions): Promise<Runtime> {
    const runtime = new Runtime(options, await loadShardFile(options.config));
    try {
      await runtime.catalog.open();
      const checked = checkRights(runtime.sources.all, !options.reshardOnly, (message) => runtime.warn(message));
      await Promise.all([checked, runtime.recovery.run()]);
    } catch (error) {
      await runtime.close();
      throw error;
    }
    let ticks = 0;
    runtime.#timer = setInterval(() => {
      // While the first source is down the last layout stays in use, and statements report the outage.
      runtime.catalog.refresh({ thorough: ++ticks % ticksPerThoroughRefresh === 0 }).catch(() => {});
      void runtime.recovery.run();
    }, options.refreshIntervalMs ?? 1000).unref();
    return runtime;
  }

  private constructor(options: RouterOptions, file: ShardFile) {
    this.options = options;
    this.confinement = options.listedTablesOnly ? new Confinement() : undefined;
    this.sources = new Sources(file.sources, { driver: options.driver ?? {}, events: this.poolEvents });
    this.binder = new Binder(options.driver ?? {});
    this.catalog = new Catalog(this, file);
    this.phases = createPhases(this);
  }

  get maxGatheredRows(): number {
    return this.options.maxGatheredRows ?? 100_000;
  }

  get maxGatheredBytes(): number {
    return this.options.maxGatheredBytes ?? 256 * 2 ** 20;
  }

  warn(message: string): void {
    if (this.warnings.includes(message)) return;
    if (this.warnings.length < 100) this.warnings.push(message);
    if (this.options.onWarning) this.options.onWarning(message);
    else process.emitWarning(message, 'SegmintWarning');
  }

  /** Marks a statement as under way, so that `close` waits for it. */
  enter(): void {
    if (this.#closing) throw new SegmintError('SEGMINT_CLOSED', 'The router is closed');
    this.#running++;
  }

  leave(): void {
    if (--this.#running === 0) this.#onIdle?.();
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    clearInterval(this.#timer);
    if (this.#running > 0) {
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve;
        setTimeout(resolve, drainLimitMs).unref();
      });
    }
    this.phases.close();
    await this.sources.close();
  }
}
