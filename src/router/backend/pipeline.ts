import { beforeWrites } from '../../stages.js';
import type { Value } from '../../mysql/quote.js';
import { notePointRead } from './bulk-turn.js';
import type { Answer, Link, RowOptions } from './link.js';
import { Borrower, type SessionSettings } from './session-settings.js';

interface Read {
  readonly sql: string;
  readonly options: RowOptions | undefined;
  readonly values: readonly Value[] | undefined;
  /** Makes the read on a connection of its own. */
  readonly apart: () => Promise<Answer>;
  readonly resolve: (answer: Answer | Promise<Answer>) => void;
  readonly reject: (error: unknown) => void;
  settled: boolean;
}

const maxBatch = 32;
/** With so many batches under way, the next waits for one of them, and grows meanwhile. But not for longer than this. */
const busyBatches = 2;
const maxWaitMs = 2;
/** After this, the reads that wait behind a slow one are made apart. It may be waiting for a lock that their callers hold. */
const stallMs = 50;

/**
 * Sends the point reads of one turn of the event loop over one connection in one write, since system calls are most of
 * their cost. Only reads that change nothing belong here, so making one twice does no harm.
 */
export class Pipeline {
  readonly #acquire: (borrower: Borrower) => Promise<Link>;
  /** By the key of their settings. */
  readonly #gathering = new Map<string, Read[]>();

  readonly #waiting: (() => void)[] = [];
  #underWay = 0;

  constructor(acquire: (borrower: Borrower) => Promise<Link>) {
    this.#acquire = acquire;
  }

  read(
    settings: SessionSettings,
    sql: string,
    options: Read['options'],
    values: Read['values'],
    apart: Read['apart'],
  ): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const read = { sql, options, values, apart, resolve, reject, settled: false };
      const open = this.#gathering.get(settings.key);
      if (open && open.length < maxBatch) return void open.push(read);
      const batch = [read];
      this.#gathering.set(settings.key, batch);
      beforeWrites(() => this.#sendInTurn(settings, batch));
    });
  }

  #sendInTurn(settings: SessionSettings, batch: Read[]): void {
    if (this.#underWay < busyBatches || batch.length === maxBatch) return this.#send(settings, batch);
    const go = (): void => {
      clearTimeout(timer);
      this.#waiting.splice(this.#waiting.indexOf(go), 1);
      this.#send(settings, batch);
    };
    const timer = setTimeout(go, maxWaitMs);
    this.#waiting.push(go);
  }

  #send(settings: SessionSettings, batch: Read[]): void {
    if (this.#gathering.get(settings.key) === batch) this.#gathering.delete(settings.key);
    this.#underWay++;
    notePointRead();
    const end = (): void => {
      this.#underWay--;
      this.#waiting[0]?.();
    };
    this.#acquire(new Borrower(settings)).then(
      (link) => send(link, batch, end),
      (error) => (end(), batch.forEach((each) => each.reject(error))),
    );
  }
}

function send(link: Link, batch: readonly Read[], end: () => void): void {
  let left = batch.length;
  const giveUp = (): void => {
    for (const read of batch.filter(({ settled }) => !settled).slice(1)) {
      read.settled = true;
      read.resolve(read.apart());
    }
  };
  const timer = left > 1 ? setTimeout(giveUp, stallMs) : undefined;
  /** False for a read that has been made apart meanwhile. */
  const settle = (read: Read): boolean => {
    const isAwaited = !read.settled;
    read.settled = true;
    if (--left === 0) {
      clearTimeout(timer);
      link.release();
      end();
    }
    return isAwaited;
  };
  for (const read of batch) {
    link.query(read.sql, read.options, read.values).then(
      // Warnings belong to one caller, and the next read wipes them.
      (answer) => settle(read) && read.resolve(link.borrower.warningCount > 0 ? read.apart() : answer),
      (error) => settle(read) && read.reject(error),
    );
  }
}
