import { SegmintError } from '../../errors.js';
import type { FileFormat } from './parse-load.js';

/** Each character stands for one byte. */
export type Field = string | null;

interface Line {
  readonly fields: Field[];
  readonly end: number;
}

const maxLineBytes = 2 ** 24;
const escapes: Record<string, string> = { 0: '\0', b: '\b', n: '\n', r: '\r', t: '\t', Z: '\x1a' };

/**
 * The fields of a file's lines, as LOAD DATA reads them, in one list for each piece of the file. `widths` has each
 * field's bytes, which count only where nothing separates them.
 */
export async function* readRecords(
  chunks: AsyncIterable<Buffer>,
  format: FileFormat,
  skippedLines: number,
  widths: readonly number[],
): AsyncGenerator<Field[][]> {
  let text = '';
  const readOne = format.fieldEnd ? readLine : readFixedLine;
  let toSkip = format.lineEnd ? skippedLines : 0;
  let neededBytes = 0;
  const take = (isWhole: boolean): Field[][] => {
    const records: Field[][] = [];
    let at = 0;
    while (at < text.length) {
      // Skipped lines are not looked into for quotes.
      const line = readOne(text, at, toSkip > 0 ? { ...format, quote: '', lineStart: '' } : format, isWhole, widths);
      if (!line) break;
      if (toSkip-- <= 0) records.push(line.fields);
      at = line.end;
    }
    text = text.slice(at);
    // A long line is not read again for every piece.
    neededBytes = 2 * text.length;
    if (text.length > maxLineBytes) throw new SegmintError('SEGMINT_TOO_LARGE', 'A line of LOAD DATA may hold 16 MiB');
    return records;
  };
  for await (const chunk of chunks) {
    text += chunk.toString('latin1');
    if (text.length >= neededBytes) yield take(false);
  }
  yield take(true);
}

/** Undefined if more of the file is needed to tell where the line ends. */
function readLine(
  text: string,
  from: number,
  format: FileFormat,
  isWhole: boolean,
  widths: readonly number[],
): Line | undefined {
  const { fieldEnd, lineEnd, lineStart } = format;
  const fields: Field[] = [];
  let at = text.indexOf(lineStart, from);
  if (at < 0) return undefined;
  for (at += lineStart.length; at < text.length; at += fieldEnd.length) {
    const field = readField(text, at, format);
    fields.push(field.value);
    at = field.end;
    const isLast = lineEnd ? text.startsWith(lineEnd, at) : fields.length === widths.length && at < text.length;
    if (isLast) return { fields, end: at + (lineEnd || fieldEnd).length };
  }
  return isWhole && fields.length > 0 ? { fields, end: text.length } : undefined;
}

/** What is left after the last field counts as one more. */
function readFixedLine(
  text: string,
  from: number,
  format: FileFormat,
  isWhole: boolean,
  widths: readonly number[],
): Line | undefined {
  const { lineEnd, lineStart, escape } = format;
  const start = text.indexOf(lineStart, from);
  if (start < 0) return undefined;
  const size = lineEnd ? Infinity : widths.reduce((sum, width) => sum + width, 0);
  let line = '';
  let at = start + lineStart.length;
  for (; at < text.length && line.length < size && !(lineEnd && text.startsWith(lineEnd, at)); at++) {
    const isEscaped = text[at] === escape && at + 1 < text.length;
    const char = text.charAt(isEscaped ? ++at : at);
    line += (isEscaped && escapes[char]) || char;
  }
  if (at >= text.length && !isWhole) return undefined;
  const fields: Field[] = [];
  for (let cut = 0; cut < line.length;) fields.push(line.slice(cut, (cut += widths[fields.length] ?? Infinity)));
  return { fields, end: at + lineEnd.length };
}

function readField(text: string, start: number, format: FileFormat): { value: Field; end: number } {
  const { fieldEnd, lineEnd, quote, escape } = format;
  const endsAt = (at: number): boolean =>
    at >= text.length || (lineEnd !== '' && text.startsWith(lineEnd, at)) || text.startsWith(fieldEnd, at);
  const isQuoted = quote !== '' && text[start] === quote;
  let value = '';
  let from = isQuoted ? start + 1 : start;
  let at = from;
  const nullOr = (read: string): Field =>
    text.slice(isQuoted ? start + 1 : start, at) === `${escape}N` && escape ? null : read;
  for (; at < text.length && (isQuoted || !endsAt(at)); at++) {
    const [char, next] = [text[at], text[at + 1]];
    const isDoubled = char === quote && next === quote && (isQuoted || escape === quote);
    if (isDoubled || (char === escape && escape !== quote && next !== undefined)) {
      value += text.slice(from, at) + (escapes[next] ?? next);
      from = ++at + 1;
    } else if (isQuoted && char === quote && endsAt(at + 1))
      return { value: nullOr(value + text.slice(from, at)), end: at + 1 };
  }
  value += text.slice(from, at);
  // A quote that is never closed is a part of the value.
  if (isQuoted) return { value: quote + value, end: at };
  return { value: quote && value === 'NULL' ? null : nullOr(value), end: at };
}
