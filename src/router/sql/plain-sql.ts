import type { Flavor } from '../../mysql/flavor.js';
import { quoteName } from '../../mysql/quote.js';
import { type Dialect, likeHasNoEscape } from '../../mysql/sql-mode.js';
import { refuse } from '../refuse.js';
import type { Operation, Span } from './ast.js';
import { type Landmark, landmarks, masked } from '../../mysql/landmarks.js';
import { parse, type Statement } from './parse.js';
import { type Edit, inserting, replacing, spliceText } from './splice.js';
import { tokenize } from './tokenize.js';
import { findAll, isInside, unwrap } from './walk.js';

/** A caller's SQL in the usual dialect, with the executable comments that this server would run opened and the rest gone. */
export function plainSql(given: string, flavor: Flavor, dialect: Dialect | undefined): string {
  const sql = /\/\*M?!/.test(given) ? withoutVersions(given, flavor, dialect) : given;
  if (!dialect) return sql;
  const found = [...landmarks(sql, flavor, dialect)];
  const edits = found.flatMap((landmark) => requoted(sql, landmark, dialect));
  const pipes = dialect.pipesAsConcat ? found.filter(({ kind }) => kind === '||') : [];
  const negates = dialect.highNotPrecedence && /\bNOT\b/i.test(sql);
  const matches = likeHasNoEscape(flavor, dialect) && /\bLIKE\b/i.test(sql);
  if (pipes.length === 0 && !negates && !matches && (edits.length === 0 || !/\b(SELECT|RETURNING)\b/i.test(sql)))
    return spliceText(sql, edits);

  // `^` binds almost as tightly as `||` does here, so the parser finds the same operands.
  const text = spliceText(
    masked(sql, found),
    pipes.map((pipe) => replacing(pipe, '^ ')),
  );
  const root = treeOf(text);
  const operations = findAll(root, 'operation');
  const joins = operations.filter(({ operator }) => operator === '^');
  if (pipes.length > 0 && joins.length !== pipes.length) refuse('|| in DDL or beside ^, under PIPES_AS_CONCAT');
  if (negates && !root && /\bNOT\b(?!\s+(NULL|EXISTS|IN|LIKE|BETWEEN|DETERMINISTIC|FOUND)\b)/i.test(text))
    refuse('NOT in DDL, under HIGH_NOT_PRECEDENCE');
  if (pipes.length > 0) edits.push(...pipes.map((pipe) => replacing(pipe, ',')), ...joins.flatMap(asConcat));
  if (negates) edits.push(...operations.flatMap((operation) => asSign(sql, operation)));
  if (matches) edits.push(...operations.flatMap(withoutEscape));
  return spliceText(sql, [...edits, ...keptNames(sql, root, edits)]);
}

/** Text in a narrower set gives way to a column of utf8mb4. In utf8mb4 itself, their two collations would clash. */
export function castingTo(characterSet: string, sql: string, flavor: Flavor): string {
  if (!/\bCHAR\b/i.test(sql) || !/\b(CAST|CONVERT)\b/i.test(sql)) return sql;
  const text = masked(sql, [...landmarks(sql, flavor, undefined)]);
  const root = treeOf(text);
  const tokens = root ? tokenize(text) : [];
  const edits = tokens.flatMap(({ key }, at) => {
    const before = tokens[at - 1]?.key;
    if (key !== 'CHAR' || (before !== 'AS' && before !== ',')) return [];
    // After a comma, CHAR(n) may be the function.
    const next = tokens[at + (before === 'AS' && tokens[at + 1]?.key === '(' ? 4 : 1)];
    return next?.key === ')' ? inserting(next.start, ` CHARACTER SET ${characterSet}`) : [];
  });
  return spliceText(sql, [...edits, ...keptNames(sql, root, edits)]);
}

/** A space is left only where two tokens would touch, since a column may be named by this text. */
function withoutVersions(sql: string, flavor: Flavor, dialect: Dialect | undefined): string {
  const edits = [];
  for (const { kind, start, end } of landmarks(sql, flavor, dialect)) {
    const isApart = /\s/.test(sql.charAt(start - 1) + sql.charAt(end));
    if (kind === 'marker' || kind === 'skipped') edits.push({ start, end, text: isApart ? '' : ' ' });
  }
  const text = spliceText(sql, edits);
  // A comment alone is a statement that does nothing, while no text at all is an error.
  return /^[\s;]*$/.test(text) ? '/* */' : text;
}

function requoted(sql: string, landmark: Landmark, { noBackslashEscapes }: Dialect): Edit[] {
  const text = sql.slice(landmark.start, landmark.end);
  if (landmark.kind === 'name' && text.startsWith('"'))
    return [replacing(landmark, quoteName(text.slice(1, -1).replaceAll('""', '"')))];
  const hasBackslashes = landmark.kind === 'string' && noBackslashEscapes && text.includes('\\');
  return hasBackslashes ? [replacing(landmark, text.replaceAll('\\', '\\\\'))] : [];
}

/** Undefined where the parser gives no tree with the places of this text. */
function treeOf(text: string): Statement['root'] | undefined {
  try {
    const { sql, root } = parse(text);
    return sql === text && root.kind !== 'admin' ? root : undefined;
  } catch {
    return undefined;
  }
}

function asConcat({ start, end }: Span): Edit[] {
  return [inserting(start, ' CONCAT('), inserting(end, ')')];
}

function asSign(sql: string, { operator, start }: Operation): Edit[] {
  return operator === 'NOT' && /n/i.test(sql.charAt(start)) ? [{ start, end: start + 'NOT'.length, text: ' !' }] : [];
}

function withoutEscape({ operator, operands: [, pattern, escape] }: Operation): Edit[] {
  if (!operator.endsWith('LIKE') || !pattern || escape) return [];
  return [inserting(pattern.start, ' REPLACE('), inserting(pattern.end, String.raw`, '\\', '\\\\')`)];
}

/** An expression with no alias is named by its text, as the caller wrote it. */
function keptNames(sql: string, root: object | undefined, edits: readonly Edit[]): Edit[] {
  return findAll(root, 'select')
    .flatMap(({ items }) => items)
    .filter(({ alias, expr }) => !alias && !/^(column|literal)$/.test(unwrap(expr).kind))
    .filter((item) => edits.some((edit) => isInside(edit, item)))
    .map(({ start, end }) => inserting(end, ` AS ${quoteName(sql.slice(start, end).slice(0, 255))}`));
}
