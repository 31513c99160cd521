import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import type { Call } from '../execute/call.js';
import { UnreadableSql } from '../sql/cursor.js';
import type { Runtime } from './runtime.js';

/** Makes a statement's call and checks it, keeps the router open while it runs, and reports it. */
export async function observe<T>(runtime: Runtime, makeCall: () => Call, run: (call: Call) => Promise<T>): Promise<T> {
  const { onStatement } = runtime.options;
  const startedAtMs = onStatement ? performance.now() : 0;
  let call: Call | undefined;
  let error: unknown;
  runtime.enter();
  try {
    call = makeCall();
    if (runtime.confinement) await runtime.confinement.check(call);
    return await run(call);
  } catch (caught) {
    error = caught instanceof UnreadableSql && !runtime.confinement ? await asSyntaxError(runtime, caught) : caught;
    throw error;
  } finally {
    runtime.leave();
    const kind = call?.statement.root.kind ?? 'unparsed';
    onStatement?.({
      kind: kind === 'query' ? 'select' : kind,
      shards: call?.touched.size ?? 0,
      durationMs: performance.now() - startedAtMs,
      error,
    });
  }
}

/** Preparing runs nothing, and tells a mistake from syntax that only the router lacks. */
function asSyntaxError({ sources }: Runtime, refusal: UnreadableSql): Promise<unknown> {
  return sources.first
    .control(`PREPARE segmint_syntax FROM ${quoteValue(refusal.sql)}; DEALLOCATE PREPARE segmint_syntax`)
    .then(
      () => refusal,
      (error) => (isMysqlError(error, 'ER_PARSE_ERROR') ? error : refusal),
    );
}
