import { invariant } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import { sameName } from '../../../mysql/quote.js';
import { insertMayReadItself } from '../../../mysql/write-checks.js';
import { readInteger } from '../../catalog/key-type.js';
import { drawsIds, nodeAt, type Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Insert } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { constantOf } from '../../sql/constant-of.js';
import { callsAny, volatileFunctions } from '../../sql/functions.js';
import { findAll, isDefault } from '../../sql/walk.js';
import type { Ref } from '../analysis.js';
import { singleTarget, type Target } from '../colocation.js';
import { commandFor, writeOf } from '../command.js';
import type { Prepared } from '../prepared.js';
import type { Routes } from '../routes.js';
import { definitionOf, keyAssignments, newValuesOf } from './assignments.js';
import { refuseIgnoreInCopies, refuseVolatileDefaults } from './copies.js';
import { planInsertOnShards } from './insert-on-shards.js';
import { borrowedColumns, selectedRowsPlanner } from './insert-select.js';
import { insertTarget, isBlank, mayDropRows } from './insert-target.js';
import { itemsOf, partsOfAssignments, writtenRowsPlanner } from './insert-values.js';
import { upsertEffectOf } from './key-effects.js';
import { lockingEdits, selectionsOf } from './selection.js';
import { usesClock } from './session-state.js';
import { templatesFor } from './template.js';
import type { InsertStep, UnsplitInsertStep, WriteStep } from './write-plan.js';
import { planWriteTrial } from './write-trial.js';

export function insertPlanner(prepared: Prepared<Insert>): (bound: Bound, routes: Routes) => WriteStep {
  const ref = prepared.analysis.refOf(prepared.statement.root.table);
  invariant(ref, 'an INSERT names a table');
  let routed: ReturnType<typeof routedInsertPlanner> | undefined;
  const onShards = planInsertOnShards(prepared, ref);
  if (onShards)
    return (bound, routes) => onShards(bound, routes) ?? (routed ??= routedInsertPlanner(prepared, ref))(bound, routes);
  if (ref.table.kind !== 'whole' || drawsIds(ref.table) || upsertEffectOf(prepared, ref))
    return routedInsertPlanner(prepared, ref);
  // An unsplit table that MySQL numbers takes the statement as it is, unless it reads rows from elsewhere.
  return (bound, routes) => {
    const target = singleTarget(routes, nodeAt(ref.table, 0).source);
    if (target) return unsplitInsert(bound, prepared, ref.table, target);
    return (routed ??= routedInsertPlanner(prepared, ref))(bound, routes);
  };
}

function unsplitInsert(bound: Bound, prepared: Prepared<Insert>, table: Table, target: Target): UnsplitInsertStep {
  const { columns, rows, query, ignore, replace, onDuplicate } = prepared.statement.root;
  const auto = table.schema?.columns.find(({ autoIncrement }) => autoIncrement);
  const at = (columns ?? table.schema?.columns ?? []).findIndex(({ name }) => sameName(name, auto?.name));
  const givenIds = rows.map(({ values: { [at]: expr } }) => {
    const value = !expr || isDefault(expr) ? null : constantOf(expr, bound.values);
    return isBlank(value, true) ? null : value;
  });
  const upsert = onDuplicate.length > 0;
  const asks = at < 0 || givenIds.includes(null);
  const maySupply = at >= 0 && (query !== undefined || givenIds.some((id) => id !== null));
  const suppliesAll = !query && givenIds.every((id) => readInteger(id ?? null) !== undefined);
  // The answer has a supplied ID, or that of a row that was updated, if MySQL chose none for a row that it stored.
  const choosesFirst = asks && !upsert && !(ignore && maySupply);
  return {
    kind: 'insert unsplit',
    write: writeOf(commandFor(bound, prepared, target), [{ table, shard: 0 }]),
    givenIds: query || mayDropRows({ ignore, replace, upsert }, rows.length) ? undefined : givenIds,
    generatesId: suppliesAll || (table.schema && !auto) ? false : choosesFirst || undefined,
  };
}

function routedInsertPlanner(prepared: Prepared<Insert>, ref: Ref): (bound: Bound, routes: Routes) => InsertStep {
  const { statement, analysis } = prepared;
  const { root } = statement;
  const table = definitionOf(ref);
  checkInsert(prepared, table);
  const target = insertTarget(statement, table);
  const { rowAlias } = root;
  const keyAlias = rowAlias?.columns ?? target.given.map(({ name }) => name);
  const alias = rowAlias && { row: rowAlias.name, column: target.key && keyAlias[target.key.at] };
  const newKeys = keyAssignments(analysis, ref, root.onDuplicate, alias);
  const idAlias = rowAlias && { row: rowAlias.name, column: target.id && keyAlias[target.id.at] };
  const newIds = newValuesOf(analysis, ref, root.onDuplicate, target.id?.column.name, idAlias);

  const locks = lockingEdits(root);
  const borrowed = root.query ? borrowedColumns(prepared, table, root.query) : [];
  const evaluated = partsOfAssignments(prepared, ref);
  const tailOf = templatesFor(
    prepared,
    ref,
    [...borrowed, ...evaluated].map(({ expr }) => expr),
  );
  const rowsOf = root.query
    ? selectedRowsPlanner(prepared, target, root.query, borrowed)
    : writtenRowsPlanner(prepared, ref, target);
  const clockSource = usesClock(root, [table]) ? nodeAt(table, 0).source : undefined;
  const tailForEachRow = evaluated.some(({ expr }) => callsAny(expr, volatileFunctions));
  const tail = { start: root.rowsEnd, end: root.end };
  const setsKeys = target.assigned.some((name) => sameName(name, table.shardKey) || sameName(name, table.id?.column));
  const assignmentsEnd = root.onDuplicate.at(-1)?.end ?? root.end;
  const upsertEffect = upsertEffectOf(prepared, ref);
  const none: readonly never[] = [];
  return (bound, routes) => ({
    kind: 'insert',
    target,
    rows: rowsOf(bound),
    tail: tail.end > tail.start ? tailOf(bound, tail) : none,
    tailValues: evaluated.length > 0 ? selectionsOf(itemsOf(bound, evaluated, locks), root.ignore) : none,
    tailForEachRow,
    upsertEffect,
    clockSource,
    trial: root.query && planWriteTrial(bound, prepared, routes, [ref]),
    newKeys: target.upsert ? newKeys(bound.values) : none,
    newIds: target.upsert ? newIds(bound.values) : none,
    tailParts: setsKeys
      ? [tailOf(bound, { ...tail, end: assignmentsEnd }), tailOf(bound, { ...tail, start: assignmentsEnd })]
      : undefined,
  });
}

function checkInsert({ statement: { root }, analysis, flavor }: Prepared<Insert>, table: Table): void {
  const { name } = table;
  if (findAll(root.returning, 'table').length > 0) refuse('a subquery in RETURNING across shards');
  if (root.returning.length > 0 && root.ignore) refuse('INSERT IGNORE ... RETURNING across shards');
  if (root.ignore && root.onDuplicate.length > 0) refuseIgnoreInCopies(table);
  refuseVolatileDefaults(table, root.onDuplicate);
  const values = [root.rows, root.onDuplicate];
  const ownUses = findAll(values, 'table').filter((node) => analysis.refOf(node)?.table === table);
  // MySQL judges these two by the table's name, which a shard does not have.
  if (root.rowAlias?.name === name) throw mysqlError('ER_NONUNIQ_TABLE', `Not unique table/alias: '${name}'`);
  const copied = findAll([findAll(values, 'derived'), findAll(values, 'query').map((query) => query.with)], 'table');
  const underOwnName = ownUses.some((node) => (node.alias ?? node.name).value === name && !copied.includes(node));
  if (underOwnName && !insertMayReadItself(flavor))
    throw mysqlError('ER_UPDATE_TABLE_USED', `You can't specify target table '${name}' for update in FROM clause`);
  if (ownUses.length > 0 && root.rows.length !== 1)
    refuse(`a subquery of ${name} that would see the earlier rows of its own INSERT, across shards`);
}
