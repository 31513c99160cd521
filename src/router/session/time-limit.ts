import { timeLimitOf } from '../../mysql/system-variables.js';
import { hintCommentOf } from '../plan/select/split/hints.js';
import type { Bound } from '../sql/bound.js';
import { findAll } from '../sql/walk.js';
import type { Context } from './context.js';

const limitingHint = /\bMAX_EXECUTION_TIME\s*[(=]\s*(\d+)/i;

/** Stops a statement at the limit of its hint, or else of its session. A source's own would start again with each step. */
export function startTimer(bound: Bound, { view, state }: Pick<Context, 'view' | 'state'>): NodeJS.Timeout | undefined {
  const { flavor, timeLimit } = state.variables;
  const hinted = hintedMs(bound);
  const limit = (hinted && timeLimitOf(flavor, (name) => (name === 'max_execution_time' ? hinted : 0))) || timeLimit;
  if (!limit || (limit.onlySelects && !bound.is('query'))) return undefined;
  return setTimeout(() => view.sources.interrupt(limit.error()), limit.ms);
}

/** Only the statement's first SELECT may have that hint. */
function hintedMs({ statement }: Bound): string | undefined {
  const { sql, root } = statement;
  if (root.kind !== 'query' || !sql.includes('/*+')) return undefined;
  const [first] = findAll(root.body, 'select');
  return first && limitingHint.exec(hintCommentOf(statement, first).text)?.[1];
}
