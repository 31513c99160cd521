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
  /** The statement that it is a part of. */
  #whole: Observed | undefined;
  /** Among the runtime's statements under way, or else -1. */
  #place = -1;
  #unmark: (() => void) | undefined;
  #startedAtMs = 0;
  #error: unknown;

  /** `isConfined` keeps SQL that the router can't read from being shown to a server, whose error may tell of other tables. */
  constructor(runtime: Runtime, isConfined: boolean) {
    this.#runtime = runtime;
    this.#isConfined = isConfined;
  }

  /** For a statement inside this one, which is not reported. */
  ofPart(bound?: Bound): Observed {
    const part = Object.assign(new Observed(this.#runtime, this.#isConfined), { bound });
    part.#whole = this.#whole ?? this;
    return part;
  }

  /** Keeps the marks on its tables until it ends, or goes on to others. See `LockWatch`. */
  keepMarks(unmark: (() => void) | undefined): void {
    if (this.#whole) return this.#whole.keepMarks(unmark);
    if (this.#place < 0) return unmark?.();
    this.#unmark?.();
    this.#unmark = unmark;
  }

  get hasMarks(): boolean {
    return this.#unmark !== undefined;
  }

  begin(nowMs = performance.now()): void {
    this.#runtime.enter();
    this.#place = this.#runtime.underWay.push(this) - 1;
    this.#startedAtMs = nowMs;
  }

  /** Gives the error as the caller is to see it. */
  async fail(caught: unknown): Promise<unknown> {
    const { sources, logical } = this.#runtime;
    const isUnclear = caught instanceof UnreadableSql && !this.#isConfined;
    return (this.#error = isUnclear ? await asSyntaxError(sources.first, caught) : logical.names.inError(caught));
  }

  end(): void {
    if (this.#unmark) this.keepMarks(undefined);
    // Every statement passes here, and a Set would cost more.
    const { underWay } = this.#runtime;
    const last = underWay.pop() as Observed | undefined;
    if (last && last !== this) underWay[(last.#place = this.#place)] = last;
    this.#place = -1;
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
