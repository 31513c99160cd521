import { invariant } from '../../../errors.js';
import { asCarrying, unguardedTrigger } from '../../../mysql/carrying.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { retry } from '../../../retry.js';
import { hiddenNodes } from '../../catalog/global-key.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import { Bound } from '../../sql/bound.js';
import { Transaction } from '../../transaction/transaction.js';
import { Shards } from '../shards.js';
import type { DdlContext } from './hooks.js';

/** Empties a table and its keys in one transaction. Like TRUNCATE, it fires no trigger and follows no foreign key. */
export async function deleteAll(context: DdlContext, table: Table): Promise<void> {
  const { sources, binder, fencing } = context;
  const first = nodeAt(table, 0);
  const trigger = await unguardedTrigger(sources.get(first.source), first.table);
  if (trigger) refuse(`TRUNCATE of ${table.name} without the ALTER right, which would fire ${trigger}`);
  const bound = Bound.of(binder.statements.parse(`DELETE FROM ${quoteName(table.name)}`));
  invariant(bound.isDml(), 'it is a write');
  const writes = [...table.nodes, ...(table.keyTables ?? []).flatMap(hiddenNodes)].map((node) => ({
    source: node.source,
    nodes: [node],
    sql: asCarrying(sources.first.flavor, `DELETE FROM ${quoteName(node.table)}`),
    changes: [],
  }));
  await retry({ maxAttempts: 5, when: (error) => isMysqlError(error, 'ER_LOCK_DEADLOCK') }, async () => {
    // Gap locks keep new rows out of the shards that are empty already.
    const transaction = new Transaction(context, { isolation: 'REPEATABLE READ', oneStatement: true });
    try {
      await new Shards(context, fencing, bound, { transaction, lastInsertId: undefined, onPool: true }).write(writes);
      await transaction.commit();
    } finally {
      await transaction.rollback();
    }
  });
}
