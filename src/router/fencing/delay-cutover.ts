import { asText } from '../backend/link.js';
import type { Phase } from '../catalog/reshard-state.js';
import type { Call } from '../execute/call.js';
import type { Dml } from '../sql/ast.js';
import { findAll } from '../sql/walk.js';
import type { Transaction } from '../transaction/transaction.js';
import { fenceRows } from './fences.js';
import { ownerOf } from './freshness.js';
import { jobOf } from './job.js';
import { abortTransaction, isNewerThanSnapshot } from './snapshots.js';

const fenced: readonly Phase[] = ['backfill', 'verifying', 'verified', 'finishing'];
const sent = new WeakMap<Transaction, Set<string>>();

/**
 * Makes the cutover wait for a transaction that has locked old rows by reading them. Their copies are not locked, so
 * another writer could change one in between, and be overwritten. Under SERIALIZABLE a plain read locks too, and so
 * does the plain read of the fence here.
 */
export async function keepLocks(call: Call): Promise<void> {
  const transaction = call.transaction!;
  const root = call.statement.root as Dml;
  const locks = root.kind !== 'query' || findAll(root, 'query').some(({ lock }) => lock);
  const done = sent.get(transaction) ?? new Set();
  sent.set(transaction, done);
  for (const node of [...call.touched]) {
    const table = ownerOf(call.layout, node);
    if (!table?.reshard || !fenced.includes(table.reshard.phase)) continue;
    const fence = fenceRows(jobOf(call.runtime, table), 'writes');
    const sql = `SELECT closed_at FROM segmint_fences WHERE ${fence}${locks ? ' LOCK IN SHARE MODE' : ''}`;
    if (done.has(`${node.source} ${sql}`)) continue;
    await call.read({ source: node.source, nodes: [], sql }, asText).catch(async (error) => {
      if (!isNewerThanSnapshot(error)) throw error;
      // The snapshot is older than the table of fences, so the server won't let it read or lock one.
      if (locks) await abortTransaction(call, table.name);
    });
    done.add(`${node.source} ${sql}`);
  }
}

/** Whether a write may read rows that it does not change, or select its rows before it changes them. */
export function readsRows(root: Dml): boolean {
  if (findAll(root, 'query').length > 0) return true;
  return (root.kind === 'update' || root.kind === 'delete') && (root.from.kind === 'join' || !!root.limit);
}
