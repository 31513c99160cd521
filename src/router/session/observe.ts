import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import type { Source } from '../backend/source.js';
import type { Shards } from '../execute/shards.js';
import type { Bound } from '../sql/bound.js';
import { UnreadableSql } from '../sql/cursor.js';
import type { Runtime } from './runtime.js';

/** What is learnt of a statement while it runs. From `begin` to `end` it keeps the router open, and then it reports. */
export class Observed {
  bound: Bound | undefined;
  /** Its latest try. */
  shards: Shards | undefined;
  /** Once some have gone to the sink, it can't be tried again. */
  gaveRows = false;
  rowsGiven = 0;
  /** Under SQL_CALC_FOUND_ROWS. */
  foundRows: number | undefined;
  readonly #runtime: Runtime;
  readonly #isConfined: boolean;
  #startedAtMs = 0;
  #error: unknown;

  /** `isConfined` keeps SQL that the router can't read from being shown to a server, whose error may tell of other tables. */
  constructor(runtime: Runtime, isConfined: boolean) {
    this.#runtime = runtime;
    this.#isConfined = isConfined;
  }

  /** For a statement inside this one, which is not reported. */
  ofPart(bound?: Bound): Observed {
    return Object.assign(new Observed(this.#runtime, this.#isConfined), { bound });
  }

  begin(nowMs = performance.now()): void {
    this.#runtime.enter();
    this.#startedAtMs = nowMs;
  }

  /** Gives the error as the caller is to see it. */
  async fail(caught: unknown): Promise<unknown> {
    const { sources, logical } = this.#runtime;
    const isUnclear = caught instanceof UnreadableSql && !this.#isConfined;
    return (this.#error = isUnclear ? await asSyntaxError(sources.first, caught) : logical.names.inError(caught));
  }

  end(): void {
    this.#runtime.leave();
    const kind = this.bound?.statement.root.kind ?? 'unparsed';
    this.#runtime.options.onStatement?.({
      kind: kind === 'query' ? 'select' : kind,
      shards: this.shards?.touched.size ?? 0,
      durationMs: performance.now() - this.#startedAtMs,
      error: this.#error,
    });
  }

  async around<T>(run: () => Promise<T>): Promise<T> {
    this.begin();
    try {
      return await run();
    } catch (caught) {
      throw await this.fail(caught);
    } finally {
      this.end();
    }
  }
}

/** Preparing runs nothing, and tells a mistake from syntax that only the router lacks. */
function asSyntaxError(source: Source, refusal: UnreadableSql): Promise<unknown> {
  return source
    .control(`PREPARE segmint_syntax FROM ${quoteValue(refusal.sql)}; DEALLOCATE PREPARE segmint_syntax`)
    .then(
      () => refusal,
      (error) => (isMysqlError(error, 'ER_PARSE_ERROR') ? error : refusal),
    );
}
