import mysql from 'mysql2';
import type { Column } from '../../mysql/protocol/column.js';
import { unsignedFlag } from '../../mysql/protocol/constants.js';
import { quoteValue } from '../../mysql/quote.js';
import { asBytes, type Link } from './link.js';
import { setSql, variableSql } from './session-settings.js';

export interface VariableValue {
  /** An expression of the same value and type. */
  readonly sql: string;
  /** As a server prints it. */
  readonly text: string | null;
}

const { Types } = mysql;

/** Reads variables of a connection, whatever its character sets and limits are. A user variable's name has its `@`. */
export async function readVariables(link: Link, names: readonly string[]): Promise<Map<string, VariableValue>> {
  const items = names.map((name) => {
    const variable = name.startsWith('@') ? variableSql(name) : `@@SESSION.${name}`;
    return `${variable}, CAST(${variable} AS BINARY), CAST(CONCAT(CHARSET(${variable}), ' ', COLLATION(${variable})) AS BINARY)`;
  });
  const [[row = []], columns] = await link.query<(Buffer | null)[][]>(`SELECT ${items.join(', ')} LIMIT 1`, asBytes);
  return new Map(names.map((name, at) => [name, valueOf(name, columns[3 * at], row.slice(3 * at, 3 * at + 3))]));
}

/** Reads what a statement has left in some variables, and puts them back as the connection's settings have them. */
export async function takeVariables(link: Link, names: readonly string[]): Promise<Map<string, VariableValue>> {
  try {
    const [values] = await Promise.all([
      readVariables(link, names),
      link.query(setSql(names.map((name) => [name, link.settingOf(name)]))),
    ]);
    return values;
  } catch (error) {
    link.destroy();
    throw error;
  }
}

function valueOf(name: string, column: Column | undefined, [printed, bytes, kind]: (Buffer | null)[]): VariableValue {
  if (!printed || !bytes || !column) return { sql: 'NULL', text: null };
  const { columnType, flags } = column.facts;
  const isUser = name.startsWith('@');
  const text = printed.toString();
  if (columnType === Types.DOUBLE) return { text, sql: text.includes('e') ? text : `${text}e0` };
  if (columnType === Types.NEWDECIMAL) {
    const digits = bytes.toString();
    return { text: digits, sql: digits.includes('.') ? digits : `CAST(${digits} AS DECIMAL(65))` };
  }
  if (columnType === Types.LONGLONG || columnType === Types.LONG)
    return { text, sql: flags & unsignedFlag ? `(${text} | 0)` : text };
  if (!isUser) return { text: bytes.toString(), sql: quoteValue(bytes.toString()) };
  const [characterSet, collation] = String(kind).split(' ');
  const sql = `_${characterSet} x'${bytes.toString('hex')}'`;
  return { text, sql: characterSet === 'binary' ? sql : `${sql} COLLATE ${collation}` };
}
