import { groupBy } from '../../group-by.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteName } from '../../mysql/quote.js';
import { asText, type Link } from '../backend/link.js';
import type { Source } from '../backend/source.js';
import type { Sources } from '../backend/sources.js';
import type { Table } from '../catalog/table.js';
import type { LockWatch, Patience } from './lock-watch.js';

export interface WantedLock {
  readonly table: Table;
  readonly writes: boolean;
}

/** Long enough for those who wait for a WRITE lock to see that it has been let go. */
const retryMs = 100;
/** How long a try waits for marks. It doubles whenever that runs out, so that transactions of any length come to their end. */
const firstMarksMs = 1000;
/** After a try this long it leaves the queue too: one that it waits for may need a newcomer, as a stream's reader may. */
const longMarksMs = 8000;
const freeAll = 'UNLOCK TABLES; DO RELEASE_ALL_LOCKS()';

/** What one LOCK TABLES holds. A READ lock is a real one on every shard. For WRITE, see `LockWatch`. */
export class TableLocks {
  /** For each table, whether it may be written. */
  readonly tables: ReadonlyMap<string, boolean>;
  readonly #sources: Sources;
  readonly #watch: LockWatch;
  readonly #wanted: readonly WantedLock[];
  readonly #links = new Map<Source, Link>();
  #isSignalling = false;
  #marksMs = firstMarksMs;

  constructor(sources: Sources, watch: LockWatch, wanted: readonly WantedLock[]) {
    const byName = new Map(
      wanted.toSorted((a, b) => Number(a.writes) - Number(b.writes)).map((each) => [each.table.name, each]),
    );
    this.#sources = sources;
    this.#watch = watch;
    this.#wanted = [...byName.values()];
    this.tables = new Map(this.#wanted.map(({ table, writes }) => [table.name, writes]));
  }

  /**
   * One that we wait for may be waiting for a row of one that waits for us, perhaps on another source, which no server
   * can see. So each try has an end, and gives up all but its place in the queue.
   */
  async take(patience: Patience): Promise<void> {
    try {
      this.#isSignalling = this.#written.length > 0;
      if (this.#isSignalling) await this.#watch.raise();
      while (!(await this.#try(patience))) {
        await this.#giveWay();
        await patience.pause(retryMs);
      }
    } catch (error) {
      await this.release();
      throw error;
    }
  }

  async ping(): Promise<void> {
    await Promise.all([...this.#links.values()].map((link) => link.query('DO 1')));
  }

  /** Never fails. */
  async release(): Promise<void> {
    const free = (link: Link): Promise<unknown> =>
      link
        .query(freeAll)
        .catch(() => {})
        .then(() => link.release());
    await Promise.all([...this.#links.values()].map(free));
    if (this.#isSignalling) this.#watch.lower();
    this.#isSignalling = false;
  }

  get #written(): WantedLock[] {
    return this.#wanted.filter(({ writes }) => writes);
  }

  async #giveWay(): Promise<void> {
    const sql = this.#marksMs > longMarksMs ? freeAll : 'UNLOCK TABLES';
    await Promise.all([...this.#links.values()].map((link) => link.query(sql)));
    const releases = this.#written.map(({ table }) => `RELEASE_LOCK(${this.#watch.lockOf(table.name)})`);
    if (releases.length > 0) await this.#links.get(this.#sources.first)?.query(`DO ${releases.join()}`);
  }

  async #try(patience: Patience): Promise<boolean> {
    const written = this.#written;
    const read = this.#wanted.filter(({ writes }) => !writes);
    const ask = async (conditions: string[]): Promise<boolean> => {
      const link = await this.#linkTo(this.#sources.first);
      return (await link.query<string[][]>(`SELECT ${conditions.join(' AND ')}`, asText))[0][0]?.[0] === '1';
    };
    const lockOf = ({ table }: WantedLock): string => this.#watch.lockOf(table.name);
    try {
      if (written.length > 0) {
        const names = written.map(({ table }) => table.name);
        // Whoever has a table's place in the queue, it holds up newcomers.
        const queues = names.map((name) => `GET_LOCK(${this.#watch.queueOf(name)}, 0) >= 0`);
        if (!(await ask([...queues, ...written.map((each) => `GET_LOCK(${lockOf(each)}, 0)`)]))) return false;
        if (!(await this.#watch.outwaitMarks(names, this.#marksMs, patience))) {
          this.#marksMs *= 2;
          return false;
        }
        // Taking the real lock for a moment outwaits the transactions and READ locks that came before the named one.
        await this.#lockShards(written, 'WRITE');
      }
      if (read.length === 0) return true;
      await this.#lockShards(read, 'READ');
      return await ask(read.map((each) => `IS_FREE_LOCK(${lockOf(each)})`));
    } catch (error) {
      if (isMysqlError(error, 'ER_LOCK_WAIT_TIMEOUT', 'ER_LOCK_DEADLOCK')) return false;
      throw error;
    }
  }

  async #lockShards(locks: readonly WantedLock[], mode: 'READ' | 'WRITE'): Promise<void> {
    const bySource = groupBy(
      locks.flatMap(({ table }) => table.nodes),
      ({ source }) => source,
    );
    for (const name of [...bySource.keys()].sort()) {
      const link = await this.#linkTo(this.#sources.get(name));
      const shards = (bySource.get(name) ?? []).map(({ table }) => `${quoteName(table)} ${mode}`);
      await link.query(`LOCK TABLES ${shards.join()}${mode === 'WRITE' ? '; UNLOCK TABLES' : ''}`);
    }
  }

  async #linkTo(source: Source): Promise<Link> {
    let link = this.#links.get(source);
    if (link) return link;
    this.#links.set(source, (link = await source.acquireForLocks()));
    await link.query('SET lock_wait_timeout = 1');
    return link;
  }
}
