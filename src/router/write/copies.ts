import { SegmintError } from '../../errors.js';
import { columnOf } from '../../mysql/schema.js';
import type { Answer } from '../backend/link.js';
import type { Table } from '../catalog/table.js';
import type { WriteHeader } from '../execute/header.js';
import { hasVolatileDefault } from '../plan/column-defaults.js';
import type { Write } from '../plan/command.js';
import { refuse } from '../refuse.js';
import type { Assignment } from '../sql/ast.js';
import { words } from '../sql/cursor.js';
import { callsAny, volatileFunctions } from '../sql/functions.js';
import { unknownCalls } from '../sql/portable.js';
import { findAll, isDefault } from '../sql/walk.js';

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

export function takesVolatileDefault(table: Table, { column, value }: Assignment): boolean {
  const schema = isDefault(value) && table.kind === 'broadcast' ? columnOf(table.schema, column.name) : undefined;
  return schema !== undefined && hasVolatileDefault(schema);
}

/** A foreign key, or the order in which a unique key is met, may make one copy skip a row that another changes. */
export function refuseIgnoreInCopies({ kind, name, nodes }: Table): void {
  if (kind === 'broadcast' && nodes.length > 1)
    refuse(`IGNORE in a write that changes rows of the broadcast table ${name}`);
}

/** The answers less those of further copies, which must have changed as many rows as the first. */
export function withoutCopies(writes: readonly Write[], answers: readonly Answer[]): Answer[] {
  const counts = new Map<string, number[]>();
  const kept = answers.filter(([outcome], index) => {
    const { table, shard } = writes[index]!.changes[0]!;
    if (table.kind !== 'broadcast') return true;
    const totals = counts.get(table.name) ?? [];
    totals[shard] =
      (totals[shard] ?? 0) + (Array.isArray(outcome) ? outcome.length : (outcome as WriteHeader).affectedRows);
    counts.set(table.name, totals);
    return shard === 0;
  });
  for (const [name, totals] of counts) {
    if (totals.some((total) => total !== totals[0])) {
      throw new SegmintError(
        'SEGMINT_CONFLICT',
        `The copies of ${name} differ: the statement met ${totals.join(', ')} rows in them, and was undone`,
      );
    }
  }
  return kept;
}
