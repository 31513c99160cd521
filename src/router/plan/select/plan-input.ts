import { stopsUnionAtLimit } from '../../../mysql/select-habits.js';
import { codecOf } from '../../../mysql/values/index.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import { slotText, withSlots } from '../slots.js';
import { matchesOf, type Moves } from './plan-moves.js';
import type { Input, ReadOptions, Slot, Step } from './read-plan.js';
import type { CteCopies } from './split/cte-copies.js';
import { gainsAsDerived } from './split/copy-form.js';
import { isUnique } from './split/gathered-table.js';
import { partSql } from './split/partial-aggregates.js';
import {
  type Branch,
  bySource,
  canInline,
  type Condition,
  inline,
  type Link,
  type Relation,
  type RelationColumn,
  unionOf,
} from './split/relation.js';
import { sortedBy } from './split/row-order.js';
import type { Split } from './split/splitter.js';
import { placeOf, stepOf } from './step.js';
import { thresholds } from './thresholds.js';

const maxIndexes = 16;

export interface Part {
  readonly relation: Relation;
  readonly input: Input;
  /** The slot for the condition on its keys, if it has one. */
  readonly keys: Condition | undefined;
}

/** How one relation is read and held. `earlier` are the parts of the turns before its own. */
export function planInput(
  relation: Relation,
  earlier: readonly Part[],
  {
    split,
    options,
    moves,
    copies,
  }: { split: Split; options: ReadOptions; moves: Moves; copies: CteCopies | undefined },
): Part {
  const { splitter, relations, home } = split;
  const { shipped, suppliers } = moves;
  const { role, joins = [] } = relation;
  const { rows = 0, narrowedBy } = moves.turns.get(relation) ?? {};
  const number = relations.indexOf(relation);
  const suppliesKeys = suppliers.includes(relation);
  const unshipped = role ? 'as keys' : suppliesKeys ? 'if small' : 'never';
  const copied = shipped.includes(relation) ? 'always' : unshipped;

  const batches = moves.batches.get(relation);
  const lendsBatches = [...moves.batches.values()].some((each) => each?.match.input === number);
  const merit = (link: Link): number => Number(link.isIndexed) * 2 + Number(link === narrowedBy?.link);
  const matches = matchesOf({ links: relation.links.toSorted((a, b) => merit(b) - merit(a)) }, relations, suppliers);
  const keys =
    matches[0] || batches ? (shard: number) => slotText<Slot>({ slot: 'keys', input: number, shard }) : undefined;

  const isJoined = (name: string): boolean => (role !== undefined || !isCombined(split)) && splitter.isJoined(name);
  const indexed = relation.columns.filter(({ name, type }) => type && isJoined(name) && keyTypeOf(type));
  indexed.splice(maxIndexes);
  const mayDerive =
    options.sizes !== undefined &&
    !split.leading &&
    !role &&
    copied === 'always' &&
    gainsAsDerived(splitter.prepared, split.care, relation, rows);
  const own = relation.branches.filter(({ source }) => source === home);
  const leavesOwnRows = mayDerive && !moves.isApart && !batches && !lendsBatches && canLeave(relation, own);
  const ownRows = (): string => ` UNION ALL ${unionOf(own, relation.columns.map(({ sql }) => sql).join(', '), keys)}`;
  const awaited = earlier.filter((part) => joins.includes(part.relation) || part.input.number === batches?.match.input);
  const input: Input = {
    number,
    copied,
    suppliesKeys,
    sent: role?.kind === 'sent' ? role : undefined,
    joinsSent: joins.length > 0,
    stage: Math.max(0, ...awaited.map((part) => part.input.stage + 1)),
    turn: earlier.length,
    expectedRows: options.sizes && Math.ceil(rows),
    batches,
    narrowed: relation.narrowed,
    movesEachRow: copied === 'always' && !relation.limited && !relation.grouped,
    isSums: relations.length === 1 && copied === 'always' && relation.columns.every(isSum),
    mayRepeat: givesDistinct(split, relation),
    columns: relation.columns.map((each) => ({ name: each.name, type: each.type, indexed: indexed.includes(each) })),
    steps: copied === 'always' || suppliesKeys ? shipSteps(split, relation, keys) : [],
    form:
      role?.kind === 'sent' ? role.form : leavesOwnRows || (mayDerive && indexed.length > 0) ? 'derived' : 'indexed',
    leavesOwnRows,
    inPlace: withSlots(copied === 'if small' ? derivedTable(relation, keys) : leavesOwnRows ? ownRows() : ''),
    matches,
    order: relation.order ?? [],
    copies: role ? 1 : (copies?.countAt(relation.span) ?? 1),
  };
  return { relation, input, keys };
}

/** Whether the last step reads only the statement's own FROM and WHERE. */
export function isCombined({ top, relations }: Split): boolean {
  return top !== undefined && relations.every((each, at) => at === 0 || each.role);
}

function isSum({ combinedBy }: RelationColumn): boolean {
  return combinedBy === 'SUM';
}

/** Whether its `own` branches can join its copy in a union, and leave others to fill that. */
function canLeave({ branches, columns, joins, onSource }: Relation, own: readonly Branch[]): boolean {
  return own.length > 0 && own.length < branches.length && !joins && !onSource && columns.every(({ type }) => type);
}

/** One shard gives its rows in their stored order, but a union of them must be sorted. */
export function derivedTable(relation: Relation, keys: Condition | undefined): string {
  const { branches, order = [] } = relation;
  return sortedBy(branches.length > 1 ? order : [], inline(relation, branches, keys), 'segmint_rows');
}

/** Whether it is a large table that only lends its keys, and is asked for each of them once. */
function givesDistinct({ splitter }: Split, { role, size, branches, columns }: Relation): boolean {
  if (columns.some(({ origin }) => origin && isUnique(origin))) return false;
  const isLarge = size.rows > thresholds.fewRows && bySource(branches).every((some) => some.length > 1);
  return role?.kind === 'keys' && isLarge && stopsUnionAtLimit(splitter.prepared.flavor);
}

/** One for each source, or for each shard where locks must be taken in order or sent tables are read. */
function shipSteps(split: Split, relation: Relation, keys: Condition | undefined): Step[] {
  const { columns, locks, joins, onSource } = relation;
  const listOf = (sqlOf: (column: RelationColumn) => string): string =>
    columns
      .map(
        (column, at) =>
          `${column.type ? codecOf(column.type).select(sqlOf(column)) : sqlOf(column)} AS segmint_value_${at}`,
      )
      .join(', ');
  const list = listOf(({ sql }) => sql);
  const derived = joins?.filter(({ role }) => role?.kind === 'sent' && role.form !== 'indexed') ?? [];
  return bySource(relation.branches)
    .flatMap((branches) => (locks || joins ? branches.map((branch) => [branch]) : [branches]))
    .map((branches) => {
      const step = (sql: string, inlined = derived): Step => ({
        ...stepOf(split, { ...placeOf(branches), sql }, [relation], inlined),
        derivesCopies: derived.length > 0,
      });
      if (onSource && branches.length > 1 && canInline(relation, branches, split.care)) {
        const { alias, tail, count } = onSource;
        const again = listOf((column) => `${column.combinedBy ?? ''}(${partSql(alias, column)})`);
        const rows = `SELECT ${again} FROM ${inline(relation, branches, keys)} AS ${alias}${tail}`;
        return step(rows + slotText<Slot>({ slot: 'limit', count }), [relation]);
      }
      const union = unionOf(branches, list, keys, givesDistinct(split, relation) ? 'DISTINCT' : 'ALL');
      // After a lone SELECT in parentheses, MariaDB lets a LIMIT replace the inner one.
      const rows = branches.length === 1 ? `SELECT * FROM ${union} AS segmint_rows` : union;
      return step(rows + slotText<Slot>({ slot: 'limit' }));
    });
}
