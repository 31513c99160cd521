import type { Link } from '../backend/link.js';
import { isFinished } from '../catalog/reshard-state.js';
import type { Write } from '../plan/command.js';
import { writerLock } from './fences.js';
import { markOf } from './job.js';

/** Tells the server which connections write for a router, and which new layouts each of them knows. */
export class WriterMarks {
  /** For each connection that has written, the jobs whose marks it has. */
  readonly #sent = new WeakMap<object, Set<string>>();

  hasWritten(link: Link): boolean {
    return this.#sent.has(link.raw);
  }

  /** `autocommit` writes are the ones that no later check can take back, so cleanup must find their connections. */
  async send(link: Link, writes: readonly Write[], { autocommit }: { autocommit: boolean }): Promise<void> {
    let sent = this.#sent.get(link.raw);
    if (!sent) {
      // Galera has no user locks.
      if (autocommit) await link.query(`DO GET_LOCK(CONCAT('${writerLock}', CONNECTION_ID()), 0)`).catch(() => {});
      this.#sent.set(link.raw, (sent = new Set()));
    }
    for (const { reshard } of writes.flatMap(({ changes }) => changes.map(({ table }) => table))) {
      if (!reshard || !isFinished(reshard) || sent.has(reshard.job)) continue;
      await link.query(`SET ${markOf(reshard)} = 1`);
      sent.add(reshard.job);
    }
  }
}
