import type mysql from 'mysql2';
import { asBytes, type RowOptions } from '../../backend/link.js';
import type { Call } from '../../execute/call.js';
import { bySource, type Relation, type RelationColumn, unionOf } from '../split/relation.js';
import { exactSql, secondsSql } from './exact-value.js';
import { hasLongRows, nodesOf, type ReadCommand } from './send.js';

export type RawRow = (Buffer | null)[];

/** Some of a relation's rows, as the shards sent them. */
export interface Shipment {
  readonly rows: readonly RawRow[];
  readonly fields: readonly mysql.FieldPacket[];
}

/** Options that give a `RawRow`. In mysql2, only another function overrides a pool's `typeCast` function. */
export function rawRows({ execution }: Call): RowOptions {
  const typeCast = typeof execution.driver.typeCast === 'function' && asBytes.typeCast!;
  return { ...asBytes, typeCast };
}

/** A TIMESTAMP travels in UTC. */
function shippedSql({ type, sql }: RelationColumn): string {
  if (type?.dataType !== 'timestamp') return exactSql(type, sql);
  return `IF(${secondsSql(sql)} = 0, '0000-00-00', CONCAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP(${sql}) SECOND))`;
}

/** What each source is sent for a relation's rows. Each gives one row more than `maxRows` if it has them. */
export function shipCommands(relation: Relation, maxRows: number, condition?: string): ReadCommand[] {
  const list = relation.columns.map((column, at) => `${shippedSql(column)} AS segmint_value_${at}`).join(', ');
  const limit = maxRows === Infinity ? '' : ` LIMIT ${maxRows + 1}`;
  return bySource(relation.branches)
    .flatMap((branches) => (relation.locks ? branches.map((branch) => [branch]) : [branches]))
    .map((branches) => {
      const union = unionOf(branches, list, condition);
      // After a lone SELECT in parentheses, MariaDB lets a LIMIT replace the inner one.
      const sql = branches.length === 1 && limit ? `SELECT * FROM ${union} AS segmint_rows${limit}` : union + limit;
      return { source: branches[0]!.source, nodes: nodesOf(branches), sql, sortsLongRows: hasLongRows(relation) };
    });
}
