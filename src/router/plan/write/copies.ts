import { columnOf } from '../../../mysql/schema.js';
import type { Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Assignment } from '../../sql/ast.js';
import { words } from '../../sql/cursor.js';
import { callsAny, volatileFunctions } from '../../sql/functions.js';
import { unknownCalls } from '../../sql/portable.js';
import { findAll, isDefault } from '../../sql/walk.js';
import { hasVolatileDefault } from '../column-defaults.js';

const orderSensitive = words('GROUP_CONCAT JSON_ARRAYAGG JSON_OBJECTAGG');

/** Whether two servers with the same rows and the same clock could work it out differently. */
export function mayDiffer(root: object | undefined): boolean {
  return (
    callsAny(root, volatileFunctions) ||
    unknownCalls(root).length > 0 ||
    findAll(root, 'variable').length > 0 ||
    findAll(root, 'call').some(({ over, name }) => over !== undefined || orderSensitive.has(name)) ||
    findAll(root, 'query').some(({ limit }) => limit !== undefined)
  );
}

export function refuseVolatileDefaults(table: Table, assignments: readonly Assignment[]): void {
  for (const { column, value } of table.kind === 'broadcast' ? assignments : []) {
    const schema = isDefault(value) && columnOf(table.schema, column.name);
    if (schema && hasVolatileDefault(schema))
      refuse(`a default that differs between the copies of ${table.name}.${column.name}`);
  }
}

/** A foreign key, or the order in which a unique key is met, may make one copy skip a row that another changes. */
export function refuseIgnoreInCopies({ kind, name, nodes }: Table): void {
  if (kind === 'broadcast' && nodes.length > 1)
    refuse(`IGNORE in a write that changes rows of the broadcast table ${name}`);
}
