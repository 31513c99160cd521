import type mysql from 'mysql2';
import type { Link } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import { isFinished, keptBy } from '../catalog/reshard-state.js';
import type { Table, TableRecord } from '../catalog/table.js';
import type { Write } from '../plan/command.js';
import type { Planners } from '../route/planners.js';
import type { Attempt } from './attempt.js';
import type { Cluster } from './cluster.js';
import { delayCutover, readsRows } from './delay-cutover.js';
import { staleState } from './fences.js';
import { checkFences, leaseMs } from './freshness.js';
import { GateWait } from './gate-wait.js';
import { Jobs } from './job.js';
import { ReadSwitch } from './read-switch.js';
import { recordRenames } from './renames.js';
import { Repairer } from './repairer.js';
import { abortTransaction, checkSnapshot, layoutForSnapshot } from './snapshots.js';
import { WriterMarks } from './writer-marks.js';

interface Summary {
  readonly layout: Layout;
  /** The tables that are being resharded. */
  readonly moving: readonly Table[];
  readonly finishing: boolean;
  readonly marking: boolean;
}

/** What a reshard changes in the running of a statement. docs/resharding-design.md gives the reasoning. */
export class Fencing {
  readonly #cluster: Cluster;
  readonly #jobs: Jobs;
  readonly #repairer: Repairer;
  readonly #readSwitch: ReadSwitch;
  readonly #gate: GateWait;
  readonly #marks = new WriterMarks();
  #summary: Summary | undefined;

  constructor(cluster: Cluster, planners: Planners) {
    this.#cluster = cluster;
    this.#jobs = new Jobs(cluster);
    this.#readSwitch = new ReadSwitch(this.#jobs, planners);
    this.#repairer = new Repairer(cluster, this.#jobs);
    this.#gate = new GateWait(cluster, this.#jobs);
  }

  /** The name that this router's writing connections go by. */
  get router(): string {
    return this.#marks.router;
  }

  /** Adjusts a table each time that its record is loaded. */
  async shape(table: Table): Promise<Table> {
    if (!table.reshard || !table.schema) return table;
    const job = this.#jobs.of(table);
    if (job.unknownSource) await this.#cluster.catalog.learnSources().catch(() => {});
    this.#repairer.wake();
    return table.reshard.phase === 'finished' && job.kept > 0 ? job.after : table;
  }

  /** Brings the records up to date with the tables that a runner has renamed. Says whether any was behind. */
  recordRenames(records: readonly TableRecord[]): Promise<boolean> {
    return recordRenames(this.#cluster, records);
  }

  /** Whether the statement must go through `run`. */
  concerns({ layout, transaction }: Attempt): boolean {
    return this.#known().moving.length > 0 || (transaction?.firstLayout ?? layout) !== layout;
  }

  /** Whether no reshard can have finished since the attempt's layout was read. If not, `checkRead` must ask. */
  trusts({ layout }: Attempt): boolean {
    const known = this.#known();
    return layout === known.layout && !known.finishing && this.#cluster.catalog.unconfirmedMs < leaseMs;
  }

  /** Holds the statement back while the runner takes a lock, and gives it the layout to go on with. */
  enter(attempt: Attempt, retrying: boolean): Promise<Layout> {
    return this.#gate.pass(attempt, this.#known().moving, retrying);
  }

  /** Runs a statement that a reshard concerns. A `repeatable` read may be tried on the new layout first. */
  async run<T>(attempt: Attempt, repeatable: boolean, run: (layout: Layout) => Promise<T>): Promise<T> {
    const root = attempt.bound.statement.root;
    const { transaction, layout } = attempt;
    const reading = root.kind === 'query';
    const write = (): Promise<T> => run(layout).finally(() => this.#repairer.wake());
    if (!transaction) {
      if (!reading) return write();
      const switched = repeatable && (await this.#readSwitch.read(attempt, run));
      return switched ? switched.result : run(layout);
    }
    const first = transaction.firstLayout ?? layout;
    const result = await (reading ? run(layoutForSnapshot(layout, first)) : write());
    const reads = reading || readsRows(root);
    if (reads && first !== layout) await checkSnapshot(attempt, transaction, first);
    // A write that matched nothing has locked gaps, and fired no trigger.
    if (reads || !changedRows(attempt, result)) await delayCutover(attempt, transaction);
    return result;
  }

  /** Throws if a table that the attempt used has moved on. */
  async checkRead(attempt: Attempt): Promise<void> {
    if (!this.trusts(attempt)) await checkFences(this.#cluster, attempt.layout, [...attempt.touched]);
  }

  /** The same, once a statement has given its result. */
  async checkResult(attempt: Attempt, result: unknown): Promise<void> {
    if (!changedRows(attempt, result)) return this.checkRead(attempt);
    // Alone, a write that changed rows got past the triggers, and so came in time.
    const { transaction } = attempt;
    if (!transaction) return;
    await this.checkRead(attempt).catch((error) =>
      this.isStale(error) ? abortTransaction(transaction, 'A table') : Promise.reject(error),
    );
  }

  /** Whether a lone write must be checked before it commits: no trigger guards the shards that it only reads. */
  guards({ transaction, layout }: Attempt, { nodes, changes }: Write): boolean {
    return !transaction && nodes.length > changes.length && layout.tables.size > 0;
  }

  /** Whether some table's triggers take writes only from connections that have its mark. */
  get needsMarks(): boolean {
    return this.#known().marking;
  }

  /** Whether a write outside a transaction may be sent at once, without `makeReady`. */
  isReady(attempt: Attempt, link: Link): boolean {
    return !this.needsMarks && this.trusts(attempt) && this.#marks.hasWritten(link);
  }

  /**
   * Readies a connection for a write, and checks the layout last. Cleanup closes the writers' connections that have
   * been idle since the cutover, so a process that was paused after this check can't write once the triggers are gone.
   */
  async makeReady(attempt: Attempt, writes: readonly Write[], link: Link): Promise<void> {
    await this.#marks.send(link, writes, { autocommit: !attempt.transaction });
    const nodes = writes.flatMap((write) => write.nodes);
    if (!this.trusts(attempt)) await checkFences(this.#cluster, attempt.layout, nodes);
  }

  /** Whether an error means that the layout was stale and nothing changed. */
  isStale(error: unknown): boolean {
    return (error as { sqlState?: string } | undefined)?.sqlState === staleState;
  }

  close(): void {
    this.#repairer.close();
  }

  #known(): Summary {
    const { layout } = this.#cluster.catalog;
    if (this.#summary?.layout === layout) return this.#summary;
    const moving = [...layout.tables.values()].filter(({ reshard }) => reshard);
    if (moving.length > 0) this.#repairer.wake();
    const finishing = moving.some(({ reshard }) => reshard?.phase === 'finishing');
    const marking = moving.some(({ reshard }) => reshard && isFinished(reshard) && keptBy(reshard) > 0);
    return (this.#summary = { layout, moving, finishing, marking });
  }
}

function changedRows({ bound }: Attempt, result: unknown): boolean {
  if (bound.statement.root.kind === 'query') return false;
  const [outcome] = [result].flat() as unknown[];
  return !!(Array.isArray(outcome) ? outcome.length : (outcome as mysql.ResultSetHeader | undefined)?.affectedRows);
}
