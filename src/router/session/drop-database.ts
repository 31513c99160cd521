import { textsOf } from '../../mysql/protocol/rows.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import type { Answer } from '../backend/link.js';
import { header, type WriteHeader } from '../execute/header.js';
import type { Admin } from '../sql/parse.js';
import { ask, type Context } from './context.js';

const contents =
  `SELECT IF(table_type = 'VIEW', 'VIEW', 'TABLE'), table_name FROM information_schema.tables WHERE table_schema;
  SELECT routine_type, routine_name FROM information_schema.routines WHERE routine_schema;
  SELECT 'EVENT', event_name FROM information_schema.events WHERE event_schema`.split(';');

/** Whether it drops the logical database. */
export function dropsDatabase({ tokens }: Admin, database: string): boolean {
  const [verb, noun, ...rest] = tokens;
  const name = rest[rest[0]?.key === 'IF' ? 2 : 0];
  return verb?.key === 'DROP' && /^(DATABASE|SCHEMA)$/.test(noun?.key ?? '') && name?.value === database;
}

/** Drops all that callers see in it. The sources' databases stay, with Segmint's own tables. */
export async function dropDatabase(context: Context): Promise<Answer> {
  const { database } = context.view.catalog.layout;
  const found: (string | null)[][] = [];
  for (const sql of contents) {
    const [rows] = await ask(`${sql} = ${quoteValue(database)}`, context);
    found.push(...(rows as Buffer[]).map((row) => textsOf(row)));
  }
  const namesOf = (kind: string): string[] =>
    found.flatMap(([each, name]) => (each === kind && name ? `${quoteName(database)}.${quoteName(name)}` : []));
  for (const kind of ['EVENT', 'VIEW', 'PROCEDURE', 'FUNCTION'])
    for (const name of namesOf(kind)) await ask(`DROP ${kind} IF EXISTS ${name}`, context);
  const tables = namesOf('TABLE');
  if (tables.length > 0) await ask(`SET STATEMENT foreign_key_checks = 0 FOR DROP TABLE IF EXISTS ${tables}`, context);
  return [{ ...(header()[0] as WriteHeader), affectedRows: tables.length }, []];
}
