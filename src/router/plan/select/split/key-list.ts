import { quoteValue, sameName } from '../../../../mysql/quote.js';
import { type KeyType, keyTypeOf } from '../../../catalog/key-type.js';
import type { Operation } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { replacing } from '../../../sql/splice.js';
import { holdsBlank } from '../template.js';
import { constantOf } from '../../../sql/constant-of.js';
import { conjuncts, unwrap } from '../../../sql/walk.js';
import type { Resolved } from '../../analysis.js';
import { matchedKey } from '../../pruning.js';
import { type Routes, shardOfValue } from '../../routes.js';
import { type Block, isConstant, type SortTerm } from './block.js';
import type { Placement } from './colocation.js';
import { schemaOf } from './from-clause.js';
import { columnSql } from './relation.js';

const maxBranches = 2000;
/** Each branch repeats the rest of the statement. */
const maxCharacters = 2 ** 21;

/**
 * `column IN (...)` or `column = ...`, where an index holds each value's rows in the wanted order. Each value is read
 * as a range: given a list MySQL sorts all its rows, and given `=` MariaDB walks to a page from the value's first row.
 */
export interface KeyList {
  readonly condition: Operation;
  readonly subject: Resolved;
  readonly type: KeyType;
}

export function findKeyList(block: Block, [first]: readonly SortTerm[]): KeyList | undefined {
  const conditions = conjuncts(block.select.where)
    .map(unwrap)
    .filter((condition) => condition.kind === 'operation');
  const subjectOf = ({ operands: [left] }: Operation): Resolved | undefined => left && block.term(left)?.column;
  const tests = (operator: string): Operation[] =>
    conditions.filter((each) => each.operator === operator && each.operands.slice(1).every(isConstant));
  for (const condition of [...tests('IN'), ...tests('=')]) {
    const subject = subjectOf(condition);
    const fixed = tests('=').flatMap((other) => (other === condition ? [] : subjectOf(other)?.column.name));
    const type = subject && keyTypeOf(subject.column);
    const sorted = first?.column;
    if (!type || subject.ref !== sorted?.ref) continue;
    const { indexes, primaryKey } = schemaOf(subject.ref);
    const indexed = indexes.some(({ parts }) => {
      const names = [...parts.map(({ column }) => column), ...primaryKey.map(({ name }) => name)];
      const [a, b] = names.filter((name) => !fixed.some((other) => sameName(name, other)));
      return sameName(a, subject.column.name) && sameName(b, sorted.column.name);
    });
    if (indexed) return { condition, subject, type };
  }
  return undefined;
}

/** Gives a shard the conditions that share out the list's rows: one for each value. Undefined to leave it whole. */
export function splitKeyList(
  bound: Bound,
  { condition, subject, type }: KeyList,
  { anchor, targets }: Placement,
  routes: Routes,
): ((shard: number) => string[]) | undefined {
  const key = subject.ref === anchor && anchor.table.key?.exact ? anchor.table.key : undefined;
  const router = key?.column === subject.column ? key : undefined;
  const operands = condition.operands.slice(1);
  const branches = operands.length * (router ? 1 : targets.length);
  if (branches > maxBranches) return undefined;
  const { statement, values: constants } = bound;
  const rest = bound.text({ start: 0, end: statement.sql.length }, [replacing(condition, '')]);
  // A blank may be filled with a value of any length.
  if (branches * rest.length > maxCharacters || holdsBlank(rest)) return undefined;
  const listed: { sql: string; home: number | undefined }[] = [];
  for (const operand of operands) {
    const matched = matchedKey(type, operand, constants);
    if (matched === undefined) return undefined;
    const sql = type.family === 'integer' ? String(matched) : quoteValue(constantOf(operand, constants) ?? null);
    listed.push({ sql, home: router && shardOfValue(routes, anchor, operand, constants) });
  }
  const column = columnSql(subject);
  return (shard) => {
    const own = [...new Set(listed.flatMap(({ sql, home = shard }) => (home === shard ? sql : [])))];
    // Under a collation, different texts may be one key.
    const earlier = (at: number): string =>
      at === 0 || type.family === 'integer' ? '' : ` AND (${column} IN (${own.slice(0, at).join(', ')})) IS FALSE`;
    return own.length > 0
      ? own.map((value, at) => `${column} >= ${value} AND ${column} <= ${value}${earlier(at)}`)
      : ['FALSE'];
  };
}
