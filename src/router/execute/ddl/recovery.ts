import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, messageOf } from '../../../errors.js';
import type { JournalEntry } from '../../catalog/ddl-journal.js';
import type { DdlContext } from './hooks.js';
import { recoverJob } from './run-job.js';

/** After a shard has rejected its step, which may have been a long rebuild. */
const restMs = 5000;

/** Ends the DDL that any router has left behind. */
export class DdlRecovery {
  readonly #context: DdlContext;
  readonly #running = new Set<string>();

  constructor(context: DdlContext) {
    this.#context = context;
  }

  /** It never fails: what it can't end is left for the next pass. */
  async run(): Promise<void> {
    const entries = await this.#context.catalog.journal().catch(() => []);
    await Promise.all(entries.filter(({ id }) => !this.#running.has(id)).map((entry) => this.#recover(entry)));
  }

  async #recover(entry: JournalEntry): Promise<void> {
    this.#running.add(entry.id);
    try {
      await recoverJob(this.#context, entry);
    } catch (error) {
      if (hasCode(error, 'SEGMINT_UNAVAILABLE', 'SEGMINT_CLOSED', 'SEGMINT_CONFLICT')) return;
      this.#context.warn(`DDL on ${entry.names.join(', ')} can't be ended yet: ${messageOf(error)}`);
      await sleep(restMs, undefined, { ref: false });
    } finally {
      this.#running.delete(entry.id);
    }
  }
}
