import type { Answer } from '../../backend/link.js';
import type { Call } from '../../execute/call.js';
import { endOfName } from '../../plan/item-name.js';
import { callsAny, clockFunctions } from '../../sql/functions.js';
import { isPortable } from '../../sql/portable.js';
import type { Edit } from '../../sql/splice.js';
import { findAll } from '../../sql/walk.js';
import type { Pushdown } from '../split/pushdown.js';
import { boundsOf } from '../split/reduction.js';
import { type Branch, bySource, canInline, inline, type Relation } from '../split/relation.js';
import type { Split, Splitter } from '../split/splitter.js';
import { ByteBudget, leastValueBytes, refuseBytes } from './byte-budget.js';
import { compareRows, type MergeKey, mergeKeyOf, parseKeys } from './merge-key.js';
import { castOf, hiddenPrefix, rowShaper, withHiddenColumns } from './row-shape.js';
import { hasLongRows, nodesOf, readAll, type ReadCommand } from './send.js';

/** A statement whose rows are those that it gives on each part of the shards, put in order. */
export interface Merge {
  readonly relation: Relation;
  readonly keys: readonly MergeKey[];
  /** How many columns the statement has. */
  readonly width: number;
  readonly start: number;
  readonly end: number;
  /** The statement over some branches of one source, with the keys as its last columns. */
  command(branches: readonly Branch[], maxRows?: number): ReadCommand;
}

const keysByPushdown = new WeakMap<Pushdown, MergeKey[] | undefined>();

function mergeKeys({ block, anchor }: Pushdown): MergeKey[] | undefined {
  const { select, clauses } = block;
  if (select.distinct || block.windowed || (block.grouped && !block.groupsByKeyOf(anchor))) return undefined;
  if (!isPortable(clauses) || findAll(clauses, 'query').length > 0) return undefined;
  // Each source would read its own clock.
  if (callsAny(clauses, clockFunctions)) return undefined;
  const keys = block.order?.map((term) => mergeKeyOf(block, term));
  return keys?.every((key) => key !== undefined) ? keys : undefined;
}

export function planMerge(call: Call, splitter: Splitter, { top, relations }: Split): Merge | undefined {
  if (!top || relations.length > 1) return undefined;
  if (!keysByPushdown.has(top)) keysByPushdown.set(top, mergeKeys(top));
  const keys = keysByPushdown.get(top);
  const { root } = splitter.prepared.statement;
  const bounds = boundsOf(call, root.limit);
  if (!keys || !bounds) return undefined;

  const relation = relations[0]!;
  const { start, end = Infinity } = bounds;
  const limitAt = root.lock?.start ?? root.end;
  const limit = root.limit ?? { start: limitAt, end: limitAt };
  const command = (branches: readonly Branch[], maxRows = Infinity): ReadCommand => {
    const edits: Edit[] = relation.edits(call, inline(relation, branches));
    const hidden = keys.map(
      ({ term, sql }, at) =>
        `, ${sql(term.column ? top.outerSql(term.column) : call.text(term.expr, edits))} AS ${hiddenPrefix}key_${at} `,
    );
    const itemsEnd = endOfName(splitter.prepared.statement, top.block.select.items.at(-1)!);
    const count = Math.min(end, maxRows);
    edits.push(
      { start: itemsEnd, end: itemsEnd, text: hidden.join('') },
      { start: limit.start, end: limit.end, text: count === Infinity ? '' : ` LIMIT ${count} ` },
    );
    return {
      source: branches[0]!.source,
      nodes: nodesOf(branches),
      sortsLongRows: hasLongRows(relation),
      ...splitter.rest(call, () => edits),
    };
  };
  return { relation, keys, width: top.block.outputs.length, start, end, command };
}

/** One for each source, or for each branch where a union would change a type or hide the order of locks. */
export function mergeCommands({ execution }: Call, { relation, width, command }: Merge): ReadCommand[] {
  // So many rows pass the limit on bytes whatever they hold.
  const maxRows = Math.floor(execution.limits.maxGatheredBytes / (width * leastValueBytes)) + 1;
  return bySource(relation.branches).flatMap((branches) =>
    canInline(relation, branches) && !relation.locks
      ? command(branches, maxRows)
      : branches.map((branch) => command([branch], maxRows)),
  );
}

export async function runMerge(call: Call, merge: Merge): Promise<Answer> {
  const { keys, start, end, relation } = merge;
  const options = keys.length > 0 ? withHiddenColumns(call, false) : call.options;
  const budget = new ByteBudget(call.execution.limits.maxGatheredBytes);
  const cast = castOf(call, options);
  const counted = cast ? { ...options, typeCast: budget.counting(cast) } : options;
  const answers = await readAll<unknown[][]>(call, mergeCommands(call, merge), counted, relation.locks);
  const rows = ([] as unknown[][]).concat(...answers.map(([part]) => part));
  if (!cast) budget.countAfterwards(rows, merge.width);
  if (budget.exceeded) refuseBytes(call.execution.limits.maxGatheredBytes);
  if (keys.length === 0) return [rows.slice(start, end), answers[0]![1]];
  parseKeys(keys, rows);
  rows.sort((a, b) => compareRows(keys, a, b));
  const fields = answers[0]![1].slice(0, -keys.length);
  return [rows.slice(start, end).map(rowShaper(call, fields)), fields];
}
