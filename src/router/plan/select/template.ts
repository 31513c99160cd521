import { randomUUID } from 'node:crypto';
import type { Dml } from '../../sql/ast.js';
import { Bound } from '../../sql/bound.js';
import { walk } from '../../sql/walk.js';
import type { Sql } from '../slots.js';
import type { MergeRead, ReadPlan, Slot, Step } from './read-plan.js';

// A template is a read's plan with blanks for some values. It is planned as if only MySQL could tell what those are,
// so it is right for any of them.

/** No statement or value can hold this, so a user's text is never taken for a blank. */
const mark = randomUUID();
const blanks = new RegExp(`${mark}(\\d+);`, 'g');

/** The values of a read's own WHERE. Others can name a column or decide its type. */
export function blankValues(root: Dml): Set<number> {
  const found = new Set<number>();
  if (root.kind !== 'query' || root.body.kind !== 'select') return found;
  walk(root.body.where, (node) => {
    if (node.kind === 'param') found.add(node.index);
    return node.kind !== 'query';
  });
  return found;
}

export function holdsBlank(sql: string): boolean {
  return sql.includes(mark);
}

/** The call from which a template is planned. Each parameter that is sent beside the SQL stands as its number. */
export function withBlanks(call: Bound<Dml>, blank: ReadonlySet<number>): Bound<Dml> {
  return new Bound(
    call.statement,
    call.values.map((value, index) => (blank.has(index) ? undefined : value)),
    (index) => (blank.has(index) ? `${mark}${index};` : call.valueSql(index)),
    call.parameters?.map((_, index) => index),
  );
}

export function filledIn(template: ReadPlan, { valueSql, parameters }: Bound): ReadPlan {
  const fill = (sql: Sql<Slot>): Sql<Slot> =>
    sql.map((part) => (typeof part === 'string' ? part.replace(blanks, (_, index) => valueSql(Number(index))) : part));
  const fillStep = (step: Step): Step => ({
    ...step,
    sql: fill(step.sql),
    values: step.values?.map((index) => parameters?.[index as number] ?? null),
  });
  const fillMerge = (merge: MergeRead): MergeRead => ({ ...merge, steps: merge.steps.map(fillStep) });
  const { way } = template;
  const shares = template.shares && { ...template.shares, merge: fillMerge(template.shares.merge) };
  if (way.kind === 'merge') return { ...template, shares, way: fillMerge(way) };
  if (way.kind !== 'finish') return template;
  const inputs = way.inputs.map((each) => ({ ...each, steps: each.steps.map(fillStep), inPlace: fill(each.inPlace) }));
  return { ...template, shares, way: { ...way, inputs, last: fillStep(way.last) } };
}
