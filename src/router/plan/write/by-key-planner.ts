import { invariant } from '../../../errors.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import { identityOf, identitySql } from '../../../mysql/row-identity.js';
import { withoutSafeUpdates } from '../../../mysql/safe-updates.js';
import type { ColumnSchema } from '../../../mysql/schema.js';
import { codecOf } from '../../../mysql/values/index.js';
import { longBytes, longText } from '../../../mysql/values/storing.js';
import { findsRowsStrictly, updateMergesDerivedTables } from '../../../mysql/write-checks.js';
import { columnsNamed, descendantsOf } from '../../catalog/family.js';
import { drawsIds, isDefined } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Assignment, Change, Column, Expr, Span } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { callsAny, volatileFunctions } from '../../sql/functions.js';
import { hasUnknownCalls } from '../../sql/portable.js';
import { inserting } from '../../sql/splice.js';
import { findAll, isDefault } from '../../sql/walk.js';
import type { Analysis, Ref } from '../analysis.js';
import type { Prepared } from '../prepared.js';
import { slotText } from '../slots.js';
import { assignedTo, columnNamed, definitionOf } from './assignments.js';
import { mayDiffer } from './copies.js';
import type { IdLookups } from './id-lookups.js';
import { effectOnKeys } from './key-effects.js';
import {
  carried,
  lockingEdits,
  needsNoConversion,
  type SelectedItem,
  type Selection,
  selectList,
  stored,
  type StoredColumn,
} from './selection.js';
import { usesLastInsertId } from './session-state.js';
import { type Template, templatesFor } from './template.js';
import type { ByKeyStep, Demands, KeyedTable } from './write-plan.js';

/** Whether an UPDATE passes a value from row to row, and so must take them in the order of their key, as one table does. */
export function numbersRows(root: Change, { table }: Ref): boolean {
  return (
    table.key !== undefined && isDefined(table) && identityOf(table.schema).unique && usesLastInsertId(root.assignments)
  );
}

export function byKeyPlanner(
  prepared: Prepared<Change>,
  written: readonly Ref[],
): (bound: Bound, keyLookups: IdLookups | undefined) => Omit<ByKeyStep, keyof Demands> {
  const { root } = prepared.statement;
  const { with: ctes, fromSpan, where, whereEnd, orderBy, limit, returning, ignore } = root;
  if (findAll(returning, 'query').length > 0) refuse('a subquery in RETURNING across shards');
  if (limit && root.from.kind === 'join') refuse('LIMIT in a write that joins tables across shards');
  // A derived table that is stored, as a LIMIT forces it to be, keeps only the printed digits of a quotient.
  const unmerged = (updateMergesDerivedTables(prepared.flavor) ? [] : findAll(root.from, 'derived'))
    .filter(({ query }) => !query.limit && findAll(query, 'operation').some(({ operator }) => operator === '/'))
    .map(({ query }) => inserting(query.lock?.start ?? query.end, ` LIMIT ${Number.MAX_SAFE_INTEGER} `));
  const locks = [...unmerged, ...lockingEdits(root)];
  const shardsCanSort = findAll(orderBy, 'query').length === 0 && !mayDiffer(orderBy);
  // Children go first, since a parent that moves takes them along.
  const kinOf = ({ table }: Ref): number => descendantsOf(prepared.listed ?? new Map(), table).length;
  const tables = written
    .toSorted((a, b) => kinOf(a) - kinOf(b))
    .map((ref) => keyedTable(prepared, ref, written, shardsCanSort));
  const numbered = tables.find(({ ref }) => numbersRows(root, ref));
  // Whether a new key is a duplicate depends on which rows have changed before it.
  const inKeyOrder = numbered ?? tables.find(({ changesKeys }) => changesKeys && root.from.kind !== 'join');
  const keyOrder = orderBy.length === 0 && inKeyOrder && `ORDER BY ${inKeyOrder.keySql}`;
  // RETURNING gives rows in the order of the writes, and a unique key sees each shard's rows change in that order.
  const ordered = returning.length > 0 || !shardsCanSort ? 'all' : 'within a shard';
  const order = numbered ? 'all' : orderBy.length > 0 ? ordered : 'none';
  const values = tables.flatMap(({ selected }) => selected);
  // A plain read may have to be repeated, which a stored function would notice.
  const isPlain = values.length === 0 || (values.every(({ asItIs }) => asItIs) && !hasUnknownCalls(root));
  const isLenient = values.length === 0 && !findsRowsStrictly(prepared.flavor, root.kind, orderBy.length > 0);

  // A narrowed selection may have to be repeated.
  const mayNarrow = root.from.kind !== 'join' && !mayDiffer(root) && !usesLastInsertId(root);

  return (bound, keyLookups) => {
    const text = (span: Span): string => bound.text(span, locks);
    const items = tables.flatMap(({ naming, selected, last }): SelectedItem[] => [
      ...naming,
      ...selected.map(({ value, column }) => ({
        sql: isDefault(value) ? (column.column.default ?? 'NULL') : text(value),
        column,
      })),
      ...last,
    ]);
    const selectOf = (list: string[], more: string | undefined): string =>
      [
        ctes && text(ctes),
        `SELECT ${selectList(list)} FROM ${text(fromSpan)}`,
        where && `WHERE ${more ? `(${text(where)}) AND ${more}` : text(where)}`,
        keyOrder,
        text({ start: whereEnd, end: (limit ?? orderBy.at(-1))?.end ?? whereEnd }).trimStart(),
        'FOR UPDATE',
      ]
        .filter(Boolean)
        .join(' ');
    const read = ({ sql, column }: SelectedItem): string =>
      column.kind === 'stored' ? codecOf(column.column).select(sql) : sql;
    const selectionWith = (more?: string): Selection => ({
      sql: selectOf(
        items.map(({ sql }) => sql),
        more,
      ),
      plainSql: isPlain ? selectOf(items.map(read), more) : undefined,
      columns: items.map(({ column }) => column),
      ignore: ignore || isLenient,
    });
    const narrowing =
      mayNarrow && keyLookups
        ? { ...keyLookups, selection: selectionWith(slotText({ slot: 'condition' })) }
        : undefined;
    const [first, ...others] = tables.map((table) => table.plan(bound));
    invariant(first, 'a write changes a table');
    return { kind: 'by key', selection: selectionWith(), narrowing, tables: [first, ...others], order };
  };
}

interface TablePlanner {
  readonly ref: Ref;
  readonly keySql: string;
  /** The shard key and the row's identity. */
  readonly naming: readonly SelectedItem[];
  /** The values that a shard can't work out by itself, and then a new shard key or ID that it can. */
  readonly selected: readonly { value: Expr; column: StoredColumn; asItIs: boolean }[];
  readonly last: readonly SelectedItem[];
  /** Whether it assigns to the shard key, the ID or a key across shards of a table whose rows have a key to be ordered by. */
  readonly changesKeys: boolean;
  plan(bound: Bound): KeyedTable;
}

function keyedTable(prepared: Prepared<Change>, ref: Ref, written: readonly Ref[], sorts: boolean): TablePlanner {
  const { statement, analysis } = prepared;
  const { root } = statement;
  const table = definitionOf(ref);
  const identity = identityOf(table.schema);
  const needsKey = root.limit
    ? `${root.orderBy.length > 0 ? 'ORDER BY with ' : ''}LIMIT`
    : callsAny(root, volatileFunctions) && 'a changing function';
  if (needsKey && !identity.unique)
    refuse(`${needsKey} in a write across shards to ${table.name}, which has no primary key`);
  const assignments = root.assignments.filter(
    ({ column }) => root.from.kind !== 'join' || analysis.owners.get(column) === ref,
  );
  const twice = written.some((other) => other !== ref && other.table === table);
  if (twice && assignments.some(({ column }) => identity.columns.some(({ name }) => sameName(name, column.name))))
    refuse(`an UPDATE across shards of ${table.name} under two names, which changes its key or finds it without one`);

  const lastTo = (name: string | undefined): Assignment | undefined =>
    assignments.findLast((assignment) => assignedTo(analysis, ref, [assignment], name).length > 0);
  const [newKey, newId] = [table.key?.column.name, drawsIds(table) ? table.id?.column : undefined].map(lastTo);
  const newLink = table.link?.columns.map(lastTo) ?? [];
  const oldLink = newLink.some(Boolean) ? columnsNamed(table, table.link?.columns ?? []) : [];
  const placing = [...new Set([newKey, newId, ...newLink].filter((each) => each !== undefined))];
  const foreign = selectedAssignments(analysis, ref, assignments, placing);
  const all = [...new Set([...foreign, ...placing])];
  const selected = all.map(({ column, value }) => {
    const target = columnNamed(table, column.name);
    return { value, column: stored(table, target), asItIs: needsNoConversion(analysis.resolve(value)?.column, target) };
  });
  const templateOf = templatesFor(
    prepared,
    ref,
    foreign.map(({ value }) => value),
  );
  const alias = quoteName(ref.alias);
  const qualified = ({ name }: ColumnSchema): string => `${alias}.${quoteName(name)}`;
  const { key } = table;
  const shardKey = carried(key ? qualified(key.column) : '0', key?.type.family === 'binary' ? longBytes : longText);
  const idSql = newId ? qualified(columnNamed(table, newId.column.name)) : 'NULL';
  const effectOf = effectOnKeys(prepared, ref);
  const change = placing[0] && {
    cellCount: all.length + oldLink.length + 1,
    keyAt: newKey && all.indexOf(newKey),
    idAt: newId && all.indexOf(newId),
    linkAt: oldLink[0] && {
      before: oldLink.map((_, at) => all.length + at),
      after: newLink.map((each, at) => (each ? all.indexOf(each) : all.length + at)),
    },
    assigned: assignments.map(({ column }) => column.name),
    ignore: root.ignore,
  };
  return {
    ref,
    keySql: identity.columns.map(qualified).join(', '),
    naming: [shardKey, ...identitySql(identity, alias).map(([sql, type]) => carried(sql, type))],
    selected,
    last: change
      ? [
          ...identitySql({ unique: true, columns: oldLink }, alias).map(([sql, type]) => carried(sql, type)),
          carried(idSql, longText),
        ]
      : [],
    changesKeys: (change !== undefined || (effectOf !== undefined && root.kind === 'update')) && identity.unique,
    plan(bound) {
      const clause = (keyword: string, spans: readonly Span[]): Template =>
        spans.flatMap((span, at) => [at === 0 ? ` ${keyword} ` : ', ', ...templateOf(bound, span)]);
      const verb = `${root.kind.toUpperCase()}${root.ignore ? ' IGNORE' : ''}${root.kind === 'delete' ? ' FROM' : ''} `;
      const sql: Template = [
        // `sql_safe_updates` is for the caller's conditions, not for those that the router puts in their place.
        withoutSafeUpdates(prepared.flavor, verb),
        { slot: 'table' },
        ...clause('SET', assignments),
        ' WHERE ',
        { slot: 'condition' },
        ...clause('ORDER BY', sorts ? root.orderBy : []),
        ...clause('RETURNING', root.returning),
      ];
      return { table, identity, valueCount: foreign.length, sql, change, effect: effectOf?.(bound) };
    },
  };
}

/** `placing` are worked out first in any case, and so must come out the same on the shard. */
function selectedAssignments(
  analysis: Analysis,
  ref: Ref,
  assignments: readonly Assignment[],
  placing: readonly Assignment[],
): Assignment[] {
  const isOwn = (column: Column): boolean => analysis.owners.get(column) === ref;
  const isForeign = ({ value }: Assignment): boolean =>
    !findAll(value, 'column').every(isOwn) ||
    findAll(value, 'query').length > 0 ||
    ((ref.table.kind === 'broadcast' || placing.some((each) => each.value === value)) && mayDiffer(value)) ||
    (isDefault(value) && placing.some((each) => each.value === value));
  // Every use of LAST_INSERT_ID must be worked out in one place, row by row.
  const numbering = assignments.filter(({ value }) => usesLastInsertId(value));
  const numbersInSelect = numbering.some((each) => isForeign(each) || placing.includes(each));
  return assignments.filter((assignment, index) => {
    const isSelected = isForeign(assignment) || (numbersInSelect && numbering.includes(assignment));
    if (!isSelected && !placing.includes(assignment)) return false;
    const isSetBefore = (used: Column): boolean =>
      isOwn(used) && assignments.slice(0, index).some(({ column }) => sameName(column.name, used.name));
    if (findAll(assignment.value, 'column').some(isSetBefore))
      refuse(
        `setting ${assignment.column.name} ${isSelected ? 'from other shards and ' : ''}from a column set before it`,
      );
    return isSelected;
  });
}
