import { isMysqlError } from '../../mysql/errors.js';
import { asText } from '../backend/link.js';
import type { Phase } from '../catalog/table.js';
import type { Dml } from '../sql/ast.js';
import { findAll } from '../sql/walk.js';
import type { Transaction } from '../transaction/transaction.js';
import type { Attempt } from './attempt.js';
import { fenceRows } from './fences.js';
import { abortTransaction } from './snapshots.js';

const fenced: readonly Phase[] = ['backfill', 'verifying', 'verified', 'finishing'];

/**
 * Makes the cutover wait for a transaction that has locked old rows by reading them. Their copies are not locked, so
 * another writer could change one in between, and be overwritten. Under SERIALIZABLE a plain read locks too, and so
 * does the plain read of the fence here.
 */
export async function delayCutover(attempt: Attempt, transaction: Transaction): Promise<void> {
  const root = attempt.bound.statement.root;
  const locks = root.kind !== 'query' || findAll(root, 'query').some(({ lock }) => lock);
  const done = transaction.fencesRead;
  for (const node of [...attempt.touched]) {
    const table = attempt.layout.ownerOf(node);
    if (!table?.reshard || !fenced.includes(table.reshard.phase)) continue;
    const fence = fenceRows(table.reshard, 'writes');
    const sql = `SELECT closed_at FROM segmint_fences WHERE ${fence}${locks ? ' LOCK IN SHARE MODE' : ''}`;
    if (done.has(`${node.source} ${sql}`)) continue;
    await transaction.query(node.source, sql, asText).catch(async (error) => {
      if (!isMysqlError(error, 'ER_TABLE_DEF_CHANGED')) throw error;
      // The snapshot is older than the table of fences, so the server won't let it read or lock one.
      if (locks) await abortTransaction(transaction, table.name);
    });
    done.add(`${node.source} ${sql}`);
  }
}

/** Whether a write may read rows that it does not change, or select its rows before it changes them. */
export function readsRows(root: Dml): boolean {
  if (findAll(root, 'query').length > 0) return true;
  return (root.kind === 'update' || root.kind === 'delete') && (root.from.kind === 'join' || !!root.limit);
}
