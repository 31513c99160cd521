import { isMysqlError } from '../../../mysql/errors.js';
import type { Answer } from '../../backend/link.js';
import { addWarnings, header } from '../header.js';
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

/** IGNORE for one row, whose duplicate on another shard shows only once it has been written. */
export async function ignoringDuplicate(
  shards: Shards,
  write: () => Promise<Answer[]>,
  skipped: () => Answer,
): Promise<Answer[]> {
  const undo = await savepoint(
    shards,
    'segmint_ignore',
    shards.sources.all.map(({ name }) => name),
  );
  return write().catch(async (error) => {
    if (!isMysqlError(error, 'ER_DUP_ENTRY')) throw error;
    await undo();
    return [skipped()];
  });
}

export function skippedRow(info = ''): Answer {
  return addWarnings(header(info), 1);
}
