import { quoteName } from '../../../mysql/quote.js';
import { stopsUnionAtLimit } from '../../../mysql/select-habits.js';
import { codecOf } from '../../../mysql/values/index.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import { refuse } from '../../refuse.js';
import type { Edit } from '../../sql/splice.js';
import { isSameColumn } from '../analysis.js';
import type { Command } from '../command.js';
import { slotText, withSlots } from '../slots.js';
import type { FinishRead, Input, KeyMatch, ReadOptions, Slot, Step } from './read-plan.js';
import type { CteCopies } from './split/cte-copies.js';
import {
  type Branch,
  bySource,
  canDerive,
  canInline,
  type Condition,
  inline,
  isDate,
  isLong,
  type Link,
  losesDates,
  type Relation,
  type RelationColumn,
  unionOf,
} from './split/relation.js';
import { isUnique } from './split/gathered-table.js';
import { derivesCopies } from './split/joined-columns.js';
import { sortedBy } from './split/row-order.js';
import { maxKeysOf, scheduleOf, type Turn } from './split/schedule.js';
import type { Split, Splitter } from './split/splitter.js';
import { nodesOf, placeOf, staysInPlace, stepOf } from './step.js';
import { thresholds } from './thresholds.js';

const maxIndexes = 16;
const leadingGrowth = 8;
/** What is expected to be too large by this factor is not tried. */
const estimateError = 3;

export function planFinish(split: Split, options: ReadOptions): FinishRead {
  const { splitter, relations, top, care, leading, bound, home } = split;
  const locks = relations.some((relation) => relation.locks);
  const read = relations.filter(({ role }) => role?.kind !== 'keys');
  const remote = read.filter((relation) => !staysInPlace(relation, split));
  // Temporary tables are on another connection, which is outside the transaction.
  const all = options.apart || (remote.length > 0 && (options.inTransaction || locks));
  const [foreign] = splitter.foreign;
  if (all && foreign)
    refuse(`${foreign.table.name}, which is missing or in another database, beside shards in a transaction`);
  const shipped = all ? read : remote;

  // A union has no indexes, so it gains from keys as much as what is shipped.
  const freeToCopy = !options.inTransaction && (options.use !== 'stream' || shipped.length > 0);
  const narrowable = relations.filter(
    (each) => shipped.includes(each) || each.role || (freeToCopy && each.branches.length > 1),
  );
  const turns = scheduleOf(relations, (relation) => shipped.includes(relation));
  const rowsOf = (relation: Relation): number => turns.get(relation)?.rows ?? 0;
  const canSupply = (relation: Relation): boolean =>
    !locks &&
    (relation.narrowed || relation.links.length > 0) &&
    (shipped.includes(relation) || (canInline(relation, relation.branches, care) && !losesDates(relation, care))) &&
    (!options.sizes || relation.role?.kind === 'keys' || rowsOf(relation) <= estimateError * thresholds.fewRows);
  // One that stays in place is worth narrowing too, if it passes that on.
  const users = new Set(narrowable);
  const supplying = new Set<Relation>();
  for (const user of users)
    for (const relation of relations.filter((each) => canSupply(each) && matchesOf(user, relations, [each])[0])) {
      supplying.add(relation);
      users.add(relation);
    }
  const suppliers = relations.filter((relation) => supplying.has(relation));

  const batchesOf = (relation: Relation, { narrowedBy }: Turn): Input['batches'] => {
    const { links, size } = relation;
    if (!shipped.includes(relation) || relation.leads) return undefined;
    if (!narrowedBy || locks || options.noSnapshot || !shipped.includes(narrowedBy.supplier)) return undefined;
    if (size.all <= thresholds.fewRows) return undefined;
    const { link, supplier } = narrowedBy;
    // No one table has all the keys of rows that are shared out among the sources.
    if (supplier.role?.kind === 'sent' && supplier.role.by) return undefined;
    const [match] = matchesOf({ links: links.filter((each) => each === link) }, relations, [supplier]);
    const { column } = link.other;
    const maxKeys = maxKeysOf(relation, link);
    return match && /int$|char$|binary$/.test(column.dataType) && !isLong(column) ? { match, maxKeys } : undefined;
  };
  const allBatches = new Map([...turns].map(([relation, turn]) => [relation, batchesOf(relation, turn)]));
  const derives = options.sizes !== undefined && !all && !leading && derivesCopies(splitter.prepared);
  const copies = shipped.length + suppliers.length > 0 ? splitter.cteCopies() : undefined;
  const isAlone = top !== undefined && relations.every((each, at) => at === 0 || each.role);
  const parts: Part[] = [];
  for (const [turn, [relation, expected]] of [...turns].entries()) {
    const { role, joins = [] } = relation;
    const number = relations.indexOf(relation);
    const suppliesKeys = suppliers.includes(relation);
    const unshipped = role ? 'as keys' : suppliesKeys ? 'if small' : 'never';
    const copied = shipped.includes(relation) ? 'always' : unshipped;
    const batches = allBatches.get(relation);
    const lendsBatches = [...allBatches.values()].some((each) => each?.match.input === number);
    const merit = (link: Link): number => Number(link.isIndexed) * 2 + Number(link === expected.narrowedBy?.link);
    const matches = matchesOf({ links: relation.links.toSorted((a, b) => merit(b) - merit(a)) }, relations, suppliers);
    const keys =
      matches[0] || batches ? (shard: number) => slotText<Slot>({ slot: 'keys', input: number, shard }) : undefined;
    const isJoined = (name: string): boolean => (role !== undefined || !isAlone) && splitter.isJoined(name);
    const indexed = relation.columns.filter(({ name, type }) => type && keyTypeOf(type) && isJoined(name));
    indexed.splice(maxIndexes);
    const mayDerive =
      derives && !role && copied === 'always' && rowsOf(relation) > thresholds.fewRows && canDerive(relation, care);
    const own = relation.branches.filter(({ source }) => source === home);
    const leavesOwnRows = mayDerive && !batches && !lendsBatches && canLeave(relation, own);
    const ownRows = (): string => ` UNION ALL ${unionOf(own, relation.columns.map(({ sql }) => sql).join(', '), keys)}`;
    const awaited = parts.filter((part) => joins.includes(part.relation) || part.input.number === batches?.match.input);
    const input: Input = {
      number,
      copied,
      suppliesKeys,
      sent: role?.kind === 'sent' ? role : undefined,
      joinsSent: joins.length > 0,
      stage: Math.max(0, ...awaited.map((part) => part.input.stage + 1)),
      turn,
      expectedRows: options.sizes && Math.ceil(expected.rows),
      batches,
      narrowed: relation.narrowed,
      movesEachRow: copied === 'always' && !relation.limited && !relation.grouped,
      isSums: relations.length === 1 && copied === 'always' && relation.columns.every(isSum),
      mayRepeat: givesDistinct(split, relation),
      columns: relation.columns.map((each) => ({ name: each.name, type: each.type, indexed: indexed.includes(each) })),
      steps: copied === 'always' || suppliesKeys ? shipSteps(split, relation, keys) : [],
      isDerived: relation.isDerived === true || leavesOwnRows || (mayDerive && indexed.length > 0),
      leavesOwnRows,
      inPlace: withSlots(copied === 'if small' ? derivedTable(relation, keys) : leavesOwnRows ? ownRows() : ''),
      matches,
      order: relation.order ?? [],
      copies: role ? 1 : (copies?.countAt(relation.span) ?? 1),
    };
    parts.push({ relation, input, keys });
  }
  parts.sort((a, b) => a.input.number - b.input.number);
  const moves = relations.some(({ joins }) => joins) ? 'send' : isAlone ? 'combine' : 'gather';
  return {
    kind: 'finish',
    name: leading ? 'first rows' : shipped.length === 0 ? 'one source' : moves,
    inputs: parts.map(({ input }) => input),
    last: lastStep(
      split,
      parts.filter(({ relation }) => !relation.role),
      copies,
    ),
    locks,
    unknownCalls: splitter.unknownCalls,
    leading: leading && {
      fetched: leading.fetched,
      wanted: leading.wanted,
      bound: bound.with(splitter.prepared.statement),
      next: { ...options, showsFields: false, leadingRows: leading.fetched * leadingGrowth },
    },
  };
}

/** For a caller that needs a last step, where the whole statement can be that. */
export function finishWhole(command: Command, { unknownCalls }: Splitter): FinishRead {
  const last = { ...command, sql: [command.sql], hints: '', sortsLongRows: false, copiesDates: 'none' as const };
  return { kind: 'finish', name: 'one source', inputs: [], last, locks: false, unknownCalls };
}

interface Part {
  readonly relation: Relation;
  readonly input: Input;
  /** The slot for the condition on its keys, if it has one. */
  readonly keys: Condition | undefined;
}

function isSum({ combinedBy }: RelationColumn): boolean {
  return combinedBy === 'SUM';
}

/** Whether its `own` branches can join its copy in a union, and leave others to fill that. */
function canLeave({ branches, columns, joins, onSource }: Relation, own: readonly Branch[]): boolean {
  return own.length > 0 && own.length < branches.length && !joins && !onSource && columns.every(({ type }) => type);
}

function lastStep(split: Split, parts: readonly Part[], copies: CteCopies | undefined): Step {
  const { bound, splitter, home, relations } = split;
  const isBareTable = ({ relation, input }: Part): boolean =>
    input.copied === 'never' && relation.branches.length === 1 && !relation.byKey;
  const bare = parts.filter(isBareTable).flatMap(({ relation }) => relation.branches);
  const replaced = parts.filter((part) => !isBareTable(part));
  const edits = (copy: number): Edit[] =>
    replaced.flatMap(({ relation, input: { number, copied }, keys }) =>
      relation.edits(
        copied === 'never' ? derivedTable(relation, keys) : slotText<Slot>({ slot: 'rows', input: number, copy }),
      ),
    );
  const readHere = ({ relation: { branches }, input }: Part): readonly Branch[] =>
    input.copied !== 'always' ? branches : branches.filter(({ source }) => input.leavesOwnRows && source === home);
  const command = {
    source: home,
    nodes: nodesOf(parts.flatMap(readHere)),
    mayWrite: splitter.unknownCalls.length > 0,
    ...splitter.rest(bound, edits, new Map(bare.flatMap(({ nodes }) => [...nodes])), copies),
  };
  const inlined = replaced.filter(
    ({ relation, input }) => input.copied !== 'always' || relation.sortsItself || input.isDerived,
  );
  return stepOf(
    split,
    command,
    relations,
    inlined.map(({ relation, input: { isDerived } }) => ({ ...relation, isDerived })),
  );
}

/** One shard gives its rows in their stored order, but a union of them must be sorted. */
function derivedTable(relation: Relation, keys: Condition | undefined): string {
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
  const limit = slotText<Slot>({ slot: 'limit' });
  return bySource(relation.branches)
    .flatMap((branches) => (locks || joins ? branches.map((branch) => [branch]) : [branches]))
    .map((branches) => {
      const step = (sql: string, inlined = joins?.filter(({ isDerived }) => isDerived)): Step =>
        stepOf(split, { ...placeOf(branches), sql }, [relation], inlined);
      if (onSource && branches.length > 1 && canInline(relation, branches, split.care)) {
        const { alias, tail } = onSource;
        const again = listOf(({ name, combinedBy = '' }) => `${combinedBy}(${alias}.${quoteName(name)})`);
        const rows = `SELECT ${again} FROM ${inline(relation, branches, keys)} AS ${alias}${tail}`;
        return step(relation.leads ? rows : rows + limit, [relation]);
      }
      const union = unionOf(branches, list, keys, givesDistinct(split, relation) ? 'DISTINCT' : 'ALL');
      // After a lone SELECT in parentheses, MariaDB lets a LIMIT replace the inner one.
      const rows = branches.length === 1 ? `SELECT * FROM ${union} AS segmint_rows` : union;
      return step(rows + limit);
    });
}

/** Which columns of the `suppliers` hold the keys that the rows of `user` must have. */
function matchesOf(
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
