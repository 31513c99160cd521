import { mysqlError } from '../../mysql/errors.js';
import { insertMayReadItself } from '../../mysql/write-checks.js';
import { drawsIds } from '../catalog/table.js';
import type { LegacyPlan } from '../execute/call.js';
import type { Prepared } from '../plan/prepared.js';
import { refuse } from '../refuse.js';
import type { Insert } from '../sql/ast.js';
import { findAll } from '../sql/walk.js';
import { refuseIgnoreInCopies } from './copies.js';
import { partsToEvaluate, planEvaluatedInsert } from './insert-evaluated.js';
import { planInsertFromSelect } from './insert-from-select.js';
import { InsertRows } from './insert-rows.js';
import { planWholeInsert } from './insert-whole.js';

export function planInsert(prepared: Prepared<Insert>): LegacyPlan {
  const { table } = prepared.analysis.refs[0]!;
  return table.kind === 'whole' && !drawsIds(table)
    ? planWholeInsert(prepared, () => planRouted(prepared))
    : planRouted(prepared);
}

function planRouted(prepared: Prepared<Insert>): LegacyPlan {
  const { root } = prepared.statement;
  const { table } = prepared.analysis.refs[0]!;
  if (!table.schema) throw mysqlError('ER_NO_SUCH_TABLE', `Table '${table.name}' doesn't exist`);
  if (findAll(root.returning, 'table').length > 0) refuse('a subquery in RETURNING across shards');
  if (root.returning.length > 0 && root.ignore) refuse('INSERT IGNORE ... RETURNING across shards');
  if (root.ignore && root.onDuplicate.length > 0) refuseIgnoreInCopies(table);
  const values = [root.rows, root.onDuplicate];
  const ownUses = findAll(values, 'table').filter((node) => prepared.analysis.refOf(node)?.table === table);
  // MySQL judges these two by the table's name, which a shard does not have.
  if (root.rowAlias?.name === table.name)
    throw mysqlError('ER_NONUNIQ_TABLE', `Not unique table/alias: '${table.name}'`);
  const stored = findAll([findAll(values, 'derived'), findAll(values, 'query').map((query) => query.with)], 'table');
  const underOwnName = ownUses.some((node) => (node.alias ?? node.name).value === table.name && !stored.includes(node));
  if (underOwnName && !insertMayReadItself(prepared.flavor))
    throw mysqlError(
      'ER_UPDATE_TABLE_USED',
      `You can't specify target table '${table.name}' for update in FROM clause`,
    );
  if (ownUses.length > 0 && root.rows.length !== 1)
    refuse(`a subquery of ${table.name} that would see the earlier rows of its own INSERT, across shards`);
  if (root.query) return planInsertFromSelect(prepared);
  const parts = partsToEvaluate(prepared);
  return parts.length > 0 ? planEvaluatedInsert(prepared, parts) : new InsertRows(prepared);
}
