import { invariant } from '../../../errors.js';
import type { Change, Insert, Span } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { isInside } from '../../sql/walk.js';
import type { Ref } from '../analysis.js';
import { keepName } from '../item-name.js';
import type { Prepared } from '../prepared.js';

/** A physical table's name, a condition that finds rows, or the value of that number. */
export type Slot = 'table' | 'condition' | number;

/** SQL with places for what is known only at run time. */
export type Template = readonly (string | { readonly slot: Slot })[];

export interface Filling {
  readonly table: string;
  readonly condition?: string;
  readonly values?: readonly string[] | undefined;
}

export function fill(template: Template, filling: Filling): string {
  let sql = '';
  for (const part of template) {
    const text =
      typeof part === 'string'
        ? part
        : typeof part.slot === 'number'
          ? filling.values?.[part.slot]
          : filling[part.slot];
    invariant(text !== undefined, 'every slot is filled');
    sql += text;
  }
  return sql;
}

/**
 * Gives parts of a statement as templates for one shard of `ref`, whose name takes the place of its columns'
 * qualifiers. Each of `values` becomes the slot of its number.
 */
export function templatesFor(
  prepared: Prepared<Insert | Change>,
  ref: Ref,
  values: readonly Span[],
): (bound: Bound, span: Span) => Template {
  const { statement, analysis } = prepared;
  const qualifiers = [...analysis.owners].flatMap(([{ start, table }, owner]) =>
    table && owner === ref ? { start, end: table.end, slot: 'table' as const } : [],
  );
  const slots = [...values.map(({ start, end }, slot) => ({ start, end, slot })), ...qualifiers].sort(
    (a, b) => a.start - b.start,
  );
  const namedByText = statement.root.returning.filter(
    ({ alias, expr }) => !alias && expr.kind !== 'column' && qualifiers.some((each) => isInside(each, expr)),
  );
  return (bound, span) => {
    const names = namedByText.map((item) => keepName(bound, statement, item, prepared));
    const template: Template[number][] = [];
    let at = span.start;
    for (const { start, end, slot } of slots) {
      if (start < at || end > span.end) continue;
      template.push(`${bound.text({ start: at, end: start }, names)} `, { slot }, slot === 'table' ? '' : ' ');
      at = end;
    }
    return [...template, bound.text({ start: at, end: span.end }, names)];
  };
}
