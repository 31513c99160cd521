import { hasCode, messageOf } from '../../errors.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { sleep } from '../../waiting.js';
import type { Source } from '../backend/source.js';
import type { Sources } from '../backend/sources.js';
import { decisionPrefix, wasCommitted, xidFormat, xidOf } from './decision.js';

const sweepSize = 10_000;
/** A source that crashes may forget its last commits, and show those branches as prepared again. */
const keepMs = 60_000;
/** Time for a live coordinator to finish its branch. One that finds it taken must wait to be sure of the outcome. */
const graceMs = 25;

/** Finishes the prepared branches that any router has left behind, and deletes decisions that nothing needs. */
export class Recovery {
  readonly #sources: Sources;
  readonly #warn: (message: string) => void;
  readonly #running = new Map<Source, Promise<void>>();
  readonly #warned = new Set<Source>();
  readonly #unread = new Set<Source>();
  readonly #firstSeenAtMs = new Map<Source, Map<string, number>>();

  constructor(sources: Sources, warn: (message: string) => void) {
    this.#sources = sources;
    this.#warn = warn;
  }

  /** How long the oldest branch that is still prepared has been seen so. 0 if there is none, NaN if that is unknown. */
  get oldestPreparedMs(): number {
    const now = performance.now();
    const oldest = Math.min(now, ...[...this.#firstSeenAtMs.values()].flatMap((seen) => [...seen.values()]));
    return now - oldest || (this.#unread.size > 0 ? NaN : 0);
  }

  /** One pass over every source. It never fails: what it can't finish is left for the next. */
  async run(): Promise<void> {
    const { all } = this.#sources;
    if (all.length > 1) await Promise.all(all.map((source) => this.#running.get(source) ?? this.#start(source)));
  }

  #start(source: Source): Promise<void> {
    const running = this.#resolve(source)
      .then(() => this.#sweep(source))
      .catch((error) => {
        if (hasCode(error, 'SEGMINT_UNAVAILABLE', 'SEGMINT_CLOSED') || this.#warned.has(source)) return;
        this.#warned.add(source);
        this.#warn(`Transactions on source ${source.name} can't be recovered: ${messageOf(error)}`);
      })
      .finally(() => this.#running.delete(source));
    this.#running.set(source, running);
    return running;
  }

  async #resolve(source: Source): Promise<void> {
    const ids = await preparedOn(source).catch((error) => {
      this.#unread.add(source);
      throw error;
    });
    this.#unread.delete(source);
    const known = this.#firstSeenAtMs.get(source);
    this.#firstSeenAtMs.set(source, new Map(ids.map((id) => [id, known?.get(id) ?? performance.now()])));
    if (ids.length === 0) return;
    await sleep(graceMs);
    for (const id of (await preparedOn(source)).filter((each) => ids.includes(each))) {
      const decider = this.#sources.all.find((each) => id.startsWith(each.mark));
      const committed = decider && (await wasCommitted(decider, id).catch(() => undefined));
      if (committed === undefined) continue;
      await source.control(`XA ${committed ? 'COMMIT' : 'ROLLBACK'} ${xidOf(id, source)}`).catch((error) => {
        // Its coordinator is still connected or has finished it, or it had changed nothing.
        if (!isMysqlError(error, 'ER_XAER_NOTA', 'ER_XA_RBROLLBACK')) throw error;
      });
    }
  }

  /** A decision is visible only after its branches were prepared, so one whose branches are gone is done with. */
  async #sweep(decider: Source): Promise<void> {
    const sources = this.#sources;
    const old = `id BETWEEN '${decider.mark}' AND '${decisionPrefix(decider, Date.now() - keepMs)}'`;
    const decisions = await decider
      .control<{ id: Buffer; sources: string }[]>(
        `SELECT id, sources FROM segmint_decisions WHERE ${old} LIMIT ${sweepSize}`,
      )
      .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
    const prepared = new Map<string, string[] | undefined>();
    const done: string[] = [];
    for (const decision of decisions) {
      const id = decision.id.toString();
      const names = JSON.parse(decision.sources) as string[];
      for (const name of names.filter((each) => !prepared.has(each))) {
        prepared.set(name, sources.has(name) ? await preparedOn(sources.get(name)).catch(() => undefined) : undefined);
      }
      if (names.every((name) => prepared.get(name)?.includes(id) === false)) done.push(quoteValue(id));
    }
    if (done.length === 0) return;
    // Gap locks would hold up the decisions being made.
    await decider.control(
      `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; DELETE FROM segmint_decisions WHERE id IN (${done.join(',')})`,
    );
  }
}

/** The decision IDs of the branches that are prepared on a source. */
export async function preparedOn(source: Source): Promise<string[]> {
  const rows = await source.control<{ formatID: string; data: Buffer | string }[]>('XA RECOVER');
  const mark = source.mark;
  return rows
    .filter(({ formatID }) => Number(formatID) === xidFormat)
    .map(({ data }) => data.toString())
    .filter((data) => /^[\da-f]{64}$/.test(data) && data.endsWith(mark))
    .map((data) => data.slice(0, -mark.length));
}
