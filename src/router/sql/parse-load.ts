import { refuse } from '../refuse.js';
import type { Expr, Span, Variable } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { parseUserVariable } from './parse-parts.js';

/** How a file's text is laid out. Each character of these strings stands for one byte. */
export interface FileFormat {
  /** Empty for fields of fixed width. */
  fieldEnd: string;
  quote: string;
  escape: string;
  lineStart: string;
  /** Empty when a line ends with its last field. */
  lineEnd: string;
}

export interface LoadData {
  readonly kind: 'control';
  readonly action: 'load';
  readonly file: string;
  readonly replaces: boolean;
  /** With its PARTITION clause. */
  readonly table: Span;
  readonly characterSet: string | undefined;
  readonly format: FileFormat;
  readonly skippedLines: number;
  /** A column's name, or a variable, for each field. */
  readonly fields: readonly (string | Variable)[];
  readonly assignments: readonly { readonly column: string; readonly value: Expr }[];
}

const priorities = words('LOW_PRIORITY CONCURRENT');
const fieldWords = words('FIELDS COLUMNS');
const lineWords = words('LINES ROWS');

/** Parses what follows LOAD DATA. */
export function parseLoad(cursor: Cursor): LoadData {
  cursor.takeAny(priorities);
  if (!cursor.take('LOCAL')) refuse("LOAD DATA without LOCAL, which would read a source's own files");
  cursor.expect('INFILE');
  const file = cursor.peek().kind === 'string' ? cursor.next().value : cursor.fail();
  const replaces = !cursor.take('IGNORE') && cursor.take('REPLACE');
  cursor.expect('INTO', 'TABLE');
  const { start } = cursor.name();
  if (cursor.take('.')) cursor.name();
  if (cursor.take('PARTITION')) cursor.parenthesized(() => cursor.list(() => cursor.name()));
  const table = cursor.from(start);
  const hasSet = cursor.take('CHARACTER', 'SET') || cursor.take('CHARSET');
  const characterSet = hasSet ? cursor.next().value.toLowerCase() : undefined;
  const format = parseFormat(cursor);
  const skippedLines = cursor.take('IGNORE') ? Number(cursor.next().value) : 0;
  cursor.takeAny(lineWords);
  const column = (): string => {
    let name = cursor.name().value;
    while (cursor.take('.')) name = cursor.name().value;
    return name;
  };
  const field = (): string | Variable => (cursor.peek().kind === 'variable' ? parseUserVariable(cursor) : column());
  const fields = !cursor.take('(', ')') && cursor.at('(') ? cursor.parenthesized(() => cursor.list(field)) : [];
  const assignment = (): LoadData['assignments'][number] => ({
    column: column(),
    value: (cursor.take(':=') || cursor.expect('='), cursor.expression()),
  });
  const assignments = cursor.take('SET') ? cursor.list(assignment) : [];
  return {
    kind: 'control',
    action: 'load',
    file,
    replaces,
    table,
    characterSet,
    format,
    skippedLines,
    fields,
    assignments,
  };
}

function parseFormat(cursor: Cursor): FileFormat {
  const format = { fieldEnd: '\t', quote: '', escape: '\\', lineStart: '', lineEnd: '\n' };
  const bytes = (): string => {
    const { kind, value } = cursor.next();
    if (kind === 'string') return Buffer.from(value).toString('latin1');
    const digits = /^(?:0x|x')([\da-f]*)/i.exec(value)?.[1] ?? cursor.fail();
    return Buffer.from(digits.padStart(digits.length + (digits.length % 2), '0'), 'hex').toString('latin1');
  };
  for (let more = cursor.takeAny(fieldWords) !== undefined; more;) {
    if (cursor.take('TERMINATED', 'BY')) format.fieldEnd = bytes();
    else if (cursor.take('OPTIONALLY', 'ENCLOSED', 'BY') || cursor.take('ENCLOSED', 'BY')) format.quote = bytes();
    else if (cursor.take('ESCAPED', 'BY')) format.escape = bytes();
    else more = false;
  }
  for (let more = cursor.take('LINES'); more;) {
    if (cursor.take('TERMINATED', 'BY')) format.lineEnd = bytes();
    else if (cursor.take('STARTING', 'BY')) format.lineStart = bytes();
    else more = false;
  }
  if (!format.fieldEnd && format.quote) refuse('LOAD DATA with enclosed fields that nothing separates');
  if (format.lineEnd === format.fieldEnd) format.lineEnd = '';
  if (format.quote.length > 1 || format.escape.length > 1) refuse('ENCLOSED BY or ESCAPED BY more than one byte');
  return format;
}
