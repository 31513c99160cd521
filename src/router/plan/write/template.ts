import { invariant } from '../../../errors.js';
import type { Change, Insert, Span } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { replacing } from '../../sql/splice.js';
import { isInside } from '../../sql/walk.js';
import type { Ref } from '../analysis.js';
import { keepName } from '../item-name.js';
import type { Prepared } from '../prepared.js';
import { filled, slotText, type Sql, withSlots } from '../slots.js';

/** A slot is a physical table's name, a condition that finds rows, or the value of that number. */
export type Template = Sql<{ readonly slot: 'table' | 'condition' | number }>;

export interface Filling {
  readonly table: string;
  readonly condition?: string;
  readonly values?: readonly string[] | undefined;
}

export function fill(template: Template, filling: Filling): string {
  return filled(template, ({ slot }) => {
    const text = typeof slot === 'number' ? filling.values?.[slot] : filling[slot];
    invariant(text !== undefined, 'every slot is filled');
    return text;
  });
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
    table && owner === ref ? { start, end: table.end, text: slotText({ slot: 'table' }) } : [],
  );
  const slots = [...values.map((value, slot) => replacing(value, ` ${slotText({ slot })} `)), ...qualifiers];
  const namedByText = statement.root.returning.filter(
    ({ alias, expr }) => !alias && expr.kind !== 'column' && qualifiers.some((each) => isInside(each, expr)),
  );
  return (bound, span) => {
    const names = namedByText.map((item) => keepName(bound, statement, item, prepared));
    return withSlots(bound.text(span, [...slots, ...names]));
  };
}
