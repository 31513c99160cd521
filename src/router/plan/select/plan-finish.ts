import { codecOf } from '../../../mysql/values/index.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import { refuse } from '../../refuse.js';
import type { Edit } from '../../sql/splice.js';
import { isSameColumn } from '../analysis.js';
import type { Command } from '../command.js';
import { slotText, withSlots } from '../slots.js';
import type { FinishRead, Input, KeyMatch, ReadOptions, Slot, Step } from './read-plan.js';
import type { CteCopies } from './split/cte-copies.js';
import { bySource, canInline, inline, isDate, losesDates, type Relation, unionOf } from './split/relation.js';
import { sortedBy } from './split/row-order.js';
import type { Split, Splitter } from './split/splitter.js';
import { nodesOf, placeOf, staysInPlace, stepOf } from './step.js';

const maxIndexes = 16;

export function planFinish(split: Split, options: ReadOptions): FinishRead {
  const { splitter, relations, top, care } = split;
  const locks = relations.some((relation) => relation.locks);
  const remote = relations.filter((relation) => !staysInPlace(relation, split));
  // Temporary tables are on another connection, which is outside the transaction.
  const all = options.apart || (remote.length > 0 && (options.inTransaction || locks));
  const [foreign] = splitter.foreign;
  if (all && foreign)
    refuse(`${foreign.table.name}, which is missing or in another database, beside shards in a transaction`);
  const shipped = all ? relations : remote;

  // A union has no indexes, so it gains from keys as much as what is shipped.
  const freeToCopy = !options.inTransaction && (options.use !== 'stream' || shipped.length > 0);
  const narrowable = relations.filter((each) => shipped.includes(each) || (freeToCopy && each.branches.length > 1));
  const canSupply = (relation: Relation): boolean =>
    !locks &&
    (relation.narrowed || relation.links.length > 0) &&
    (shipped.includes(relation) || (canInline(relation, relation.branches, care) && !losesDates(relation, care))) &&
    narrowable.some((user) => matchesOf(user, relations, [relation]).length > 0);
  const suppliers = relations.filter(canSupply);

  const copies = shipped.length + suppliers.length > 0 ? splitter.cteCopies() : undefined;
  const isJoined = top && relations.length === 1 ? () => false : splitter.isJoined;
  const parts = relations.map((relation, number) => {
    const suppliesKeys = suppliers.includes(relation);
    const copied = shipped.includes(relation) ? 'always' : suppliesKeys ? 'if small' : 'never';
    const matches = matchesOf(relation, relations, suppliers);
    const keys = matches.length > 0 ? slotText<Slot>({ slot: 'keys', input: number }) : undefined;
    const indexed = relation.columns.filter(({ name, type }) => type && keyTypeOf(type) && isJoined(name));
    indexed.splice(maxIndexes);
    const input: Input = {
      number,
      copied,
      suppliesKeys,
      narrowed: relation.narrowed,
      columns: relation.columns.map((each) => ({ name: each.name, type: each.type, indexed: indexed.includes(each) })),
      steps: copied === 'never' ? [] : shipSteps(split, relation, keys),
      inPlace: copied === 'if small' ? withSlots(derivedTable(relation, keys)) : [],
      matches,
      order: relation.order ?? [],
      copies: copies?.countAt(relation.span) ?? 1,
    };
    return { relation, input, keys };
  });
  return {
    kind: 'finish',
    name: shipped.length === 0 ? 'one source' : top && relations.length === 1 ? 'combine' : 'gather',
    inputs: parts.map(({ input }) => input),
    last: lastStep(split, parts, copies),
    locks,
    unknownCalls: splitter.unknownCalls,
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
  readonly keys: string | undefined;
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
function derivedTable(relation: Relation, keys: string | undefined): string {
  const { branches, order = [] } = relation;
  return sortedBy(branches.length > 1 ? order : [], inline(relation, branches, keys), 'segmint_rows');
}

/** One for each source, or for each shard where locks must be taken in order. */
function shipSteps(split: Split, relation: Relation, keys: string | undefined): Step[] {
  const list = relation.columns
    .map(({ type, sql }, at) => `${type ? codecOf(type).select(sql) : sql} AS segmint_value_${at}`)
    .join(', ');
  return bySource(relation.branches)
    .flatMap((branches) => (relation.locks ? branches.map((branch) => [branch]) : [branches]))
    .map((branches) => {
      const union = unionOf(branches, list, keys);
      // After a lone SELECT in parentheses, MariaDB lets a LIMIT replace the inner one.
      const rows = branches.length === 1 ? `SELECT * FROM ${union} AS segmint_rows` : union;
      return stepOf(split, { ...placeOf(branches), sql: rows + slotText<Slot>({ slot: 'limit' }) }, [relation]);
    });
}

/** Which columns of the `suppliers` hold the keys that the rows of `user` must have. */
function matchesOf(user: Relation, relations: readonly Relation[], suppliers: readonly Relation[]): KeyMatch[] {
  return user.links.flatMap(({ column: { sql, type }, other }) =>
    suppliers.flatMap((supplier) => {
      const column = supplier.columns.findIndex(({ origin }) => isSameColumn(origin, other));
      // A date such as 2020-06-00 is found by its digits, and those of a DATETIME are not those of a DATE.
      const alike = !isDate(type) || type?.dataType === other.column.dataType;
      return column >= 0 && alike ? { sql, input: relations.indexOf(supplier), column, type: other.column } : [];
    }),
  );
}
