import { groupBy } from '../../../group-by.js';
import type { Table } from '../../catalog/table.js';
import type { Command, Write } from '../command.js';
import { explained, type ExplainedStep, type Explanation } from '../explanation.js';
import { filled } from '../slots.js';
import type { Selection } from './selection.js';
import type { Template } from './template.js';
import type { ByKeyStep, InsertStep, WritePlan, WriteStep } from './write-plan.js';

/** What a plan would send, with no server to ask. What is known only at run time is shown in angle brackets. */
export function describeWrite({ step }: WritePlan): Explanation {
  return { plan: nameOf(step), steps: stepsOf(step) };
}

export function nameOf(step: WriteStep): string {
  switch (step.kind) {
    case 'send':
      return spreadName(step.writes);
    case 'find by ID':
      return 'find by ID';
    case 'by key':
      return 'lock the keys, then write by key';
    case 'insert unsplit':
      return 'single shard';
    case 'insert':
      if (step.rows.kind === 'selected') return 'select the rows, then insert them';
      return selectionsIn(step).length > 0 ? 'work out the values, then insert them' : 'insert each row in its place';
  }
}

export function spreadName(writes: readonly Write[]): string {
  if (writes[0]?.changes[0]?.table.kind === 'broadcast') return 'every copy';
  return writes.length > 1 ? 'each shard' : 'single shard';
}

/** What a step reads before it writes. */
export function selectionsIn(step: ByKeyStep | InsertStep): Selection[] {
  if (step.kind === 'by key') return [step.selection];
  return [...(step.rows.kind === 'selected' ? [step.rows.selection] : step.rows.selections), ...step.tailValues];
}

function stepsOf(step: WriteStep): readonly ExplainedStep[] {
  const sent = (commands: readonly Command[]): readonly ExplainedStep[] => explained('', commands).steps;
  if (step.kind === 'send') {
    const tail = step.limit === undefined ? '' : ` LIMIT <what is left of ${step.limit}>`;
    return sent(step.writes.map((write) => ({ ...write, sql: write.sql + tail })));
  }
  if (step.kind === 'insert unsplit') return sent([step.write]);
  if (step.kind === 'find by ID') return sent([...step.lookups, ...step.found.writes]);
  const reads = selectionsIn(step).map(({ sql, plainSql }) => ({
    source: '<router>',
    tables: [],
    sql: plainSql ?? `INSERT INTO <columns of the targets' types> ${sql}`,
  }));
  if (step.kind === 'by key') return [...reads, ...step.tables.flatMap(({ table, sql }) => onEachSource(table, sql))];
  const { table, head, aliasSql } = step.target;
  return [...reads, ...onEachSource(table, [...head, `VALUES <rows>${aliasSql}`, ...step.tail])];
}

function onEachSource({ nodes }: Table, template: Template): ExplainedStep[] {
  const sql = filled(template, ({ slot }) => (typeof slot === 'number' ? `<value ${slot + 1}>` : `<${slot}>`));
  return [...groupBy(nodes, ({ source }) => source)].map(([source, here]) => ({
    source,
    tables: here.map(({ table }) => table),
    sql,
  }));
}
