import { mysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { asText } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import { isFinished } from '../catalog/reshard-state.js';
import { nodeAt, type Table } from '../catalog/table.js';
import { findAll } from '../sql/walk.js';
import type { Transaction } from '../transaction/transaction.js';
import type { Attempt } from './attempt.js';

/** The layout for a transaction's read: its snapshot may still hold the old rows that a cleanup has since removed. */
export function layoutForSnapshot(layout: Layout, first: Layout): Layout {
  const cleaned = [...first.tables.values()].flatMap((table) => {
    const now = layout.tables.get(table.name);
    if (!hidesRows(table) || !now || hasMoved(table, now) || hidesRows(now)) return [];
    // The tables may have been renamed too.
    return { ...table, nodes: now.nodes.map((node, shard) => ({ ...nodeAt(table, shard), ...node })) };
  });
  return cleaned.length > 0 ? layout.with(...cleaned) : layout;
}

/** Fails a read of the new layout through a snapshot that was taken before its last rows arrived. */
export async function checkSnapshot(attempt: Attempt, transaction: Transaction, first: Layout): Promise<void> {
  const root = attempt.bound.statement.root;
  // A query's lock does not reach its subqueries, nor the other branches of a UNION.
  const locks = root.kind !== 'query' || (root.lock && findAll(root, 'select').length === 1);
  const checked = new Set<string>();
  for (const node of [...attempt.touched]) {
    const table = attempt.layout.ownerOf(node);
    if (!table || !hasMoved(first.tables.get(table.name), table)) continue;
    // A locking read sees the latest rows, but not the latest list of moved keys.
    if (locks && (table.algorithm === 'mod' || !hidesRows(table))) continue;
    if (checked.has(`${node.source} ${table.name}`)) continue;
    checked.add(`${node.source} ${table.name}`);
    const sql = `SELECT 1 FROM segmint_fences WHERE job = ${quoteValue(table.reshard?.job ?? '')} AND closed_at > 0`;
    const [rows] = await transaction.query<unknown[]>(node.source, sql, asText);
    if (rows.length === 0 || table.reshard?.phase !== 'finished') await abortTransaction(transaction, table.name);
  }
}

/** Ends the transaction as a deadlock does, which applications already know to retry. */
export async function abortTransaction(transaction: Transaction, table: string): Promise<never> {
  const message = `${table} was resharded during the transaction; try restarting transaction`;
  return transaction.abort(mysqlError('ER_LOCK_DEADLOCK', message));
}

/** Earlier releases record no `placedBy`, and only add shards. */
function hasMoved(before: Table | undefined, now: Table): boolean {
  if (!before) return now.placedBy !== undefined || (now.reshard !== undefined && isFinished(now.reshard));
  return before.placedBy !== now.placedBy || before.nodes.length !== now.nodes.length;
}

/** Whether its kept shards still hold rows that have left them. */
function hidesRows(table: Table): boolean {
  return nodeAt(table, 0).ownRows !== undefined;
}
