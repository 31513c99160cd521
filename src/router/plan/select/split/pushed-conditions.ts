import type { Query } from '../../../sql/ast.js';
import { findAll, unwrap } from '../../../sql/walk.js';
import type { Analysis } from '../../analysis.js';
import { sidesOf } from '../../outer-condition.js';
import { Block } from './block.js';
import { borrowsAggregate } from './pushable-blocks.js';

const callersSwitches = /SET_VAR\s*\(\s*optimizer_switch\s*=\s*(['"])([^'"]*)\1\s*\)/i;

/**
 * MySQL pushes a condition into the sides of a derived table's set operation, and from there into the union that stands
 * for a split table. On that second step it forgets the collation that the sides were given. Beside a ROLLUP it may fail.
 * MySQL 8 also pushes an outer SELECT's COUNT(*) into that union, as if it were a constant.
 * This adds the switch that stops it to the hints of a statement where any of these could happen.
 */
export function withSafePushdown(hints: string, analysis: Analysis): string {
  const tables = [...findAll(analysis.root, 'derived'), ...analysis.ctes.values()];
  const borrows = findAll(analysis.root, 'select').some(borrowsAggregate);
  if (!borrows && !tables.some(({ query }) => misleadsPushdown(analysis, query))) return hints;
  // Only the first hint for a variable counts, so the caller's switches go into this one.
  const [own = '', , switches = ''] = callersSwitches.exec(hints) ?? [];
  const others = switches.split(',').filter((each) => each && !/derived_condition_pushdown/i.test(each));
  return `SET_VAR(optimizer_switch = '${[...others, 'derived_condition_pushdown=off'].join()}') ${hints.replace(own, '')}`.trim();
}

function misleadsPushdown(analysis: Analysis, query: Query): boolean {
  const { sides } = sidesOf(query);
  // Rows of VALUES make a side too, whose types are not looked into.
  if (sides.length > 0 && findAll(query, 'values').length > 0) return true;
  if (sides.length < 2) return false;
  if (sides.some(({ rollup }) => rollup)) return true;
  // For each place, the collations that the sides have there. Undefined stands for any other type, or an unknown one.
  const places: { hasText: boolean; collations: Set<string | undefined> }[] = [];
  for (const side of sides) {
    const outputs =
      Block.of(analysis, side, undefined)?.outputs ?? side.items.map((item) => ({ item, starred: undefined }));
    for (const [at, { item, starred }] of outputs.entries()) {
      const expr = unwrap(item.expr);
      if (expr.kind === 'literal' && (expr.value === null || typeof expr.value === 'string')) continue;
      const used = starred ? [starred] : findAll(expr, 'column').map((column) => analysis.resolve(column));
      const place = (places[at] ??= { hasText: false, collations: new Set() });
      place.hasText ||= used.some((each) => each?.column.collation);
      place.collations.add((starred ?? analysis.resolve(expr))?.column.collation ?? undefined);
    }
  }
  return places.some(({ hasText, collations }) => hasText && (collations.size > 1 || collations.has(undefined)));
}
