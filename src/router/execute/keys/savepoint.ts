import { isMysqlError, numberOf } from '../../../mysql/errors.js';
import type { Answer } from '../../backend/link.js';
import { addWarnings, header, type WriteHeader } from '../header.js';
import type { Shards } from '../shards.js';

/** Gives the function that undoes what the statement writes to some sources from now on. The locks stay. */
export async function savepoint(
  shards: Shards,
  name: string,
  sources: Iterable<string>,
): Promise<() => Promise<unknown>> {
  const all = [...new Set(sources)];
  const send = (sql: string): Promise<unknown> =>
    shards.write(all.map((source) => ({ source, nodes: [], changes: [], sql })));
  await send(`SAVEPOINT ${name}`);
  return () => send(`ROLLBACK TO ${name}`);
}

/** IGNORE for one row, whose duplicate on another shard shows only once it has been written. `info` is for that case. */
export async function ignoringDuplicate(
  shards: Shards,
  write: () => Promise<Answer[]>,
  { info = '', name = 'segmint_ignore' } = {},
): Promise<Answer[]> {
  const undo = await savepoint(
    shards,
    name,
    shards.sources.all.map((source) => source.name),
  );
  return write().catch(async (error) => {
    if (!isMysqlError(error, 'ER_DUP_ENTRY')) throw error;
    await undo();
    const answer = skippedRow(shards, error, info);
    (answer[0] as WriteHeader).affectedRows = Number(shards.sources.first.countsFoundRows);
    return [answer];
  });
}

/** IGNORE turns the duplicate's error into a warning. */
export function skippedRow({ sources }: Shards, { message }: Error, info = ''): Answer {
  sources.borrower.warn([{ level: 'Warning', code: numberOf('ER_DUP_ENTRY')[0], message }]);
  return addWarnings(header(info), 1);
}
