import { quoteName, quoteValue } from '../../mysql/quote.js';
import type { Layout } from '../catalog/layout.js';
import { refuse } from '../refuse.js';
import type { Dml, FunctionCall, Name, Span, TableRef } from '../sql/ast.js';
import type { Statement } from '../sql/parse.js';
import { contains } from '../sql/portable.js';
import { type Edit, replacing } from '../sql/splice.js';
import { nameAt, type QualifiedName } from '../sql/table-names.js';
import { tokenize } from '../sql/tokenize.js';
import { findAll, walk } from '../sql/walk.js';
import { cteFinder } from './edit-statement.js';
import { absentName, isInformationSchema, isReserved, type Names } from './names.js';
import { beyondDatabase, denied, otherDatabase } from './other-databases.js';

/** Has the type, collation and coercibility of DATABASE(), which a bare string would not. */
export function databaseSql(name: string): string {
  return `IF(TRUE, ${quoteValue(name)}, DATABASE())`;
}

export function databaseEdits(root: Dml, database: string): Edit[] {
  return findAll(root, 'call')
    .filter(({ name, args }) => (name === 'DATABASE' || name === 'SCHEMA') && args.length === 0)
    .map((call) => replacing(call, databaseSql(database)));
}

export function withoutQualifier(schema: Span, name: Span): Edit {
  return { start: schema.start, end: name.start, text: '' };
}

/** The name of a call that has a database before it. */
function calledName(sql: string, call: FunctionCall): QualifiedName | undefined {
  if (!call.name.includes('.')) return undefined;
  const tokens = tokenize(sql.slice(call.start, call.end));
  const placed = tokens.map((token) => ({ ...token, start: token.start + call.start, end: token.end + call.start }));
  return nameAt(placed, 0);
}

/** Whether it names only listed tables and no database, and has no `<=>`. Most do, and one pass over a long INSERT is enough to tell. */
export function needsNoEdits(root: Dml, { tables }: Layout): boolean {
  return !contains(root, (node) => {
    if (node.kind === 'table')
      return node.schema !== undefined || !tables.has(node.name.value) || isReserved(node.name.value);
    if (node.kind === 'operation') return node.operator === '<=>';
    return node.kind === 'call'
      ? /\.|^(DATABASE|SCHEMA|LOAD_FILE)$/.test(node.name)
      : node.kind === 'column' && node.schema !== undefined;
  });
}

/** The edits that leave a read or a write with nothing of the logical database's name, and no way to a hidden table. */
export function dmlNameEdits({ root, sql }: Statement<Dml>, names: Names): Edit[] {
  const { layout } = names;
  const edits: Edit[] = [];
  let meetsCte: ((ref: TableRef) => boolean) | undefined;
  const isRenamed = layout.database !== layout.firstSource.database;
  const qualifier = (schema: Name, name: Name, onlyReads: boolean): void => {
    if (layout.isOwnSchema(schema.value)) return void edits.push(withoutQualifier(schema, name));
    const sent = otherDatabase(names, schema.value, name.value, onlyReads);
    if (sent !== schema.value) edits.push(replacing(schema, quoteName(sent)));
  };
  const table = (ref: TableRef): void => {
    const { schema, name } = ref;
    const isOwn = layout.isOwnSchema(schema?.value);
    if (schema && isInformationSchema(schema.value)) {
      if (root.kind === 'insert' ? root.table === ref : root.kind !== 'query' && root.from === ref)
        throw denied(schema.value);
      return;
    }
    const isHidden = isOwn ? names.isHidden(name.value) : isReserved(name.value);
    const besideCte = (isHidden || schema) && isOwn && (meetsCte ??= cteFinder(root))(ref);
    // MariaDB sometimes takes a CTE's name for the table's, such as inside a nested WITH.
    if (besideCte && isHidden) refuse(`a CTE named ${name.value}, which is kept for Segmint's own tables`);
    if (isHidden) edits.push(replacing(name, quoteName(absentName(name.value))));
    if (!schema || (isOwn && (layout.tables.has(name.value) || !isRenamed))) return;
    if (besideCte) refuse(`a CTE named ${name.value} beside the table ${name.value}`);
    qualifier(schema, name, root.kind === 'query');
  };
  walk(root, (node) => {
    if (node.kind === 'table') table(node);
    else if (node.kind === 'column' && node.schema && node.table && isRenamed) {
      if (layout.isOwnSchema(node.schema.value)) edits.push(withoutQualifier(node.schema, node.table));
    } else if (node.kind === 'call') {
      if (names.isConfined && node.name.endsWith('LOAD_FILE')) throw beyondDatabase('LOAD_FILE');
      const called = calledName(sql, node);
      if (called?.schema) qualifier(called.schema, called.name, false);
    }
  });
  return edits;
}

/** The tables that a statement names in `information_schema`. */
export function schemaRefs(root: Dml): TableRef[] {
  return findAll(root, 'table').filter(({ schema }) => isInformationSchema(schema?.value));
}
