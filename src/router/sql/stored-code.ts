import { words } from './cursor.js';
import type { Token } from './tokenize.js';

/** The first words of a statement that makes, changes or drops something, such as `CREATE DEFINER = x VIEW`. */
export interface Head {
  readonly verb: string;
  readonly noun: string;
  readonly orReplace: boolean;
  /** The place of the token after the noun. */
  readonly next: number;
}

/** The body of a trigger, a routine or an event. */
export interface Body {
  /** The place of its first token. */
  readonly first: number;
  /** The place of the `;` or the end that follows it. */
  readonly end: number;
  /** Its simple statements, and the conditions of its compound ones, each with its first word. */
  readonly parts: readonly (readonly Token[])[];
}

const codeNouns = words('TRIGGER PROCEDURE FUNCTION EVENT');
export const characteristics =
  words(`COMMENT LANGUAGE SQL NOT DETERMINISTIC CONTAINS NO READS MODIFIES DATA SECURITY DEFINER
  INVOKER`);
const functionBodies = words('RETURN BEGIN IF CASE LOOP WHILE REPEAT FOR');
const blockStarts = words('BEGIN LOOP REPEAT IF CASE WHILE FOR');
const conditionEnds: Record<string, string> = {
  IF: 'THEN',
  ELSEIF: 'THEN',
  CASE: 'THEN',
  WHEN: 'THEN',
  WHILE: 'DO',
  FOR: 'DO',
  UNTIL: 'END',
};

export function headOf(tokens: readonly Token[], from = 0): Head {
  let at = from + 1;
  const key = (): string => tokens[at]?.key ?? '';
  const orReplace = key() === 'OR';
  if (orReplace) at += 2;
  if (key() === 'ALGORITHM') at += 3;
  if (key() === 'DEFINER') {
    at += 3;
    if (key() === '(' || tokens[at]?.value === '@') at += 2;
    else if (tokens[at]?.kind === 'variable') at++;
  }
  if (key() === 'SQL') at += 3;
  if (key() === 'AGGREGATE') at++;
  return { verb: tokens[from]?.key ?? '', noun: key(), orReplace, next: at + 1 };
}

/** The place of the `;` or the end that follows the statement at `from`. A stored body's own `;`s are passed over. */
export function statementEnd(tokens: readonly Token[], from = 0): number {
  return bodyOf(tokens, from)?.end ?? find(tokens, from, ';');
}

/** Undefined for a statement that has none. */
export function bodyOf(tokens: readonly Token[], from = 0): Body | undefined {
  const first = bodyStart(tokens, from);
  if (first === undefined) return undefined;
  const parts: Token[][] = [];
  let depth = 0;
  for (let at = first; at < tokens.length - 1;) {
    const key = tokens[at]?.key ?? '';
    const conditionEnd = conditionEnds[key];
    if (tokens[at + 1]?.key === ':') {
      at += 2;
      continue;
    }
    depth += blockStarts.has(key) ? 1 : key === 'END' ? -1 : 0;
    if (conditionEnd) {
      const end = find(tokens, at + 1, conditionEnd);
      parts.push(tokens.slice(at, end));
      at = key === 'UNTIL' ? end : end + 1;
    } else if (blockStarts.has(key) || key === 'ELSE') at += tokens[at + 1]?.key === 'NOT' ? 3 : 1;
    else if (key === 'DECLARE' && tokens[at + 2]?.key === 'HANDLER') at = afterConditions(tokens, at + 4);
    else {
      const end = find(tokens, at, ';');
      if (key !== 'END') parts.push(tokens.slice(at, end));
      if (depth <= 0) return { first, end, parts };
      at = end + 1;
    }
  }
  return { first, end: tokens.length - 1, parts };
}

function bodyStart(tokens: readonly Token[], from: number): number | undefined {
  const { verb, noun, next } = headOf(tokens, from);
  if (!codeNouns.has(noun) || (verb !== 'CREATE' && !(verb === 'ALTER' && noun === 'EVENT'))) return undefined;
  const key = (at: number): string => tokens[at]?.key ?? '';
  let at = find(tokens, next, noun === 'TRIGGER' ? 'EACH' : noun === 'EVENT' ? 'DO' : '(');
  if (at >= find(tokens, next, ';')) return undefined;
  if (noun === 'EVENT') return at + 1;
  if (noun === 'TRIGGER') return at + (key(at + 2) === 'FOLLOWS' || key(at + 2) === 'PRECEDES' ? 4 : 2);
  at = find(tokens, at + 1, ')') + 1;
  const isHeader = (): boolean =>
    noun === 'FUNCTION' ? !functionBodies.has(key(at)) : characteristics.has(key(at)) || tokens[at]?.kind === 'string';
  while (at < tokens.length - 1 && key(at) !== ';' && key(at + 1) !== ':' && isHeader()) at++;
  return at;
}

/** Passes over a handler's list, such as `SQLSTATE VALUE '23000', NOT FOUND, 1062`. */
function afterConditions(tokens: readonly Token[], from: number): number {
  for (let at = from; ; at++) {
    while (/^(SQLSTATE|VALUE|NOT)$/.test(tokens[at]?.key ?? '')) at++;
    if (tokens[++at]?.key !== ',') return at;
  }
}

/** The place of the next `wanted` outside parentheses and CASE expressions. No search goes past a `;`. */
function find(tokens: readonly Token[], from: number, wanted: string): number {
  for (let at = from, depth = 0, cases = 0; at < tokens.length; at++) {
    const key = tokens[at]?.key;
    if (key === ';' || (key === wanted && depth === 0 && cases === 0)) return at;
    depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    if (key === 'CASE') cases++;
    else if (key === 'END' && cases > 0) cases--;
  }
  return tokens.length - 1;
}
