import { isSameColumn } from '../../analysis.js';
import { thresholds } from '../thresholds.js';
import type { Link, Relation } from './relation.js';

/** What is expected of a relation when those before it have been read. */
export interface Turn {
  readonly rows: number;
  /** The earlier relation whose keys narrow it most. */
  readonly narrowedBy?: { readonly supplier: Relation; readonly link: Link } | undefined;
}

/** A guess at how many rows have each key, where neither side of a link is unique. Any of them may lend it. */
const usualRepeats = 4;

/**
 * The order in which to read relations: always the smallest next, since its keys may narrow those that are left. One that
 * is not `isCopied` lends its keys only if they are few.
 */
export function scheduleOf(
  relations: readonly Relation[],
  isCopied: (relation: Relation) => boolean,
): ReadonlyMap<Relation, Turn> {
  const left = new Map(relations.map((relation): [Relation, Turn] => [relation, { rows: relation.size.rows }]));
  const turns = new Map<Relation, Turn>();
  while (left.size > 0) {
    const ready = [...left].filter(([{ joins = [] }]) => joins.every((sent) => !left.has(sent)));
    const [supplier, turn] = ready.reduce((least, each) => (each[1].rows < least[1].rows ? each : least));
    left.delete(supplier);
    turns.set(supplier, turn);
    if (!isCopied(supplier) && turn.rows > thresholds.fewRows) continue;
    const share = supplier.narrowed || turn.narrowedBy ? turn.rows / supplier.size.all : 1;
    for (const [user, known] of left) {
      let best = known;
      for (const link of user.links) {
        if (!supplier.columns.some(({ origin }) => isSameColumn(origin, link.other))) continue;
        if (turn.rows > Math.max(thresholds.fewRows, maxKeysOf(user, link) * 2)) continue;
        const reach = link.isOtherUnique ? share : link.isUnique ? 1 : share * usualRepeats;
        const rows = user.size.rows * Math.min(reach, link.isUnique ? turn.rows / user.size.all : 1);
        if (rows < best.rows) best = { rows, narrowedBy: { supplier, link } };
      }
      left.set(user, best);
    }
  }
  return turns;
}

/** Against passing a row through the router, what it costs a source to put one of its own in a union. */
const inPlaceCost = 0.15;

/** What each row that is sent costs each shard's SELECT. */
const costOnShard = { indexed: 0, derived: inPlaceCost, literals: 0.4 };

/** To read a row and drop it, and to seek a key on one shard. */
export const scanCost = 0.05;
const seekCost = 0.25;

/** The work of asking a relation's shards for one key. */
function keyCost({ branches }: Relation, { key }: Link): number {
  return seekCost * (key ? 1 : branches.length);
}

/** Each batch of keys scans a table that has no index for them. So many scans cost about what moving its rows does. */
const maxScans = 16;

/** With more keys than this, it is less work to fetch all of a relation's rows. */
export function maxKeysOf(relation: Relation, link: Link): number {
  const worthwhile = relation.size.all / Math.max(2, 1 + keyCost(relation, link));
  return Math.min(worthwhile, link.isIndexed ? Infinity : maxScans * thresholds.fewRows);
}

/** About the work of bringing relations to where they are used, counted in rows that pass through the router. */
export function costOf(relations: readonly Relation[], home: string): number {
  const isCopied = ({ role, joins, branches }: Relation): boolean =>
    role?.kind !== 'keys' && (role?.kind === 'sent' || joins !== undefined || branches.some((b) => b.source !== home));
  let cost = 0;
  const turns = scheduleOf(relations, isCopied);
  for (const [relation, { rows, narrowedBy }] of turns) {
    const { role, branches, size } = relation;
    if (narrowedBy && role?.kind !== 'keys') {
      const keys = turns.get(narrowedBy.supplier)?.rows ?? 0;
      cost += Math.min(keys * keyCost(relation, narrowedBy.link), size.rows - rows);
    }
    if (role?.kind === 'sent') cost += rows * (role.by || role.form === 'literals' ? 1 : role.sources.length);
    else if (isCopied(relation)) cost += rows;
    else if (!role && branches.length > 1) cost += rows * inPlaceCost;
    // Each shard goes through all that has been sent to its source, unless its own part is marked.
    for (const sent of relation.joins ?? [])
      if (sent.role?.kind === 'sent' && !sent.role.by)
        cost += (turns.get(sent)?.rows ?? 0) * branches.length * costOnShard[sent.role.form];
  }
  return cost;
}
