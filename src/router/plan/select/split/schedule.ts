import { isSameColumn } from '../../analysis.js';
import { thresholds } from '../thresholds.js';
import type { Link, Relation } from './relation.js';

/** What is expected of a relation when those before it have been read. */
export interface Turn {
  readonly rows: number;
  /** The earlier relation whose keys narrow it most. */
  readonly narrowedBy?: { readonly supplier: Relation; readonly link: Link } | undefined;
}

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
      const { rows: own, all } = user.size;
      let best = known;
      for (const link of user.links) {
        if (!supplier.columns.some(({ origin }) => isSameColumn(origin, link.other))) continue;
        const rows = own * (link.isUnique ? Math.min(turn.rows / all, share) : share);
        if (rows < best.rows) best = { rows, narrowedBy: { supplier, link } };
      }
      left.set(user, best);
    }
  }
  return turns;
}

/** Against passing a row through the router, what it costs a source to put one of its own in a union. */
const inPlaceCost = 0.15;

/** About the work of bringing relations to where they are used, counted in rows that pass through the router. */
export function costOf(relations: readonly Relation[], home: string): number {
  const isCopied = ({ role, joins, branches }: Relation): boolean =>
    role?.kind !== 'keys' && (role?.kind === 'sent' || joins !== undefined || branches.some((b) => b.source !== home));
  let cost = 0;
  for (const [relation, { rows }] of scheduleOf(relations, isCopied)) {
    const { role, branches } = relation;
    if (role?.kind === 'sent') cost += rows * (role.by ? 1 : role.sources.length);
    else if (isCopied(relation)) cost += rows;
    else if (!role && branches.length > 1) cost += rows * inPlaceCost;
  }
  return cost;
}
