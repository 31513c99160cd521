import type { Answer } from '../backend/link.js';
import type { Bound } from '../sql/bound.js';
import type { Observed } from './observe.js';
import type { ResultSink } from './result-sink.js';
import type { RuntimeView } from './runtime.js';
import type { SessionState } from './session-state.js';
import type { Peer } from './sessions.js';

/** A session as its own statements see it. */
export interface Caller extends Peer {
  readonly isOnPool: boolean;
  readonly isConfined: boolean;
  /** Runs SQL in the usual dialect as a part of the statement, with every check that the caller's own would get. */
  perform(sql: string, context: Context): Promise<Answer | undefined>;
  admit(bound: Bound, context: Context): Promise<Bound>;
  describePlain(sql: string): Promise<unknown>;
}

/** What one statement of a session runs with. */
export interface Context {
  readonly view: RuntimeView;
  readonly state: SessionState;
  readonly session: Caller;
  readonly observed: Observed;
  readonly sink: ResultSink;
  /** The procedures that the router is running for it, outermost first. */
  readonly procedures?: readonly string[];
}

const holder: ResultSink = { format: 'text packets', holdsAll: true, isInternal: true, rows() {}, end() {}, ok() {} };

/** Runs SQL for the statement's own use. Its rows are text packets, and the caller gets none of them. */
export async function ask(sql: string, context: Context): Promise<Answer> {
  return (await context.session.perform(sql, { ...context, sink: holder })) ?? [[], []];
}
