import { randomBytes } from 'node:crypto';
import type { Link } from '../backend/link.js';
import { isFinished, keptBy } from '../catalog/reshard-state.js';
import type { Write } from '../plan/command.js';
import { writerLock } from './fences.js';
import { markOf } from './job.js';

/** The prefix, before its ID, of the user lock that shows a writing connection to be this router's. */
export function routerLock(router: string): string {
  return `segmint_router_${router}_`;
}

/** Tells the server which connections write for a router, and which new layouts each of them knows. */
export class WriterMarks {
  readonly router = randomBytes(8).toString('hex');
  /** For each connection that has written, the jobs whose marks it has. */
  readonly #sent = new WeakMap<object, Set<string>>();

  hasWritten(link: Link): boolean {
    return this.#sent.has(link.pooled);
  }

  /** `autocommit` writes are the ones that no later check can take back, so cleanup must find their connections. */
  async send(link: Link, writes: readonly Write[], { autocommit }: { autocommit: boolean }): Promise<void> {
    let sent = this.#sent.get(link.pooled);
    if (!sent) {
      const locks = [writerLock, routerLock(this.router)].map(
        (name) => `GET_LOCK(CONCAT('${name}', CONNECTION_ID()), 0)`,
      );
      // Galera has no user locks.
      if (autocommit) await link.query(`DO ${locks.join(', ')}`).catch(() => {});
      this.#sent.set(link.pooled, (sent = new Set()));
    }
    for (const { reshard } of writes.flatMap(({ changes }) => changes.map(({ table }) => table))) {
      if (!reshard || !isFinished(reshard) || keptBy(reshard) === 0 || sent.has(reshard.job)) continue;
      await link.query(`SET ${markOf(reshard)} = 1`);
      sent.add(reshard.job);
    }
  }
}
