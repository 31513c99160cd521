import type { RowDataPacket } from 'mysql2';
import type { Command } from 'commander';
import { SegmintError } from '../../errors.js';
import type { Ids } from '../../ids.js';
import type { Router, WriteHeader } from '../../router/index.js';
import { hasStore, type StoreSettings, withAllocator } from '../open-store.js';
import { formatTable, report, type Reporting } from '../report.js';
import { type Settings, storeCommand, withSettings } from '../settings.js';

type SqlSettings = StoreSettings & Reporting & Pick<Settings, 'shardFile'> & { explain?: boolean };

export function addSql(program: Command): void {
  withSettings(storeCommand(program, 'sql <statement>', "run one statement over the shard file's tables"), 'shardFile')
    .option('--explain', "show the plan and each shard's SQL, and change nothing")
    .action(async (sql: string, settings: SqlSettings) => {
      const config = settings.shardFile;
      if (!config)
        throw new SegmintError('SEGMINT_BAD_CONFIG', 'Name the shard file with --shard-file or SEGMINT_SHARD_FILE');
      const { createRouter } = await import('../../router/index.js');
      const { exactValues } = await import('../../server/data/json-values.js');
      const run = async (ids?: Ids): Promise<void> => {
        const db = await createRouter({
          config,
          ids,
          driver: exactValues,
          onWarning: (message) => console.error(message),
        });
        await (settings.explain ? explain : query)(db, sql, settings).finally(() => db.end());
      };
      // Only new IDs need the store.
      await (hasStore(settings) ? withAllocator(settings, run) : run());
    });
}

async function explain(db: Router, sql: string, settings: Reporting): Promise<void> {
  const explanation = await db.explain(sql);
  const steps = explanation.steps.map(
    ({ source, sql, into, rows }) =>
      `${source}${into ? `, ${rows ? `about ${rows} rows ` : ''}into ${into}` : ''}: ${sql}`,
  );
  report(settings, explanation, [`Plan: ${explanation.plan}`, ...steps].join('\n'));
}

async function query(db: Router, sql: string, settings: Reporting): Promise<void> {
  const [result, fields] = await db.query<WriteHeader | RowDataPacket[][]>({ sql, rowsAsArray: true });
  if (Array.isArray(result)) {
    const { toJsonRows } = await import('../../server/data/json-values.js');
    const rows = toJsonRows(result, fields);
    return report(settings, { rows }, rows.length > 0 ? formatTable(rows.map(readable)) : 'No rows');
  }
  const { affectedRows, insertIds: ids = [] } = result;
  report(
    settings,
    { affectedRows, ids },
    `Rows affected: ${affectedRows}${ids.length > 0 ? `\nIDs: ${ids.join(', ')}` : ''}`,
  );
}

/** Stored text may hold control characters, which a terminal would obey. */
function readable(row: object): object {
  const show = (value: unknown): string =>
    value === null ? 'NULL' : typeof value === 'object' ? JSON.stringify(value) : String(value);
  const escape = (char: string): string =>
    char === '\n' ? char : `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return Object.fromEntries(
    Object.entries(row).map(([name, value]) => [name, show(value).replace(/\p{Cc}/gu, escape)]),
  );
}
