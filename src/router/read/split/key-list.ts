import { quoteValue, sameName } from '../../../mysql/quote.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import type { Key } from '../../catalog/placement.js';
import type { Call } from '../../execute/call.js';
import type { Resolved } from '../../plan/analysis.js';
import { matchedKey } from '../../plan/pruning.js';
import type { Operation } from '../../sql/ast.js';
import { constantOf } from '../../sql/constant-of.js';
import { conjuncts, unwrap } from '../../sql/walk.js';
import { type Block, isConstant, type SortTerm } from './block.js';
import { columnSql } from './relation.js';

const maxBranches = 2000;

/**
 * `column IN (...)` or `column = ...`, where an index holds each value's rows in the wanted order. Each value is read
 * as a range: given a list MySQL sorts all its rows, and given `=` MariaDB walks to a page from the value's first row.
 */
export interface KeyList {
  readonly condition: Operation;
  readonly subject: Resolved;
}

export function findKeyList(block: Block, [first]: readonly SortTerm[]): KeyList | undefined {
  const conditions = conjuncts(block.select.where)
    .map(unwrap)
    .filter((condition) => condition.kind === 'operation');
  const subjectOf = ({ operands }: Operation): Resolved | undefined => block.term(operands[0]!)?.column;
  const tests = (operator: string): Operation[] =>
    conditions.filter((each) => each.operator === operator && each.operands.slice(1).every(isConstant));
  for (const condition of [...tests('IN'), ...tests('=')]) {
    const subject = subjectOf(condition);
    const fixed = tests('=').flatMap((other) => (other === condition ? [] : subjectOf(other)?.column.name));
    if (!subject || !first?.column || subject.ref !== first.column.ref || !keyTypeOf(subject.column)) continue;
    const { indexes, primaryKey } = subject.ref.table.schema!;
    const indexed = indexes.some(({ parts }) => {
      const names = [...parts.map(({ column }) => column), ...primaryKey.map(({ name }) => name)];
      const [a, b] = names.filter((name) => !fixed.some((other) => sameName(name, other)));
      return sameName(a, subject.column.name) && sameName(b, first.column.column.name);
    });
    if (indexed) return { condition, subject };
  }
  return undefined;
}

/** For each of the shards, conditions that share out the list's rows: one for each value. Undefined to leave it whole. */
export async function splitKeyList(
  call: Call,
  { condition, subject }: KeyList,
  shards: readonly number[],
  placesRows: boolean,
): Promise<Map<number, string[]> | undefined> {
  const type = keyTypeOf(subject.column)!;
  const listed = condition.operands.slice(1);
  const values = listed.map((operand) => constantOf(operand, call.values) ?? null);
  const keys = listed.map((operand) => matchedKey(type, operand, call.values));
  const { key } = subject.ref.table;
  const routed = placesRows && key?.exact && key.column === subject.column;
  if (keys.includes(undefined) || keys.length * (routed ? 1 : shards.length) > maxBranches) return undefined;
  const homes = routed ? await key.shardsOf(keys as Key[]) : undefined;
  const column = columnSql(subject);
  const conditionsOn = (shard: number): string[] => {
    const own = values.flatMap((value, at) =>
      homes && homes[at] !== shard ? [] : type.family === 'integer' ? String(keys[at]) : quoteValue(value),
    );
    const distinct = [...new Set(own)];
    // Under a collation, different texts may be one key.
    const earlier = (at: number): string =>
      at === 0 || type.family === 'integer' ? '' : ` AND (${column} IN (${distinct.slice(0, at).join(', ')})) IS FALSE`;
    return distinct.length > 0
      ? distinct.map((value, at) => `${column} >= ${value} AND ${column} <= ${value}${earlier(at)}`)
      : ['FALSE'];
  };
  return new Map(shards.map((shard) => [shard, conditionsOn(shard)]));
}
