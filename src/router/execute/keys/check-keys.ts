import { messageOf } from '../../../errors.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { again, retry } from '../../../retry.js';
import { isDefined } from '../../catalog/table.js';
import type { DdlContext } from '../ddl/hooks.js';
import { alignKeys, keysDue, setState } from './align-keys.js';
import { KeyComparison } from './compare-key.js';
import { dropUnrecorded, restoreHidden } from './key-records.js';
import { whileNoDdl } from './key-upkeep.js';

export interface KeyFinding {
  /** The table, and the key if it is about one. */
  readonly subject: string;
  readonly isRight: boolean;
  readonly detail: string;
}

/** Compares every key across shards with its table's rows, since a write past the routers escapes it. */
export async function checkKeys(context: DdlContext, { mend }: { mend: boolean }): Promise<KeyFinding[]> {
  const findings: KeyFinding[] = [];
  for (const table of context.catalog.layout.tables.values()) {
    if (!table.keyTables?.length && keysDue(table, 'all').adding.length === 0) continue;
    const check = async (): Promise<void> => void findings.push(...(await checkTable(context, table.name, mend)));
    const giveUp = (): Error => new Error('DDL on it is under way, or a router is building its keys');
    await retry({ withinMs: 60_000, pauseMs: () => 200, giveUp }, async () =>
      (await whileNoDdl(context, table.name, check)) ? undefined : again,
    ).catch((error) => findings.push({ subject: table.name, isRight: false, detail: messageOf(error) }));
  }
  return findings;
}

async function checkTable(context: DdlContext, name: string, mend: boolean): Promise<KeyFinding[]> {
  const findings: KeyFinding[] = [];
  const fail = (subject: string) => (error: unknown) => {
    if (!isMysqlError(error, 'ER_DUP_ENTRY', 'ER_NO_SUCH_TABLE')) throw error;
    const advice = isMysqlError(error, 'ER_DUP_ENTRY') ? '. Change or delete one of the two rows' : '';
    findings.push({ subject, isRight: false, detail: messageOf(error) + advice });
  };
  if (mend) {
    await restoreHidden(context, name);
    await dropUnrecorded(context, name);
    await alignKeys(context, name, 'all').catch(fail(name));
  }
  const table = context.catalog.layout.tables.get(name);
  if (!table || !isDefined(table)) return findings;
  const unbuilt = [
    ...keysDue(table, 'all').adding,
    ...(table.keyTables ?? []).filter(({ state }) => state !== 'ready'),
  ];
  for (const key of unbuilt)
    findings.push({ subject: `${name}.${key.name}`, isRight: false, detail: 'it is not built yet' });

  for (const key of table.globalKeys ?? []) {
    const subject = `${name}.${key.name}`;
    if (!key.ready || !key.record) continue;
    const { id } = key.record;
    const found = await new KeyComparison(context, table, key, { mend }).run().catch(async (error) => {
      // A lookup would find only one of the two rows.
      if (isMysqlError(error, 'ER_DUP_ENTRY')) await setState(context, name, [id], 'kept');
      fail(subject)(error);
    });
    if (!found) continue;
    const differences = `rows that it could not find: ${found.missing}; values that no row has: ${found.stale}`;
    const agrees = found.missing + found.stale === 0;
    const detail = agrees ? `it agrees with ${found.rows} rows` : mend ? `mended ${differences}` : differences;
    findings.push({ subject, isRight: agrees || mend, detail });
  }
  return findings;
}
