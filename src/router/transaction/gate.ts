import { isMysqlError } from '../../mysql/errors.js';
import type { Link } from '../backend/link.js';
import type { Source } from '../backend/source.js';
import type { Sources } from '../backend/sources.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { Branch } from './branch.js';
import { withOwnTables } from './own-tables.js';
import type { Presence } from './presence.js';

/** A server drops a router that has closed the gate and is silent for this long. */
const silenceSeconds = 3;

/**
 * Goes in one message with the COMMIT that decides, so that a router can't freeze in between. Meeting the duplicate takes a
 * shared lock on it. A SELECT would fail in a transaction whose snapshot is older than the table.
 */
export const passGateSql = "INSERT IGNORE INTO segmint_tallies (peer, slot) VALUES ('', 0)";
const closeGateSql = "INSERT INTO segmint_tallies (peer, slot) VALUES ('', 0) ON DUPLICATE KEY UPDATE commits = 0";

interface Closure {
  users: number;
  /** The transactions that hold the locks. Undefined if another router kept them too long. */
  readonly holders: Promise<Branch[] | undefined>;
}

/**
 * Stops every router from deciding commits across sources for a moment. The gate is a row on each source. InnoDB queues
 * those who lock it, so neither readers nor writers starve.
 */
export class Gate {
  readonly #sources: Sources;
  readonly #presence: Presence;
  #next: Closure | undefined;

  constructor(sources: Sources, presence: Presence) {
    this.#sources = sources;
    this.#presence = presence;
  }

  /** Those who come while the gate is being closed share that closure. Undefined if it was not closed in time. */
  async whileClosed<T>(work: () => Promise<T>): Promise<T | undefined> {
    const closure = (this.#next ??= { users: 0, holders: this.#close().finally(() => (this.#next = undefined)) });
    closure.users++;
    const holders = await closure.holders;
    try {
      return holders && (await work());
    } finally {
      if (--closure.users === 0) open(holders ?? []);
    }
  }

  /**
   * Only whoever holds the first source's part asks for the others, so two routers can't each hold a part. Leaves out a
   * source that is down or refuses.
   */
  async #close(): Promise<Branch[] | undefined> {
    const holders: Branch[] = [];
    let isTaken = false;
    const closeOn = async (source: Source): Promise<void> => {
      const link = await this.#presence.borrow(source, 'control');
      if (!link) return;
      const holder = briefTransaction(link, undefined);
      try {
        await this.#presence.ask(
          source.name,
          withOwnTables(source, () => holder.query(closeGateSql)),
        );
        holders.push(holder);
      } catch (error) {
        void holder.rollback();
        isTaken ||= isMysqlError(error, 'ER_LOCK_WAIT_TIMEOUT', 'ER_LOCK_DEADLOCK');
      }
    };
    const left = this.#presence.among(this.#sources);
    while (left.length > 0 && !isTaken) await Promise.all(left.splice(0, holders[0] ? left.length : 1).map(closeOn));
    return isTaken ? void open(holders) : holders;
  }
}

/** A transaction of the router's own, which neither waits long for a lock nor keeps one long if the router freezes. */
export function briefTransaction(link: Link, isolation: TransactionOptions['isolation']): Branch {
  const branch = new Branch(link, { isolation });
  branch.set({ wait_timeout: silenceSeconds, innodb_lock_wait_timeout: 1 });
  return branch;
}

function open(holders: readonly Branch[]): void {
  for (const holder of holders) holder.commitAlone().catch(() => {});
}
