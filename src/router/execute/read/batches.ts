import { mysqlError } from '../../../mysql/errors.js';
import type { Column } from '../../../mysql/protocol/column.js';
import { pulled } from '../../../pulled.js';
import { batchBytes, bulkTurn } from '../../backend/bulk-turn.js';
import type { Answer, Link, Overflow, RowOptions } from '../../backend/link.js';
import type { Command } from '../../plan/command.js';
import { namingShards } from '../naming-shards.js';

export interface Batch<Row> {
  readonly rows: Row[];
  readonly fields: readonly Column[];
}

/** A server drops a client that reads nothing for a minute, and a stream's reader may be slower than that. */
const patience = 'SET SESSION net_write_timeout = 86400';

/**
 * A command's rows, about as much as one read of the socket brings at a time. There is at least one batch. Stopping
 * early closes the link, as does any error.
 */
export async function* batches<Row>(
  link: Link,
  { sql, nodes, values }: Command,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<Row>> {
  let hasEnded = false;
  const read = async (give: (batch: Batch<Row>) => Promise<boolean>): Promise<Answer<Row[]>> => {
    await link.query(patience);
    const overflow: Overflow = (rows, fields) => give({ rows: rows as Row[], fields });
    const answer = await link.query<Row[]>(sql, { format: options?.format, overflow, once: true }, values);
    hasEnded = true;
    return answer;
  };
  try {
    const [rows, fields] = yield* pulled(read);
    yield { rows, fields };
  } catch (error) {
    throw namingShards(error, nodes);
  } finally {
    if (!hasEnded) link.abandon();
  }
}

/** The reverse: gives batches to `overflow` as a link would. A result that is short is all in the answer. */
export async function passOn(all: AsyncIterable<Batch<unknown>>, overflow: Overflow): Promise<Answer<unknown[]>> {
  let answer: Answer<unknown[]> = [[], []];
  let leftBytes = batchBytes(true);
  for await (const { rows, fields } of all) {
    if (leftBytes <= 0) {
      if ((await overflow(...answer)) === false) throw mysqlError('ER_QUERY_INTERRUPTED', 'The reader has left');
      [answer, leftBytes] = [[[], fields], batchBytes()];
      await bulkTurn();
    }
    answer = [answer[0].concat(rows), fields];
    for (const row of rows) leftBytes -= Buffer.isBuffer(row) ? row.length : 1;
  }
  return answer;
}
