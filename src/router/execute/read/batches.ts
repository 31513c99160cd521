import type mysql from 'mysql2';
import { isConnectionLost, type Link, type RowOptions } from '../../backend/link.js';
import type { Command } from '../../plan/command.js';
import { namingShards } from '../naming-shards.js';

export interface Batch<Row> {
  readonly rows: Row[];
  readonly fields: mysql.FieldPacket[];
}

/** A server drops a client that reads nothing for a minute, and a stream's reader may be slower than that. */
const patience = 'SET SESSION net_write_timeout = 86400';

/**
 * A command's rows, as much as one read of the socket brings at a time. There is at least one batch. A result can't
 * be abandoned, so stopping early closes the link, as does any error.
 */
export async function* batches<Row>(
  link: Link,
  { sql, nodes }: Command,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<Row>> {
  const { raw, source, socket } = link;

  let rows: Row[] = [];
  let fields: mysql.FieldPacket[] = [];
  let ended = false;
  let failure: unknown;
  let wake = (): void => {};
  const fail = (error: mysql.QueryError): void => {
    failure ??= isConnectionLost(error) ? source.unavailable(error) : error;
    wake();
  };
  const lose = (): void => fail(Object.assign(new Error('the connection was closed'), { fatal: true, code: '' }));
  try {
    await link.query(patience);
    raw.on('error', fail);
    socket.on('close', lose);
    raw
      .query({ ...options, sql })
      .on('fields', (found) => (fields = found as unknown as mysql.FieldPacket[]))
      .on('result', (row) => rows.push(row as Row) === 1 && wake())
      .on('error', fail)
      .on('end', () => ((ended = true), wake()));
    for (;;) {
      if (rows.length === 0 && !ended && !failure) {
        link.busySinceMs = performance.now();
        await new Promise<void>((resolve) => ((wake = resolve), raw.resume()));
        link.busySinceMs = undefined;
      }
      if (failure) throw failure;
      const batch = { rows, fields };
      rows = [];
      if (ended) return yield batch;
      raw.pause();
      yield batch;
    }
  } catch (error) {
    throw namingShards(error, nodes);
  } finally {
    raw.off('error', fail);
    socket.off('close', lose);
    if (!ended || failure) link.destroy();
    else raw.resume();
  }
}
