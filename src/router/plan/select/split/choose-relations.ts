import { nodeAt } from '../../../catalog/table.js';
import type { Query } from '../../../sql/ast.js';
import { findAll } from '../../../sql/walk.js';
import { isSameColumn, type Ref } from '../../analysis.js';
import type { Prepared } from '../../prepared.js';
import type { ReadOptions, Sent } from '../read-plan.js';
import { thresholds } from '../thresholds.js';
import { type Anchoring, type Placement, placementOf, shardsToRead } from './colocation.js';
import { canSend, sentFormOf } from './copy-form.js';
import { type GatheredTable, integerKeyOf } from './gathered-table.js';
import type { Pushable } from './pushable-blocks.js';
import type { Completion } from './pushdown.js';
import type { Care, Relation, SizedCall } from './relation.js';
import { costOf, scanCost } from './schedule.js';

/** What one call of a statement is split by. */
export interface Choosing extends SizedCall {
  readonly prepared: Prepared<Query>;
  readonly home: string;
  readonly options: ReadOptions;
  readonly care: Care;
  readonly complete: Completion;
  gathered(ref: Ref): GatheredTable;
}

/** Each way to send the tables of one block is tried with each way for the blocks inside it. */
const maxBlocksToWeigh = 12;
/** In times `fewRows`, the work of a table on each source and a statement for each shard. */
const sendingCost = 0.3;

/**
 * The relations that give the rows of `refs`: the outermost of `blocks` that can run on the shards, and the other tables
 * one by one. Only the tables that are `wanted` must be among them.
 */
export function chooseRelations(
  choosing: Choosing,
  blocks: readonly Pushable[],
  refs: readonly Ref[],
  { wanted = refs, sentInto }: { wanted?: readonly Ref[]; sentInto?: Pushable } = {},
): Relation[] {
  const { routes, home, bySize } = choosing;
  const weighsSending = bySize && canSend(choosing.options) && blocks.length <= maxBlocksToWeigh;
  const left = new Set(refs);
  const relations: Relation[] = [];
  for (const [at, pushable] of blocks.entries()) {
    if (!pushable.refs.every((ref) => left.has(ref)) || !pushable.refs.some((ref) => wanted.includes(ref))) continue;
    const chosen =
      inPlace(choosing, pushable) ??
      (weighsSending && !uprootsOthers(choosing, pushable)
        ? bySending(choosing, pushable, blocks.slice(at + 1))
        : undefined);
    if (!chosen) continue;
    relations.push(...chosen);
    for (const ref of pushable.refs) left.delete(ref);
  }
  // A SELECT's aggregates can be split only once, and those of a block that runs on the shards are split already.
  const split = new Set<object | undefined>([sentInto?.block.select]);
  for (const ref of wanted.filter((each) => left.has(each))) {
    const table = choosing.gathered(ref);
    const shards = shardsToRead(ref, routes, home);
    const reduced = bySize && !split.has(ref.owner) ? table.reduced(choosing, shards) : undefined;
    if (reduced) split.add(ref.owner);
    relations.push(reduced ?? table.relation(choosing, shards));
  }
  return relations;
}

export function inPlace(choosing: Choosing, pushable: Pushable): Relation[] | undefined {
  for (const anchoring of pushable.anchorings) {
    const placement = placementOf(anchoring, pushable.refs, choosing.routes, choosing.home);
    if (placement) return [pushed(choosing, pushable, anchoring, placement)];
  }
  return undefined;
}

/** A transaction that copies any rows must copy all, even those of its other tables that could have been read in place. */
function uprootsOthers({ options, prepared, routes, home }: Choosing, pushable: Pushable): boolean {
  const { refs } = prepared.analysis;
  const isAtHome = (ref: Ref): boolean =>
    shardsToRead(ref, routes, home).every((shard) => nodeAt(ref.table, shard).source === home);
  return options.inTransaction === true && pushable.refs.length < refs.length && refs.every(isAtHome);
}

/** Undefined unless it moves fewer rows to send some of the block's tables to the shards of the others. */
function bySending(choosing: Choosing, pushable: Pushable, inner: readonly Pushable[]): Relation[] | undefined {
  const { select } = pushable.block;
  // Each shard could settle the ties under a LIMIT in its own way.
  if (findAll([select.from, select.where, pushable.ctes], 'query').some(({ limit }) => limit)) return undefined;
  let least = costOf(chooseRelations(choosing, inner, pushable.refs), choosing.home) - sendingCost * thresholds.fewRows;
  let best: Relation[] | undefined;
  for (const anchoring of least > 0 ? pushable.anchorings : []) {
    const relations =
      anchoring.lead.table.kind === 'broadcast' ? undefined : sending(choosing, pushable, anchoring, inner);
    const cost = relations ? costOf(relations, choosing.home) : Infinity;
    if (cost < least) [best, least] = [relations, cost];
  }
  return best;
}

function sending(
  choosing: Choosing,
  pushable: Pushable,
  anchoring: Anchoring,
  inner: readonly Pushable[],
): Relation[] | undefined {
  const { routes, home } = choosing;
  const others = pushable.refs.filter((ref) => !anchoring.together.includes(ref));
  const away = others.filter((ref) => !placementOf(anchoring, [ref], routes, home));
  const chosen = chooseRelations(choosing, inner, others, { wanted: away, sentInto: pushable });
  const isSent = (ref: Ref): boolean => chosen.some((each) => each.role?.kind !== 'keys' && each.refs.includes(ref));
  const staying = pushable.refs.filter((ref) => !isSent(ref));
  const placement = placementOf(anchoring, staying, routes, home);
  if (!placement) return undefined;

  const sources = [...new Set(placement.targets.map(({ source }) => source))];
  const joins: Relation[] = [];
  for (const relation of chosen.filter(({ role }) => !role)) {
    const table = `segmint_sent_${relation.span.start}_${relation.span.end}`;
    const by = placing(relation, anchoring);
    const unsorted = { ...relation, order: [] };
    const use = { times: by ? 1 : placement.targets.length, leadRows: choosing.sizeOf(anchoring.lead).rows };
    const form = sentFormOf(choosing, unsorted, use);
    if (!form) return undefined;
    joins.push({ ...unsorted, role: { kind: 'sent', table, sources, by, form } });
  }
  const lenders = lendersAmong(choosing, staying, joins);
  const nested = chosen.filter(({ role }) => role);
  return [pushed(choosing, pushable, anchoring, placement, joins), ...joins, ...nested, ...lenders];
}

/** If the rows that matter of a table that stays have few keys, only their matches need be sent. */
function lendersAmong(choosing: Choosing, staying: readonly Ref[], sent: readonly Relation[]): Relation[] {
  const { routes, home } = choosing;
  const tables = staying.map((ref) => choosing.gathered(ref).relation(choosing, shardsToRead(ref, routes, home)));
  const isFew = ({ size }: Relation): boolean => size.rows <= thresholds.fewRows;
  return tables.flatMap((table): Relation | [] => {
    const cost = isFew(table) ? table.size.rows : table.size.all * scanCost;
    const isSmall = table.size.all <= thresholds.fewRows;
    const users = [...sent, ...tables].filter((user) => user !== table && (isSmall || user.size.rows > cost));
    const links = users.flatMap((user) => (isFew(table) || sent.includes(user) ? user.links : []));
    const columns = table.columns.filter(({ origin }) => links.some(({ other }) => isSameColumn(origin, other)));
    return columns.length > 0 ? { ...table, columns, order: [], role: { kind: 'keys' } } : [];
  });
}

/** A row that must match a shard key is needed only on that shard's source. */
function placing({ links, columns }: Relation, { together }: Anchoring): Sent['by'] {
  for (const { column, other } of links) {
    const key = together.includes(other.ref) && integerKeyOf(other);
    if (key) return { column: columns.indexOf(column), key, nodes: other.ref.table.nodes };
  }
  return undefined;
}

function pushed(
  choosing: Choosing,
  { block, refs, pushdown }: Pushable,
  { anchor, together }: Anchoring,
  placement: Placement,
  joins?: readonly Relation[],
): Relation {
  const { prepared, bound, routes, options, complete } = choosing;
  const sizes = together.filter((ref) => refs.includes(ref)).map((ref) => choosing.sizeOf(ref));
  const all = Math.max(...sizes.map((size) => size.all));
  const rows = all * Math.min(...sizes.map((size) => size.rows / size.all));
  const isOutermost = block.select === prepared.statement.root.body;
  const relation = pushdown(anchor, joins !== undefined).relation(bound, placement, routes, {
    rowsPerKey: isOutermost ? options.byKey?.maxRows : undefined,
    rowsPerBranch: isOutermost ? options.rowsPerBranch : undefined,
    stored: options.use === 'store',
    care: choosing.care,
    size: { rows, all },
    bySize: choosing.bySize,
    joins,
    complete,
  });
  return { refs, anchor, select: block.select, ...relation };
}
