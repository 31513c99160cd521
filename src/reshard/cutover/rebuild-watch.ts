import { isMysqlError } from '../../mysql/errors.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import { isBusy, type ReshardConnection, type ReshardSource } from '../../mysql/reshard-connection.js';
import { savepointFreesTables } from '../../mysql/reshard-session.js';
import type { RowFormat } from '../../mysql/row-format.js';
import { settle } from '../../settle.js';
import type { Move } from '../job/move.js';
import { Tampered } from '../verify/check-tampering.js';

/** A snapshot keeps the server from purging, so each is soon replaced by the next. */
const renewMs = 3000;
const silenceSeconds = 30;

/**
 * Notices a TRUNCATE of a move's old or new tables, or of a partition, which fires no trigger. A snapshot can't read a
 * table that was rebuilt after it was taken, so an unbroken chain of snapshots shows that none was. EXCHANGE
 * PARTITION and RENAME put an older table in the place of one, so each snapshot must also see the same ends twice.
 */
export class RebuildWatch {
  readonly #move: Move;
  #snapshots = new Map<ReshardSource, ReshardConnection>();
  #ends = new Map<ReshardSource, string>();
  #checked: Promise<void> = Promise.resolve();

  static async during<T>(move: Move, work: (watch: RebuildWatch) => Promise<T>): Promise<T> {
    const watch = new RebuildWatch(move);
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

  private constructor(move: Move) {
    this.#move = move;
  }

  /** Fails if a table may have been rebuilt since the watch began. Once it has failed, it always does. */
  check(): Promise<void> {
    return (this.#checked = this.#checked.then(() => this.#renew()));
  }

  async #renew(): Promise<void> {
    const earlier = this.#snapshots;
    const earlierEnds = this.#ends;
    this.#snapshots = new Map();
    this.#ends = new Map();
    try {
      await settle(
        this.#move.sources.map(async (source) => {
          const connection = await source.connectForReshard();
          this.#snapshots.set(source, connection);
          await connection.query(`SET wait_timeout = ${silenceSeconds}; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
            START TRANSACTION WITH CONSISTENT SNAPSHOT`);
          this.#ends.set(source, await this.#readEnds(source, connection, 'first'));
          const before = earlier.get(source);
          if (before && (await this.#readEnds(source, before, 'last')) !== earlierEnds.get(source))
            throw this.#tampered(source);
        }),
      );
    } finally {
      await abandon(earlier);
    }
  }

  /** When each table and partition was made, and its first and last rows. */
  async #readEnds(source: ReshardSource, snapshot: ReshardConnection, look: 'first' | 'last'): Promise<string> {
    const formats = new Map<string, RowFormat>();
    for (const job of this.#move.jobs) {
      for (const [at, { table }] of [...job.nodes.entries()].filter(([, node]) => node.source === source.name))
        formats.set(table, at < job.state.from.length ? job.formats.old : job.formats.new);
    }
    const names = [...formats.keys()].map(quoteValue);
    // A read of several partitions may check only the first against the snapshot. A plain table has one row here.
    const parts = await source.control<{ name: string; part: string | null }[]>(
      `SELECT table_name AS name, IFNULL(subpartition_name, partition_name) AS part, CONCAT(create_time) AS made
        FROM information_schema.partitions WHERE table_schema = DATABASE() AND table_name IN (${names.join(',')})
        ORDER BY 1, 2`,
    );
    const reads = parts.flatMap(({ name, part }) => {
      const from = `${quoteName(name)} ${part ? `PARTITION (${quoteName(part)})` : ''}`;
      const { digest = '0', primaryKey = [] } = formats.get(name) ?? {};
      const orders = ['ASC', 'DESC'].map((way) => primaryKey.map((column) => `${quoteName(column.name)} ${way}`));
      return orders.map((order) => `SELECT ${digest} FROM ${from} ORDER BY ${order.join() || 1} LIMIT 1`);
    });
    if (new Set(parts.map(({ name }) => name)).size < names.length) throw this.#tampered(source);
    // Going back to the savepoint frees each table. Keeping one would hold up the runner's own DDL, or deadlock with it.
    const comparesRows = await savepointFreesTables(source);
    if (!comparesRows && look === 'first') return JSON.stringify([parts, []]);
    const results = await snapshot
      .query<unknown[]>(['SAVEPOINT unlocked', ...reads.flatMap((read) => [read, 'ROLLBACK TO unlocked'])].join(';'))
      .catch((error) => {
        throw isMysqlError(error, 'ER_TABLE_DEF_CHANGED') || isBusy(error) ? this.#tampered(source) : error;
      });
    return JSON.stringify([parts, comparesRows ? results.filter(Array.isArray) : []]);
  }

  #tampered({ name }: ReshardSource): Tampered {
    return new Tampered(
      `A table of ${this.#move.name} on source ${name} was truncated, rebuilt, swapped or locked during the finish. Run segmint reshard verify`,
    );
  }
}

async function abandon(snapshots: ReadonlyMap<ReshardSource, ReshardConnection>): Promise<void> {
  await Promise.all(Array.from(snapshots.values(), (connection) => connection.abandon()));
}
