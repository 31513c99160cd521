import { isMysqlError } from '../../mysql/errors.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import { isBusy, type ReshardConnection, type ReshardSource } from '../../mysql/reshard-connection.js';
import type { Job } from '../../router/shard-io.js';
import { Tampered } from '../verify/check-tampering.js';

/** A snapshot keeps the server from purging, so each is soon replaced by the next. */
const renewMs = 3000;
const silenceSeconds = 30;

/**
 * Notices a TRUNCATE of a job's old or new tables, or of a partition, which fires no trigger. A snapshot can't read a
 * table that was rebuilt after it was taken, so an unbroken chain of snapshots shows that none was.
 */
export class RebuildWatch {
  readonly #job: Job;
  #snapshots = new Map<ReshardSource, ReshardConnection>();
  #checked: Promise<void> = Promise.resolve();

  static async during<T>(job: Job, work: (watch: RebuildWatch) => Promise<T>): Promise<T> {
    const watch = new RebuildWatch(job);
    const timer = setInterval(() => watch.check().catch(() => {}), renewMs);
    try {
      await watch.check();
      return await work(watch);
    } finally {
      clearInterval(timer);
      await watch.#checked.catch(() => {});
      await abandon(watch.#snapshots);
    }
  }

  private constructor(job: Job) {
    this.#job = job;
  }

  /** Fails if a table may have been rebuilt since the watch began. Once it has failed, it always does. */
  check(): Promise<void> {
    return (this.#checked = this.#checked.then(() => this.#renew()));
  }

  async #renew(): Promise<void> {
    const earlier = this.#snapshots;
    this.#snapshots = new Map();
    try {
      for (const source of this.#job.sources()) {
        const connection = await source.connectForReshard();
        this.#snapshots.set(source, connection);
        await connection.query(`SET wait_timeout = ${silenceSeconds}; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
          START TRANSACTION WITH CONSISTENT SNAPSHOT`);
      }
      for (const [source, connection] of earlier) await this.#readTables(source, connection);
    } finally {
      await abandon(earlier);
    }
  }

  async #readTables(source: ReshardSource, snapshot: ReshardConnection): Promise<void> {
    const { nodes, format, table } = this.#job;
    const names = nodes.filter((node) => node.source === source.name).map((node) => quoteValue(node.table));
    // A read of several partitions may check only the first against the snapshot. A plain table has one row here.
    const parts = await source.control<{ name: string; part: string | null }[]>(
      `SELECT table_name AS name, IFNULL(subpartition_name, partition_name) AS part FROM information_schema.partitions
        WHERE table_schema = DATABASE() AND table_name IN (${names.join(',')})`,
    );
    const reads = parts.map(
      ({ name, part }) =>
        `SELECT 1 FROM ${quoteName(name)} ${part ? `PARTITION (${quoteName(part)})` : ''} ORDER BY ${format.order} LIMIT 1`,
    );
    const tampered = `A table of ${table.name} on source ${source.name} was truncated, rebuilt or locked during the finish. Run segmint reshard verify`;
    if (new Set(parts.map(({ name }) => name)).size < names.length) throw new Tampered(tampered);
    await snapshot.query(reads.join(';')).catch((error) => {
      throw isMysqlError(error, 'ER_TABLE_DEF_CHANGED') || isBusy(error) ? new Tampered(tampered) : error;
    });
  }
}

async function abandon(snapshots: ReadonlyMap<ReshardSource, ReshardConnection>): Promise<void> {
  await Promise.all(Array.from(snapshots.values(), (connection) => connection.abandon()));
}
