import { isUtf8 } from 'node:buffer';
import { mysqlError } from '../../mysql/errors.js';
import { textsOf } from '../../mysql/protocol/rows.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import type { Answer } from '../backend/link.js';
import { header, type WriteHeader } from '../execute/header.js';
import { refuse } from '../refuse.js';
import type { Bound } from '../sql/bound.js';
import type { LoadData } from '../sql/parse-load.js';
import { type Field, readRecords } from '../sql/read-records.js';
import { replacing } from '../sql/splice.js';
import { findAll } from '../sql/walk.js';
import { ask, type Context } from './context.js';

const batchLength = 2 ** 19;
/** A subquery of SET is repeated for each row, and then written out for each shard that it reads. */
const readingBatchLength = 2 ** 14;
/** In these, a byte of a longer character can look like a terminator or an escape. */
const ambiguousSets = /^(big5|gbk|gb18030|sjis|cp932|ucs2|utf16|utf32)|\W/;

/** Turns a client's file into INSERTs as it arrives. All of them take effect, or none. */
export async function loadData(bound: Bound, load: LoadData, context: Context): Promise<Answer> {
  const { view, state, sink } = context;
  if (!sink.readFile) throw mysqlError('ER_NOT_ALLOWED_COMMAND', 'This client does not allow LOAD DATA LOCAL');
  const chunks = sink.readFile(load.file);
  const table = bound.text(load.table);
  const [, described] = await ask(`SELECT * FROM ${table} LIMIT 0`, context);
  const fields = load.fields.length > 0 ? load.fields : described.map(({ facts }) => facts.name);
  const characterSet = load.characterSet ?? (await databaseCharacterSet(context));
  if (ambiguousSets.test(characterSet)) refuse(`LOAD DATA in the character set ${characterSet}`);
  const widths = load.format.fieldEnd ? fields.map(() => 0) : await widthsOf(fields, table, context);
  const blanks = load.format.fieldEnd ? undefined : await blanksOf(table, context);
  const { columns, rowSql } = rowMaker(bound, load, fields, characterSet, blanks);
  const head = `${load.replaces ? 'REPLACE' : 'INSERT IGNORE'} INTO ${table} (${columns.map(quoteName).join()}) VALUES `;

  const maxLength = findAll(load.assignments, 'table').length > 0 ? readingBatchLength : batchLength;
  const total = { records: 0, affectedRows: 0, warningStatus: 0, insertId: 0 as WriteHeader['insertId'] };
  let values = '';
  let firstId: string | undefined;
  const { lastInsertId } = state.diagnostics;
  const send = async (): Promise<void> => {
    const before = lastInsertId.value;
    const outcome = (await ask(head + values, context))[0] as WriteHeader;
    values = '';
    total.affectedRows += outcome.affectedRows;
    total.warningStatus += outcome.warningStatus;
    total.insertId ||= outcome.insertId;
    if (lastInsertId.value !== before) lastInsertId.value = firstId ??= lastInsertId.value;
  };
  await state.transactions.asOneStatement(async () => {
    for await (const records of readRecords(chunks, load.format, load.skippedLines, widths)) {
      for (const record of records) {
        const conditions = miscounts(record.length, fields, ++total.records);
        if (conditions.length > 0) view.sources.borrower.warn(conditions);
        total.warningStatus += conditions.length;
        values += `${values && ','}(${rowSql(record)})`;
        if (values.length >= maxLength) await send();
      }
    }
    if (values) await send();
  });
  const { records, ...counts } = total;
  const [deleted, skipped] = [counts.affectedRows - records, records - counts.affectedRows].map((n) => Math.max(n, 0));
  const [outcome] = header(
    `Records: ${records}  Deleted: ${deleted}  Skipped: ${skipped}  Warnings: ${counts.warningStatus}`,
  );
  return [{ ...(outcome as WriteHeader), ...counts }, []];
}

/** A field of fixed width has as many bytes as its column's longest text. */
async function widthsOf(fields: LoadData['fields'], table: string, context: Context): Promise<number[]> {
  const items = fields.map((field) =>
    typeof field === 'string'
      ? `CAST(${quoteName(field)} AS BINARY)`
      : refuse('a variable for a field of fixed width in LOAD DATA'),
  );
  const [, described] = await ask(`SELECT ${items} FROM ${table} LIMIT 0`, context);
  return described.map(({ facts }) => facts.columnLength);
}

/** No field of fixed width is NULL, even if its line has ended. So these take the place of a default of NULL. */
async function blanksOf(table: string, context: Context): Promise<Map<string, string>> {
  const [rows] = await ask(`SHOW COLUMNS FROM ${table.replace(/\s+PARTITION\s*\([^)]*\)$/i, '')}`, context);
  const blanks = new Map<string, string>();
  for (const [name, type, nullable, , byDefault] of (rows as Buffer[]).map((row) => textsOf(row))) {
    if (name && nullable === 'YES' && byDefault === null)
      blanks.set(name.toLowerCase(), /char|text|binary|blob|enum|set/.test(type ?? '') ? "''" : '0');
  }
  return blanks;
}

async function databaseCharacterSet(context: Context): Promise<string> {
  const [rows] = await ask('SELECT @@character_set_database', context);
  return (rows as Buffer[]).flatMap((row) => textsOf(row)).join();
}

function rowMaker(
  bound: Bound,
  { assignments }: LoadData,
  fields: LoadData['fields'],
  characterSet: string,
  blanks: ReadonlyMap<string, string> | undefined,
): { columns: string[]; rowSql: (record: readonly Field[]) => string } {
  const stored = fields.flatMap((field, at) => (typeof field === 'string' ? { column: field, at } : []));
  const computed = assignments.map(({ value }) => ({
    value,
    uses: findAll(value, 'variable').flatMap((variable) => {
      const at = fields.findLastIndex((field) => typeof field !== 'string' && field.name === variable.name);
      return at < 0 ? [] : { variable, at };
    }),
  }));
  const rowSql = (record: readonly Field[]): string => {
    const sqlOf = (at: number, missing: string): string => {
      const field = record[at];
      return field === undefined ? missing : literalOf(field, characterSet);
    };
    return [
      ...stored.map(({ column, at }) => sqlOf(at, blanks?.get(column.toLowerCase()) ?? 'DEFAULT')),
      ...computed.map(({ value, uses }) =>
        bound.text(
          value,
          uses.map(({ variable, at }) => replacing(variable, ` ${sqlOf(at, 'NULL')} `)),
        ),
      ),
    ].join();
  };
  return { columns: [...stored, ...assignments].map(({ column }) => column), rowSql };
}

function literalOf(field: Field, characterSet: string): string {
  if (field === null || !/[\x80-\xff]/.test(field)) return quoteValue(field);
  const bytes = Buffer.from(field, 'latin1');
  const isUnicode = characterSet.startsWith('utf8');
  if (isUnicode && isUtf8(bytes)) return quoteValue(bytes.toString());
  return `_${isUnicode ? 'binary' : characterSet} x'${bytes.toString('hex')}'`;
}

function miscounts(
  given: number,
  fields: LoadData['fields'],
  row: number,
): { level: string; code: number; message: string }[] {
  const level = 'Warning';
  if (given > fields.length)
    return [
      { level, code: 1262, message: `Row ${row} was truncated; it contained more data than there were input columns` },
    ];
  const missing = fields.slice(given).filter((field) => typeof field === 'string');
  return missing.map(() => ({ level, code: 1261, message: `Row ${row} doesn't contain data for all columns` }));
}
