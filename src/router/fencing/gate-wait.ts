import { quoteValue } from '../../mysql/quote.js';
import type { Layout } from '../catalog/layout.js';
import { isFinished, isGated } from '../catalog/reshard-state.js';
import type { Table } from '../catalog/table.js';
import type { Attempt } from './attempt.js';
import type { Cluster } from './cluster.js';
import { reopenAbandoned } from './fences.js';
import type { Jobs } from './job.js';
import { abortTransaction } from './snapshots.js';

/** A router's side of the runner's gate: new statements wait while the record of their table is locked. */
export class GateWait {
  readonly #cluster: Cluster;
  readonly #jobs: Jobs;
  #waiting: Promise<void> | undefined;

  constructor(cluster: Cluster, jobs: Jobs) {
    this.#cluster = cluster;
    this.#jobs = jobs;
  }

  /** Gives the layout to go on with. `moving` are the tables that are being resharded. */
  async pass(attempt: Attempt, moving: readonly Table[], retrying: boolean): Promise<Layout> {
    const { transaction, bound } = attempt;
    // A transaction that is under way is what the runner waits for.
    const gated = moving.filter(
      ({ name, reshard }) =>
        reshard &&
        isGated(reshard) &&
        (retrying || (transaction ? !transaction.firstLayout : bound.statement.sql.includes(name))),
    );
    if (gated.length === 0) return attempt.layout;
    await (this.#waiting ??= this.#awaitRecords(moving).finally(() => (this.#waiting = undefined)));
    for (const table of retrying ? gated : []) {
      const job = this.#jobs.of(table);
      // A transaction keeps its lock on the fence that turned it back, so that can't open until it ends.
      const letGo = async (): Promise<unknown> =>
        transaction && abortTransaction(transaction, table.name).catch(() => {});
      if (!isFinished(job.state)) await reopenAbandoned(job, job.oldSources, letGo).catch(() => {});
    }
    return this.#cluster.catalog.layout;
  }

  /** Only speed depends on this, so a failure is no reason to stop. */
  async #awaitRecords(tables: readonly Table[]): Promise<void> {
    const { catalog, sources } = this.#cluster;
    const names = tables.map(({ name }) => quoteValue(name)).join(',');
    const sql = `SELECT name, version FROM segmint_layouts WHERE name IN (${names}) LOCK IN SHARE MODE`;
    const rows = await sources.first.control<{ name: string; version: string }[]>(sql).catch(() => []);
    const changed = rows.some(({ name, version }) => catalog.layout.tables.get(name)?.version !== Number(version));
    if (changed) await catalog.refresh().catch(() => {});
  }
}
