import { mysqlError } from '../../mysql/errors.js';
import type { Token } from '../sql/tokenize.js';
import { absentName, folded, type Names } from './names.js';

const serverDatabases = /^(mysql|sys|performance_schema|information_schema)$/i;
/** The rest of the server's own tables name the shards, show other sessions' statements, or hold accounts and code. */
const harmless = /^(performance_schema\.(global|session)_(variables|status)|mysql\.time_zone(_\w+)?)$/i;

/** What to send for the qualifier of something outside the logical database. Throws if callers may not go there. */
export function otherDatabase(names: Names, schema: string, name: string, onlyReads: boolean): string {
  if (names.isHiddenDatabase(schema)) return absentName(schema);
  // mysqldump asks every server for this table, and complains of any error but its absence.
  if (`${schema}.${name}` === 'performance_schema.column_masking_policy')
    throw mysqlError('ER_NO_SUCH_TABLE', `Table '${schema}.${name}' doesn't exist`);
  const isHarmless = onlyReads && harmless.test(`${schema}.${name}`);
  if ((names.isConfined || serverDatabases.test(folded(schema))) && !isHarmless) throw denied(schema);
  return schema;
}

/** A file, or an engine that reads other tables, is a way round every check of names. */
export function refuseFiles(tokens: readonly Token[]): void {
  const found = tokens.find(({ key, value }, at) => {
    const before = tokens[at - (tokens[at - 1]?.key === '=' ? 2 : 1)]?.key ?? '';
    if (before === 'ENGINE') return /^(FEDERATEDX?|CONNECT|SPIDER|SPHINX|OQGRAPH|S3|MERGE|MRG_MYISAM)$/i.test(value);
    return key === 'DIRECTORY'
      ? /^(DATA|INDEX)$/.test(before)
      : /^LOAD_FILE$/i.test(value) && tokens[at + 1]?.key === '(';
  });
  if (found) throw beyondDatabase(found.value);
}

export function beyondDatabase(what: string): Error {
  return mysqlError('ER_DBACCESS_DENIED_ERROR', `Access denied: ${what} reaches beyond the database`);
}

export function denied(schema: string): Error {
  return mysqlError('ER_DBACCESS_DENIED_ERROR', `Access denied to database '${schema}'`);
}

/** The name is marked, or that of a source's database would be shown as the logical one. */
export function unknownDatabase(schema: string): Error {
  return mysqlError('ER_BAD_DB_ERROR', `Unknown database '${absentName(schema)}'`);
}
