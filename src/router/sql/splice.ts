import type { Span } from './ast.js';
import type { Statement } from './parse.js';

/** Replaces a span of the statement's text. An empty span inserts. */
export interface Edit extends Span {
  readonly text: string;
}

export function replacing({ start, end }: Span, text: string): Edit {
  return { start, end, text };
}

export function inserting(at: number, text: string): Edit {
  return { start: at, end: at, text };
}

type ValueSql = (index: number) => string;
type Text = Pick<Statement, 'sql' | 'params'>;

/**
 * The text of `span` with `edits` made and `valueSql` in place of each `?`, which stays without it. Edits outside the
 * span, or inside an earlier edit, are passed over.
 */
export function splice(statement: Text, span: Span, edits: readonly Edit[], valueSql?: ValueSql): string {
  let text = '';
  let at = span.start;
  for (const edit of edits.length > 1 ? edits.toSorted(byPlace) : edits) {
    if (edit.start < at || edit.end > span.end) continue;
    text += fill(statement, at, edit.start, valueSql) + edit.text;
    at = edit.end;
  }
  return text + fill(statement, at, span.end, valueSql);
}

function byPlace(a: Edit, b: Edit): number {
  return a.start - b.start || Number(a.end > a.start) - Number(b.end > b.start) || b.end - a.end;
}

function fill({ sql, params }: Text, start: number, end: number, valueSql: ValueSql | undefined): string {
  if (!valueSql) return sql.slice(start, end);
  let index = 0;
  for (let high = params.length; index < high;) {
    const middle = (index + high) >> 1;
    if ((params[middle]?.start ?? Infinity) < start) index = middle + 1;
    else high = middle;
  }
  let text = '';
  for (let param; (param = params[index]) && param.end <= end; index++) {
    text += sql.slice(start, param.start) + valueSql(index);
    start = param.end;
  }
  return text + sql.slice(start, end);
}

/** For text that is not a parsed statement. */
export function spliceText(sql: string, edits: readonly Edit[], span: Span = { start: 0, end: sql.length }): string {
  return splice({ sql, params: [] }, span, edits);
}
