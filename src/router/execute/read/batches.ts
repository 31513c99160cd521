import { setImmediate as nextTurn } from 'node:timers/promises';
import { mysqlError } from '../../../mysql/errors.js';
import type { Column } from '../../../mysql/protocol/column.js';
import type { Answer, Link, Overflow, RowOptions } from '../../backend/link.js';
import type { Command } from '../../plan/command.js';
import { namingShards } from '../naming-shards.js';

export interface Batch<Row> {
  readonly rows: Row[];
  readonly fields: readonly Column[];
}

const overflowBytes = 2 ** 16;

/** A server drops a client that reads nothing for a minute, and a stream's reader may be slower than that. */
const patience = 'SET SESSION net_write_timeout = 86400';

/**
 * A command's rows, about as much as one read of the socket brings at a time. There is at least one batch. A result
 * can't be abandoned, so stopping early closes the link, as does any error.
 */
export async function* batches<Row>(
  link: Link,
  { sql, nodes, values }: Command,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<Row>> {
  const ready: Batch<Row>[] = [];
  let state = 'reading' as 'reading' | 'ended' | 'failed';
  let wake = (): void => {};
  let readOn: ((wanted: boolean) => void) | undefined;
  let taken: Promise<boolean> | undefined;
  const overflow: Overflow = (rows, fields) => {
    ready.push({ rows: rows as Row[], fields });
    wake();
    return (taken ??= new Promise((resolve) => (readOn = resolve)));
  };
  try {
    await link.query(patience);
    const running = link.query<Row[]>(sql, { format: options?.format, overflow, once: true }, values);
    running
      .then(
        () => (state = 'ended'),
        () => (state = 'failed'),
      )
      .then(
        () => wake(),
        () => {},
      );
    while (ready.length > 0 || state === 'reading') {
      const batch = ready.shift();
      if (batch) yield batch;
      else {
        taken = undefined;
        await new Promise<void>((resolve) => ((wake = resolve), readOn?.(true)));
      }
    }
    const [rows, fields] = await running;
    yield { rows, fields };
  } catch (error) {
    throw namingShards(error, nodes);
  } finally {
    if (state !== 'ended') link.destroy();
  }
}

/** The reverse: gives batches to `overflow` as a link would. A result that is short is all in the answer. */
export async function passOn(all: AsyncIterable<Batch<unknown>>, overflow: Overflow): Promise<Answer<unknown[]>> {
  let answer: Answer<unknown[]> = [[], []];
  let bytes = 0;
  for await (const { rows, fields } of all) {
    if (bytes >= overflowBytes) {
      if ((await overflow(...answer)) === false) throw mysqlError('ER_QUERY_INTERRUPTED', 'The reader has left');
      [answer, bytes] = [[[], fields], 0];
      await nextTurn();
    }
    answer = [answer[0].concat(rows), fields];
    for (const row of rows) bytes += Buffer.isBuffer(row) ? row.length : 1;
  }
  return answer;
}
