import { hasCode, messageOf, SegmintError } from '../../errors.js';
import { checkRights } from '../backend/check-rights.js';
import type { Borrower } from '../backend/session-settings.js';
import { Sources } from '../backend/sources.js';
import { Catalog } from '../catalog/catalog.js';
import type { ShardFile } from '../catalog/check-shard-file.js';
import { loadShardFile } from '../catalog/shard-file.js';
import { DdlRecovery } from '../execute/ddl/recovery.js';
import type { Limits } from '../execute/execution.js';
import { limitsOf } from '../execute/read/byte-budget.js';
import type { ExecutorSetting } from '../execute/executor.js';
import { FamilyUpkeep } from '../execute/family/family-upkeep.js';
import { KeyUpkeep } from '../execute/keys/key-upkeep.js';
import { RowIds } from '../execute/row-ids.js';
import type { Cluster } from '../fencing/cluster.js';
import { Fencing } from '../fencing/fencing.js';
import { shutOutOldRouters } from '../fencing/shut-out-old-routers.js';
import { Logical } from '../logical/logical.js';
import type { Planners } from '../route/planners.js';
import { Binder } from '../sql/binder.js';
import type { Coordinator } from '../transaction/coordinator.js';
import { Recovery } from '../transaction/recovery.js';
import { SharedReads } from '../transaction/shared-reads.js';
import { Snapshots } from '../transaction/snapshots.js';
import { ListedTablesOnly } from './listed-tables-only.js';
import { LockWatch } from './lock-watch.js';
import { PlannersBySettings } from './planners-by-settings.js';
import type { RouterOptions } from './router-options.js';
import { Sessions } from './sessions.js';
import { markLate, type UnderWay } from './table-uses.js';

const drainLimitMs = 30_000;
const ticksPerThoroughRefresh = 10;
const ticksPerUpkeep = 5;

/** A session sets `planners` along with its settings. */
export type RuntimeView = Omit<Runtime, 'viewFor' | 'enter' | 'leave' | 'close' | 'planners'> & { planners: Planners };

/** The parts that all of a router's statements share. */
export class Runtime implements Cluster, Coordinator, ExecutorSetting {
  readonly options: RouterOptions;
  readonly limits: Limits;
  readonly crossSourceLockWaitSeconds: number;
  readonly sources: Sources;
  readonly binder: Binder;
  readonly catalog: Catalog;
  /** Those for the router's own settings. */
  readonly planners: Planners;
  readonly plannersBySettings = new PlannersBySettings();
  readonly passedTrials = new WeakSet<object>();
  readonly unevenReads = new WeakMap<object, number>();
  readonly fencing: Fencing;
  readonly ids: RowIds;
  readonly recovery: Recovery;
  readonly logical: Logical;
  readonly ddlRecovery = new DdlRecovery(this);
  readonly keyUpkeep = new KeyUpkeep(this);
  readonly familyUpkeep = new FamilyUpkeep(this);
  readonly snapshots: Snapshots;
  readonly sharedReads: SharedReads;
  /** For the sessions that are kept to the listed tables. */
  readonly listedTablesOnly: ListedTablesOnly;
  readonly warnings: string[] = [];
  readonly sessions = new Sessions();
  readonly lockWatch: LockWatch;
  readonly underWay: UnderWay[] = [];
  #timer: NodeJS.Timeout | undefined;
  #running = 0;
  #onIdle: (() => void) | undefined;
  #closing: Promise<void> | undefined;

  /** One that `serves` no statements leaves the routers of release 0.1 at work. `file` stands in for the shard file. */
  static async open(
    options: RouterOptions,
    { serves = !options.reshardOnly, file }: { serves?: boolean; file?: ShardFile } = {},
  ): Promise<Runtime> {
    const runtime = new Runtime(options, file ?? (await loadShardFile(options.config)));
    try {
      await runtime.catalog.open();
      for (const table of runtime.catalog.layout.tables.values()) {
        await runtime.ids.check(table).catch((error) => {
          // The check is made again before the table's first ID.
          if (!hasCode(error, 'SEGMINT_UNAVAILABLE')) throw error;
          runtime.warn(messageOf(error));
        });
      }
      const checked = checkRights(runtime.sources.all, !options.reshardOnly, (message) => runtime.warn(message));
      await Promise.all([checked, runtime.recovery.run()]);
      if (serves && (await shutOutOldRouters(runtime, runtime.fencing.router))) await runtime.recovery.run();
      await runtime.lockWatch.look();
    } catch (error) {
      await runtime.close();
      throw error;
    }
    void runtime.ddlRecovery.run();
    void runtime.keyUpkeep.run();
    let ticks = 0;
    runtime.#timer = setInterval(() => {
      // While the first source is down the last layout stays in use, and statements report the outage.
      void runtime.catalog
        .refresh({ thorough: ++ticks % ticksPerThoroughRefresh === 0 })
        .catch(() => {})
        .then(() => runtime.lockWatch.look())
        .then(() => runtime.ddlRecovery.run());
      void runtime.keyUpkeep.run();
      void runtime.familyUpkeep.run();
      void runtime.recovery.run();
      if (ticks % ticksPerUpkeep === 1) void runtime.snapshots.upkeep();
    }, options.refreshIntervalMs ?? 1000).unref();
    return runtime;
  }

  private constructor(options: RouterOptions, file: ShardFile) {
    this.options = options;
    this.limits = limitsOf(options);
    this.crossSourceLockWaitSeconds = options.crossSourceLockWaitSeconds ?? 2;
    this.sources = Sources.open(file.sources, options.driver ?? {});
    this.binder = new Binder(options.cachedCharacters);
    this.planners = this.plannersBySettings.get(this.sources.borrower.settings, undefined);
    const warn = (message: string): void => this.warn(message);
    this.catalog = new Catalog(options.config, file, this.sources, {
      shape: (table) => this.fencing.shape(table),
      recordRenames: (records) => this.fencing.recordRenames(records),
      firstUse: (table) => this.ids.firstUse(table),
      warn,
    });
    this.fencing = new Fencing(this, this.planners);
    this.ids = new RowIds(options.ids, this.sources, this.catalog.records, this.fencing.router);
    this.recovery = new Recovery(this.sources, warn);
    this.snapshots = new Snapshots(this.sources, this.recovery, warn);
    this.sharedReads = new SharedReads(this.sources, this.snapshots);
    this.logical = new Logical(this, { isConfined: options.ownDatabaseOnly === true });
    this.lockWatch = new LockWatch(this.sources, options.refreshIntervalMs ?? 1000, () => {
      for (const each of this.underWay) void markLate(each, this);
    });
    this.listedTablesOnly = new ListedTablesOnly(this.sources);
  }

  /** The same parts, but with connections that take a session's settings. */
  viewFor(borrower: Borrower): RuntimeView {
    return { ...this, sources: this.sources.lentTo(borrower), warn: (message) => this.warn(message) };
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
    await this.ids.holder.close();
    this.fencing.close();
    await this.sources.close();
  }
}
