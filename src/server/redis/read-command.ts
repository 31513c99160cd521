import { SegmintError } from '../../errors.js';

export const MAX_COMMAND_BYTES = 16 * 2 ** 10;
const MAX_WORDS = 128;
const [CR, LF, STAR, DOLLAR, ZERO] = [...Buffer.from('\r\n*$0')] as [number, number, number, number, number];
/** A web page can have a browser send this port an HTTP request, or a TLS greeting, with commands inside it. */
const OTHER_PROTOCOL = /[^\t -~\x80-\xff]| HTTP\/\d\S*$|^(post|proxy) |^host:/i;
const INLINE_WORD = /"((?:[^"\\]|\\.)*)"(?!\S)|'([^']*)'(?!\S)|([^ \t"'][^ \t]*)|\S/g;

export interface Command {
  /** Its name and arguments, one character for each byte. None for an empty line. */
  readonly words: string[];
  /** Where the next one starts. */
  readonly end: number;
}

/**
 * Reads the command at `start` of `input`, which has one character for each byte. Undefined if more of it is to come.
 * After an error nothing more can be read, since there is no telling where the next command starts.
 */
export function readCommand(input: string, start: number): Command | undefined {
  const command = input.charCodeAt(start) === STAR ? readArray(input, start) : readInline(input, start);
  if ((command?.end ?? input.length) - start > MAX_COMMAND_BYTES) throw tooLong();
  return command;
}

function readArray(input: string, start: number): Command | undefined {
  let at = start;
  /** Reads a line such as `$5`. */
  function readLength(mark: number): number | undefined {
    if (at >= input.length) return undefined;
    if (input.charCodeAt(at) !== mark) throw malformed('expected a bulk string');
    const first = ++at;
    let length = 0;
    for (; at < input.length && input.charCodeAt(at) !== CR; at++) {
      const digit = input.charCodeAt(at) - ZERO;
      if (digit < 0 || digit > 9) throw malformed('invalid length');
      length = length * 10 + digit;
      if (length > MAX_COMMAND_BYTES) throw tooLong();
    }
    if (at + 2 > input.length) return undefined;
    if (at === first || input.charCodeAt(at + 1) !== LF) throw malformed('invalid length');
    at += 2;
    return length;
  }

  const count = readLength(STAR);
  if (count === undefined) return undefined;
  if (count > MAX_WORDS) throw tooLong();
  const words: string[] = [];
  while (words.length < count) {
    const length = readLength(DOLLAR);
    if (length === undefined || at + length + 2 > input.length) return undefined;
    words.push(input.slice(at, (at += length)));
    if (input.charCodeAt(at++) !== CR || input.charCodeAt(at++) !== LF) throw malformed('a string passes its length');
  }
  return { words, end: at };
}

/** A line as it is typed into telnet. */
function readInline(input: string, start: number): Command | undefined {
  const lineEnd = input.indexOf('\n', start);
  if (lineEnd < 0) return undefined;
  if (lineEnd - start > MAX_COMMAND_BYTES) throw tooLong();
  const line = input.slice(start, input.charCodeAt(lineEnd - 1) === CR ? lineEnd - 1 : lineEnd);
  if (OTHER_PROTOCOL.test(line)) throw malformed('this port speaks only the Redis protocol');
  const words: string[] = [];
  for (const [, escaped, quoted, bare] of line.matchAll(INLINE_WORD)) {
    const word = escaped?.replace(/\\(.)/g, '$1') ?? quoted ?? bare;
    if (word === undefined) throw malformed('unbalanced quotes in request');
    if (words.push(word) > MAX_WORDS) throw tooLong();
  }
  return { words, end: lineEnd + 1 };
}

/** A word as the UTF-8 text that it is. */
export function toText(word: string): string {
  return /[\x80-\xff]/.test(word) ? Buffer.from(word, 'latin1').toString() : word;
}

function malformed(problem: string): SegmintError {
  return new SegmintError('SEGMINT_INVALID_ARGUMENT', `Protocol error: ${problem}`);
}

function tooLong(): SegmintError {
  const limits = `${MAX_WORDS} words and ${MAX_COMMAND_BYTES} bytes`;
  return new SegmintError('SEGMINT_TOO_LARGE', `Protocol error: a command may have ${limits}`);
}
