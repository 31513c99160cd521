import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import type { Source } from '../backend/source.js';
import type { Shards } from '../execute/shards.js';
import type { Bound } from '../sql/bound.js';
import { UnreadableSql } from '../sql/cursor.js';
import type { Runtime } from './runtime.js';

/** What is learnt of a statement while it runs. */
export interface Observed {
  bound?: Bound;
  /** Its latest try. */
  shards?: Shards;
  /** Once some have gone to the sink, it can't be tried again. */
  gaveRows?: boolean;
  rowsGiven?: number;
  /** Under SQL_CALC_FOUND_ROWS. */
  foundRows?: number;
  /** Keeps SQL that the router can't read from being shown to a server, whose error may tell of other tables. */
  isConfined?: boolean;
}

/** Keeps the router open while a statement runs, and reports it. */
export async function observe<T>(runtime: Runtime, run: () => Promise<T>, observed: Observed): Promise<T> {
  const { onStatement } = runtime.options;
  const startedAtMs = onStatement ? performance.now() : 0;
  let error: unknown;
  runtime.enter();
  try {
    return await run();
  } catch (caught) {
    const unclear = caught instanceof UnreadableSql && !observed.isConfined;
    error = unclear ? await asSyntaxError(runtime.sources.first, caught) : runtime.logical.names.inError(caught);
    throw error;
  } finally {
    runtime.leave();
    const kind = observed.bound?.statement.root.kind ?? 'unparsed';
    onStatement?.({
      kind: kind === 'query' ? 'select' : kind,
      shards: observed.shards?.touched.size ?? 0,
      durationMs: performance.now() - startedAtMs,
      error,
    });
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
