import type { Value } from '../../../../mysql/quote.js';
import type { AstNode, Query, Span } from '../../../sql/ast.js';
import { contains } from '../../../sql/portable.js';
import { findAll } from '../../../sql/walk.js';
import type { Prepared } from '../../prepared.js';

// Under NO_ZERO_IN_DATE or NO_ZERO_DATE, a stored date such as 1980-06-00 becomes zero when a union or a sorted derived
// table copies it. So a step that adds one runs without those modes, unless they decide something in the statement.

const zeroDate = /^\s*(0000|\d{2,4}[-/](\d\d?[-/])?00?\b|\d{4}(00\d\d|\d\d00)(\d{6})?$)/;
const invalidDate = /^\s*\d{2,4}[-/](0?2[-/](29|3)|(0?[469]|11)[-/]31)/;
const dateFunction = /DATE|TIME|DAY|WEEK|MONTH|YEAR|QUARTER|^EXTRACT$|^TO_SECONDS$|^CONVERT_TZ$/;

/** Whether the statement makes dates in a way that those modes judge, whatever its values are. */
export function makesDates({ statement, analysis }: Prepared<Query>): boolean {
  const readsText = (node: AstNode): boolean =>
    findAll(node, 'column').some((column) => analysis.resolve(column)?.column.collation);
  const castsToDate = ({ start, end }: Span): boolean =>
    /\bDATE(TIME)?\s*(\(\s*\d\s*\)\s*)?\)$/i.test(statement.sql.slice(start, end));
  return contains(statement.root, (node) => {
    if (node.kind === 'literal')
      return isZeroDate(node.value ?? /'(.*)'/.exec(statement.sql.slice(node.start, node.end))?.[1]);
    if (node.kind === 'variable') return true;
    if (node.kind === 'operation')
      return node.operands.some((each) => each.kind === 'operation' && each.operator === 'INTERVAL') && readsText(node);
    if (node.kind !== 'call') return false;
    if (/^(CAST|CONVERT)$/.test(node.name)) return castsToDate(node);
    return /^(DATE|TIMESTAMP|STR_TO_DATE)$/.test(node.name) || (dateFunction.test(node.name) && readsText(node));
  });
}

export function isZeroDate(value: Value | undefined): boolean {
  return typeof value === 'string' && (zeroDate.test(value) || invalidDate.test(value));
}
