import { refuse } from '../../refuse.js';
import { isInside } from '../../sql/walk.js';
import { isSameColumn } from '../analysis.js';
import { type Input, type KeyMatch, type ReadOptions, scratchName } from './read-plan.js';
import { canInline, isDate, isLong, losesDates, type Relation } from './split/relation.js';
import { maxKeysOf, scheduleOf, type Turn } from './split/schedule.js';
import type { Split } from './split/splitter.js';
import { staysInPlace } from './step.js';
import { thresholds } from './thresholds.js';

/** What is expected to be too large by this factor is not tried. */
const estimateError = 3;

/** Which of a statement's relations leave their shards, in what order, and whose keys narrow them. */
export interface Moves {
  readonly locks: boolean;
  /** Whether the last step can read nothing in place. */
  readonly isApart: boolean;
  readonly shipped: readonly Relation[];
  /** Those whose keys narrow others, if they turn out to be few. */
  readonly suppliers: readonly Relation[];
  readonly turns: ReadonlyMap<Relation, Turn>;
  readonly batches: ReadonlyMap<Relation, Input['batches']>;
}

type Shipping = Omit<Moves, 'suppliers' | 'batches'>;

export function planMoves(split: Split, options: ReadOptions): Moves {
  const { splitter, relations } = split;
  const locks = relations.some((relation) => relation.locks);
  const read = relations.filter(({ role }) => role?.kind !== 'keys');
  const remote = read.filter((relation) => !staysInPlace(relation, split));
  // Temporary tables are on another connection, which is outside the transaction.
  const isApart = options.apart || (remote.length > 0 && (options.inTransaction || locks));
  const [foreign] = splitter.foreign;
  if (isApart && foreign)
    refuse(`${foreign.table.name}, which is missing or in another database, beside shards in a transaction`);
  const shipped = isApart ? read : remote;
  const turns = scheduleOf(relations, (relation) => shipped.includes(relation));
  const shipping = { locks, isApart, shipped, turns };
  const canBatch = !locks && !options.noSnapshot;
  return {
    ...shipping,
    // With locks, only a supplier that is copied keeps the keys that it gave: the last step uses those very rows.
    suppliers: locks && !isApart ? [] : suppliersOf(split, options, shipping),
    batches: new Map(canBatch ? shipped.map((relation) => [relation, batchesOf(relation, relations, shipping)]) : []),
  };
}

function suppliersOf({ relations, care }: Split, options: ReadOptions, shipping: Shipping): Relation[] {
  const { shipped, turns, locks } = shipping;
  // A union has no indexes, so it gains from keys as much as what is shipped.
  const freeToCopy = !options.inTransaction && (options.use !== 'stream' || shipped.length > 0);
  const narrowable = relations.filter(
    (each) => shipped.includes(each) || each.role || (freeToCopy && each.branches.length > 1),
  );
  const rowsOf = (relation: Relation): number => turns.get(relation)?.rows ?? 0;
  const canSupply = (relation: Relation): boolean =>
    (relation.narrowed || relation.links.length > 0) &&
    (shipped.includes(relation) || (canInline(relation, relation.branches, care) && !losesDates(relation, care))) &&
    (!options.sizes || relation.role?.kind === 'keys' || rowsOf(relation) <= estimateError * thresholds.fewRows);
  // A supplier's locks are taken out of their order, which is worth it only if an index then spares others.
  const gainsFrom = (user: Relation, supplier: Relation): boolean =>
    matchesOf({ links: user.links.filter(({ isIndexed }) => isIndexed || !locks) }, relations, [supplier]).length > 0;
  // One that stays in place is worth narrowing too, if it passes that on.
  const users = new Set(narrowable);
  const supplying = new Set<Relation>();
  for (const user of users)
    for (const relation of relations.filter((each) => canSupply(each) && gainsFrom(user, each))) {
      supplying.add(relation);
      users.add(relation);
    }
  return relations.filter((relation) => supplying.has(relation));
}

function batchesOf(relation: Relation, relations: readonly Relation[], { shipped, turns }: Shipping): Input['batches'] {
  const narrowedBy = turns.get(relation)?.narrowedBy;
  if (!narrowedBy || relation.leads || relation.size.all <= thresholds.fewRows) return undefined;
  const { link, supplier } = narrowedBy;
  // No one temporary table has all the keys of rows that are shared out among the sources, or that are literals.
  const sent = supplier.role?.kind === 'sent' ? supplier.role : undefined;
  if (!shipped.includes(supplier) || sent?.by || sent?.form === 'literals') return undefined;
  const [match] = matchesOf({ links: [link] }, relations, [supplier]);
  const { column } = link.other;
  if (!match || !/int$|char$|binary$/.test(column.dataType) || isLong(column)) return undefined;
  const seesOnlyOutput = !sent && !isInside(relation.span, supplier.select);
  const passing = seesOnlyOutput ? supplier.passingKeys?.(link.other, scratchName(match.input, 0)) : undefined;
  return { match, maxKeys: maxKeysOf(relation, link), passing };
}

/** Which columns of the `suppliers` hold the keys that the rows of `user` must have. */
export function matchesOf(
  user: Pick<Relation, 'links'>,
  relations: readonly Relation[],
  suppliers: readonly Relation[],
): KeyMatch[] {
  return user.links.flatMap(({ column: { sql, type }, other, key }) =>
    suppliers.flatMap((supplier) => {
      const column = supplier.columns.findIndex(({ origin }) => isSameColumn(origin, other));
      // A date such as 2020-06-00 is found by its digits, and those of a DATETIME are not those of a DATE.
      const alike = !isDate(type) || type?.dataType === other.column.dataType;
      return column >= 0 && alike ? { sql, input: relations.indexOf(supplier), column, type: other.column, key } : [];
    }),
  );
}
