import type { Column } from '../../../mysql/protocol/column.js';
import type { Link, Overflow, RowOptions } from '../../backend/link.js';
import type { Command } from '../../plan/command.js';
import { namingShards } from '../naming-shards.js';

export interface Batch<Row> {
  readonly rows: Row[];
  readonly fields: readonly Column[];
}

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
