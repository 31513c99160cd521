import { SegmintError } from '../../../errors.js';
import { again, retry } from '../../../retry.js';
import { idColumnOf } from '../../catalog/id-column.js';
import type { Table } from '../../catalog/table.js';
import { StaleLayout } from '../../fencing/fences.js';
import type { Execution } from '../execution.js';
import type { Claim } from '../ids/holding.js';
import { readMarks } from '../ids/id-marks.js';
import type { Drawn } from '../ids/table-ids.js';
import type { LateCheck } from '../shards.js';
import { glimpseIds } from './find-ids.js';
import { failAsDeadlock } from './id-rivals.js';
import type { IdSource } from './new-ids.js';

const maxRedraws = 40;
const mostAtOnce = 100_000;

/** The IDs that one statement writes to a table. Whoever supplies one of them meanwhile waits until `release`. */
export class ClaimedIds implements IdSource, LateCheck {
  /** Whether the generated IDs lie where callers supply theirs, so that they need the same checks. */
  areDoubtful = false;
  readonly #execution: Execution;
  readonly #table: Table;
  #supplied: Claim | undefined;
  #generated: Claim | undefined;
  #reserved: bigint[] | undefined;

  constructor(execution: Execution, table: Table) {
    this.#execution = execution;
    this.#table = table;
  }

  async admit(ids: readonly string[]): Promise<void> {
    if (ids.length === 0) return;
    // A text column may also hold what no tag would give.
    const numbers = ids.filter((id) => /^\d+$/.test(id)).map(BigInt);
    this.#supplied?.release();
    this.#supplied = await this.#execution.ids.of(this.#table).admit(numbers);
    this.#execution.shards.lateCheck = this;
  }

  /** Draws at once the IDs for several calls of `draw`, so that they are consecutive. */
  async reserve(count: number): Promise<void> {
    this.#reserved = await this.draw(count);
  }

  async draw(count: number): Promise<bigint[]> {
    if (this.#reserved) return this.#reserved.splice(0, count);
    const drawn = await this.#execution.ids.of(this.#table).draw(count);
    this.#generated = drawn.claim;
    this.#execution.shards.lateCheck = this;
    return drawn.claim.span ? drawn.ids : this.#drawUnused(count, drawn);
  }

  /** Whether other shards may hold some of them. */
  get needChecks(): boolean {
    return this.areDoubtful || this.#supplied !== undefined;
  }

  /** Nobody goes on without this router unless it has been out of touch. */
  get isDue(): boolean {
    const claim = this.#supplied ?? this.#generated;
    return claim !== undefined && !claim.lease?.holds;
  }

  async check(source: string): Promise<void> {
    const { shards } = this.#execution;
    const { name } = this.#table;
    const marks = await readMarks(shards.sources.get(source), [name]);
    const claims = [this.#supplied, this.#generated];
    for (const claim of claims) claim?.holding.learn(marks.get(name));
    if (!claims.some((claim) => claim?.isOvertaken)) return;
    if (shards.transaction?.oneStatement === false) await failAsDeadlock(shards);
    throw new StaleLayout(name);
  }

  release(): void {
    this.#supplied?.release();
    this.#generated?.release();
    this.#execution.shards.lateCheck = undefined;
  }

  /** Callers may have supplied a long run of the IDs that come next, so each draw is larger than the last. */
  #drawUnused(count: number, first: Drawn): Promise<bigint[]> {
    const { shards, ids: rowIds } = this.#execution;
    const table = this.#table;
    const column = idColumnOf(table);
    const giveUp = (): Error =>
      new SegmintError('SEGMINT_CONFLICT', `The next IDs of ${table.name} have all been supplied by callers`);
    return retry({ maxAttempts: maxRedraws, giveUp }, async (attempt) => {
      let drawn = first;
      if (attempt > 1) {
        this.#generated?.release();
        drawn = await rowIds.of(table).draw(count + Math.min(count * (2 ** (attempt - 2) - 1), mostAtOnce));
        this.#generated = drawn.claim;
      }
      this.areDoubtful = !drawn.claim.span;
      const seen = this.areDoubtful && column ? await glimpseIds(shards, table, column, drawn.ids.map(String)) : [];
      const taken = new Set(seen.map(({ id }) => id));
      const unused = drawn.ids.filter((id) => !taken.has(String(id)));
      return unused.length < count ? again : unused.slice(0, count);
    });
  }
}
