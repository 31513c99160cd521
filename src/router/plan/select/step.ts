import { invariant } from '../../../errors.js';
import type { Node } from '../../catalog/table.js';
import type { Command } from '../command.js';
import { withSlots } from '../slots.js';
import type { Step } from './read-plan.js';
import { type Branch, canShowInline, isDate, losesDates, type Relation } from './split/relation.js';
import type { Split } from './split/splitter.js';

/** A step that reads `relations`. Of those, the `inlined` ones are derived tables in it. */
export function stepOf(
  { splitter, care }: Split,
  { source, nodes, sql, values, mayWrite = false }: Command,
  relations: readonly Relation[],
  inlined: readonly Relation[] = [],
): Step {
  const dates = inlined.flatMap(({ columns }) => columns.filter(({ type }) => isDate(type)));
  return {
    source,
    nodes,
    values,
    mayWrite,
    sql: withSlots(sql),
    hints: splitter.statementHints,
    sortsLongRows: relations.some(hasLongRows),
    copiesDates:
      dates.length === 0 || care.keepsMode() ? 'none' : dates.every(({ origin }) => origin) ? 'stored' : 'computed',
  };
}

/** Where some branches of one source run. */
export function placeOf(branches: readonly Branch[]): Pick<Command, 'source' | 'nodes'> {
  const [first] = branches;
  invariant(first, 'a step reads some shard');
  return { source: first.source, nodes: nodesOf(branches) };
}

export function nodesOf(branches: readonly Branch[]): Node[] {
  const nodes = new Set<Node>();
  for (const branch of branches) for (const node of branch.nodes.values()) nodes.add(node);
  return [...nodes];
}

/** Whether the source that finishes can read a relation's rows where they are. */
export function staysInPlace(relation: Relation, { home, care }: Split): boolean {
  const { retyped, branches, locks, byKey } = relation;
  if (relation.joins || relation.leads || relation.role?.kind === 'sent') return false;
  if (retyped || branches.some(({ source }) => source !== home) || (byKey && losesDates(relation, care))) return false;
  // A union would hide the order in which locks are taken.
  return branches.length === 1 || (canShowInline(relation, branches, care) && !locks);
}

function hasLongRows({ columns }: Relation): boolean {
  return columns.some(({ type }) => type && /json|text|blob|geom|line|polygon|multi|vector/.test(type.dataType));
}
