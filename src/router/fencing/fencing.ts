import { refuse } from '../../mysql/errors.js';
import type { Link } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import { isFinished } from '../catalog/reshard-state.js';
import type { Table } from '../catalog/table.js';
import type { Call, Result } from '../execute/call.js';
import type { WriteHeader } from '../execute/header.js';
import type { Write } from '../execute/write.js';
import type { Runtime } from '../session/runtime.js';
import type { Dml } from '../sql/ast.js';
import { keepLocks, readsRows } from './delay-cutover.js';
import { staleState } from './fences.js';
import { checkFences, leaseMs } from './freshness.js';
import { GateWait } from './gate-wait.js';
import { Job } from './job.js';
import { ReadSwitch } from './read-switch.js';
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

export function createPhases(runtime: Runtime): Phases {
  return new Phases(runtime);
}

/** What a reshard changes in the running of a statement. docs/resharding-design.md gives the reasoning. */
export class Phases {
  readonly #runtime: Runtime;
  readonly #repairer: Repairer;
  readonly #readSwitch = new ReadSwitch();
  readonly #gate: GateWait;
  readonly #marks = new WriterMarks();
  #summary: Summary | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#repairer = new Repairer(runtime);
    this.#gate = new GateWait(runtime);
  }

  /** Adjusts a table each time that its record is loaded. */
  async shape(table: Table): Promise<Table> {
    if (!table.reshard || !table.schema) return table;
    const job = new Job(this.#runtime, table);
    if (job.unknownSource) await this.#runtime.catalog.learnSources().catch(() => {});
    this.#repairer.wake();
    return table.reshard.phase === 'finished' ? job.after : table;
  }

  /** Whether the statement must go through `run`. */
  concerns({ layout, transaction }: Call): boolean {
    return this.#known.moving.length > 0 || (transaction?.firstLayout ?? layout) !== layout;
  }

  /** Whether no reshard can have finished since the call's layout was read. If not, `checkRead` must ask. */
  trusts({ layout }: Call): boolean {
    return layout === this.#known.layout && !this.#known.finishing && this.#runtime.catalog.unconfirmedMs < leaseMs;
  }

  /** Holds the statement back while the runner takes a lock, and gives it the layout to go on with. */
  enter(call: Call, retrying: boolean): Promise<Call> {
    return this.#gate.pass(call, this.#known.moving, retrying);
  }

  /** Runs a statement that a reshard concerns. A `repeatable` read may be tried on the new layout first. */
  async run<T>(call: Call, repeatable: boolean, run: (call: Call) => Promise<T>): Promise<T> {
    const root = call.statement.root as Dml;
    const { transaction, layout } = call;
    const reading = root.kind === 'query';
    const write = (): Promise<T> => run(call).finally(() => this.#repairer.wake());
    if (!transaction) {
      if (!reading) return write();
      const switched = repeatable && (await this.#readSwitch.attempt(call, run));
      return switched ? switched.result : run(call);
    }
    const first = transaction.firstLayout ?? layout;
    const result = await (reading ? run(call.with({ layout: layoutForSnapshot(call, first) })) : write());
    const reads = reading || readsRows(root);
    if (reads && first !== layout) await checkSnapshot(call, first);
    // A write that matched nothing has locked gaps, and fired no trigger.
    if (reads || !changedRows(call, result)) await keepLocks(call);
    return result;
  }

  /** Throws if a table that the call used has moved on. */
  async checkRead(call: Call): Promise<void> {
    if (!this.trusts(call)) await checkFences(call, [...call.touched]);
  }

  /** The same, once a statement has given its result. */
  async checkResult(call: Call, result: unknown): Promise<void> {
    if (!changedRows(call, result)) return this.checkRead(call);
    // Alone, a write that changed rows got past the triggers, and so came in time.
    if (!call.transaction) return;
    await this.checkRead(call).catch((error) =>
      this.isStale(error) ? abortTransaction(call, 'A table') : Promise.reject(error),
    );
  }

  /** Whether a lone write must be checked before it commits: no trigger guards the shards that it only reads. */
  guards({ transaction, layout }: Call, { nodes, changes }: Write): boolean {
    return !transaction && nodes.length > changes.length && layout.tables.size > 0;
  }

  /** Whether some table's triggers take writes only from connections that have its mark. */
  get needsMarks(): boolean {
    return this.#known.marking;
  }

  /** Whether a write outside a transaction may be sent at once, without `makeReady`. */
  isReady(call: Call, link: Link): boolean {
    return !this.needsMarks && this.trusts(call) && this.#marks.hasWritten(link);
  }

  /**
   * Readies a connection for a write, and checks the layout last. Cleanup closes the writers' connections that have
   * been idle since the cutover, so a process that was paused after this check can't write once the triggers are gone.
   */
  async makeReady(call: Call, writes: readonly Write[], link: Link): Promise<void> {
    await this.#marks.send(link, writes, { autocommit: !call.transaction });
    const nodes = writes.flatMap((write) => write.nodes);
    if (!this.trusts(call)) await checkFences(call, nodes);
  }

  /** Whether an error means that the layout was stale and nothing changed. */
  isStale(error: unknown): boolean {
    return (error as { sqlState?: string } | undefined)?.sqlState === staleState;
  }

  checkDdl(table: Table): void {
    if (table.reshard) refuse(`DDL on ${table.name} during its reshard; run segmint reshard cleanup or rollback first`);
  }

  close(): void {
    this.#repairer.close();
  }

  get #known(): Summary {
    const { layout } = this.#runtime.catalog;
    if (this.#summary?.layout === layout) return this.#summary;
    const moving = [...layout.tables.values()].filter(({ reshard }) => reshard);
    if (moving.length > 0) this.#repairer.wake();
    const finishing = moving.some(({ reshard }) => reshard!.phase === 'finishing');
    const marking = moving.some(({ reshard }) => isFinished(reshard!) && reshard!.from.length > 1);
    return (this.#summary = { layout, moving, finishing, marking });
  }
}

function changedRows({ statement }: Call, result: unknown): boolean {
  if (statement.root.kind === 'query') return false;
  const [outcome] = [result].flat() as Result;
  return !!(Array.isArray(outcome) ? outcome.length : (outcome as WriteHeader | undefined)?.affectedRows);
}
