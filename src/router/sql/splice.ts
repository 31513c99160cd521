import { quoteValue } from '../../mysql/quote.js';
import type { Span, Value } from './ast.js';
import type { Statement } from './parse.js';

/** Replaces a span of the statement's text. An empty span inserts. */
export interface Edit extends Span {
  readonly text: string;
}

/**
 * The text of `span` with `edits` made and `values` written in place of their `?`s, or left as `?` without them.
 * Edits outside the span, or inside an earlier edit, are passed over.
 */
export function splice(statement: Statement, span: Span, edits: readonly Edit[], values?: readonly Value[]): string {
  let text = '';
  let at = span.start;
  for (const edit of edits.length > 1 ? edits.toSorted(byPlace) : edits) {
    if (edit.start < at || edit.end > span.end) continue;
    text += fill(statement, at, edit.start, values) + edit.text;
    at = edit.end;
  }
  return text + fill(statement, at, span.end, values);
}

function byPlace(a: Edit, b: Edit): number {
  return a.start - b.start || Number(a.end > a.start) - Number(b.end > b.start) || b.end - a.end;
}

function fill({ sql, params }: Statement, start: number, end: number, values: readonly Value[] | undefined): string {
  if (!values) return sql.slice(start, end);
  let index = 0;
  for (let high = params.length; index < high;) {
    const middle = (index + high) >> 1;
    if (params[middle]!.start < start) index = middle + 1;
    else high = middle;
  }
  let text = '';
  for (let param; (param = params[index]) && param.end <= end; index++) {
    text += sql.slice(start, param.start) + quoteValue(values[index]!);
    start = param.end;
  }
  return text + sql.slice(start, end);
}
