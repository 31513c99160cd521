import { quoteName } from '../../../mysql/quote.js';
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
  bySource,
  canInline,
  type Condition,
  inline,
  isDate,
  losesDates,
  type Relation,
  type RelationColumn,
  unionOf,
} from './split/relation.js';
import { isLong } from './split/reduction.js';
import { sortedBy } from './split/row-order.js';
import { scheduleOf, type Turn } from './split/schedule.js';
import type { Split, Splitter } from './split/splitter.js';
import { nodesOf, placeOf, staysInPlace, stepOf } from './step.js';
import { thresholds } from './thresholds.js';

const maxIndexes = 16;
/** Each batch of keys scans a table that has no index for them. So many scans cost about what moving its rows does. */
const maxScans = 16;
const leadingGrowth = 8;

export function planFinish(split: Split, options: ReadOptions): FinishRead {
  const { splitter, relations, top, care, leading, bound } = split;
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
  const canSupply = (relation: Relation): boolean =>
    !locks &&
    (relation.narrowed || relation.links.length > 0) &&
    (shipped.includes(relation) || (canInline(relation, relation.branches, care) && !losesDates(relation, care))) &&
    narrowable.some((user) => matchesOf(user, relations, [relation]).length > 0);
  const suppliers = relations.filter(canSupply);

  const turns = scheduleOf(relations, (relation) => shipped.includes(relation));
  const batchesOf = ({ links, size }: Relation, { narrowedBy }: Turn): Input['batches'] => {
    if (!narrowedBy || locks || options.noSnapshot || !shipped.includes(narrowedBy.supplier)) return undefined;
    if (size.all <= thresholds.fewRows) return undefined;
    const { link, supplier } = narrowedBy;
    // No one table has all the keys of rows that are shared out among the sources.
    if (supplier.role?.kind === 'sent' && supplier.role.by) return undefined;
    const [match] = matchesOf({ links: links.filter((each) => each === link) }, relations, [supplier]);
    const { column } = link.other;
    const maxKeys = Math.min(size.all / 2, link.isIndexed ? Infinity : maxScans * thresholds.fewRows);
    return match && /int$|char$|binary$/.test(column.dataType) && !isLong(column) ? { match, maxKeys } : undefined;
  };
  const copies = shipped.length + suppliers.length > 0 ? splitter.cteCopies() : undefined;
  const isAlone = top !== undefined && relations.every((each, at) => at === 0 || each.role);
  const parts: Part[] = [];
  for (const [turn, [relation, expected]] of [...turns].entries()) {
    const { role, joins = [] } = relation;
    const number = relations.indexOf(relation);
    const suppliesKeys = suppliers.includes(relation);
    const unshipped = role ? 'as keys' : suppliesKeys ? 'if small' : 'never';
    const copied = shipped.includes(relation) ? 'always' : unshipped;
    const batches = copied === 'always' && !relation.leads ? batchesOf(relation, expected) : undefined;
    const matches = matchesOf(relation, relations, suppliers);
    const keys =
      matches[0] || batches ? (shard: number) => slotText<Slot>({ slot: 'keys', input: number, shard }) : undefined;
    const isJoined = (name: string): boolean => (role !== undefined || !isAlone) && splitter.isJoined(name);
    const indexed = relation.columns.filter(({ name, type }) => type && keyTypeOf(type) && isJoined(name));
    indexed.splice(maxIndexes);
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
      columns: relation.columns.map((each) => ({ name: each.name, type: each.type, indexed: indexed.includes(each) })),
      steps: copied === 'always' || suppliesKeys ? shipSteps(split, relation, keys) : [],
      inPlace: copied === 'if small' ? withSlots(derivedTable(relation, keys)) : [],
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
  const command = {
    source: home,
    nodes: nodesOf(parts.flatMap(({ relation, input }) => (input.copied === 'always' ? [] : relation.branches))),
    mayWrite: splitter.unknownCalls.length > 0,
    ...splitter.rest(bound, edits, new Map(bare.flatMap(({ nodes }) => [...nodes])), copies),
  };
  const inlined = replaced.filter(({ relation, input }) => input.copied !== 'always' || relation.sortsItself);
  return stepOf(
    split,
    command,
    relations,
    inlined.map(({ relation }) => relation),
  );
}

/** One shard gives its rows in their stored order, but a union of them must be sorted. */
function derivedTable(relation: Relation, keys: Condition | undefined): string {
  const { branches, order = [] } = relation;
  return sortedBy(branches.length > 1 ? order : [], inline(relation, branches, keys), 'segmint_rows');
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
      const step = (sql: string, inlined: Relation[] = []): Step =>
        stepOf(split, { ...placeOf(branches), sql }, [relation], inlined);
      if (onSource && branches.length > 1 && canInline(relation, branches, split.care)) {
        const { alias, tail } = onSource;
        const again = listOf(({ name, combinedBy = '' }) => `${combinedBy}(${alias}.${quoteName(name)})`);
        const rows = `SELECT ${again} FROM ${inline(relation, branches, keys)} AS ${alias}${tail}`;
        return step(relation.leads ? rows : rows + limit, [relation]);
      }
      const union = unionOf(branches, list, keys);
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
