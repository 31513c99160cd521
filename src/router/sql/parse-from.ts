import { SegmintError } from '../../errors.js';
import type { From, Join, Name, TableRef } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { parseExpression } from './parse-expression.js';
import { atQuery } from './parse-parts.js';

const hintVerbs = words('USE FORCE IGNORE');
const maxJoins = 61;

export function parseFrom(cursor: Cursor): From {
  const { start } = cursor;
  let left = parseJoins(cursor);
  for (let joins = 1; cursor.take(','); joins++) {
    checkJoins(joins);
    left = { kind: 'join', type: 'inner', left, right: parseJoins(cursor), ...cursor.from(start) };
  }
  return left;
}

function checkJoins(joins: number): void {
  if (joins > maxJoins) throw new SegmintError('SEGMINT_TOO_LARGE', `A join of more than ${maxJoins} tables`);
}

function takeJoin(cursor: Cursor): Pick<Join, 'type' | 'natural'> | undefined {
  const natural = cursor.take('NATURAL');
  const type = cursor.take('LEFT') ? 'left' : cursor.take('RIGHT') ? 'right' : 'inner';
  if (type !== 'inner') cursor.take('OUTER');
  if (
    cursor.take('JOIN') ||
    cursor.take('INNER', 'JOIN') ||
    cursor.take('CROSS', 'JOIN') ||
    cursor.take('STRAIGHT_JOIN')
  ) {
    return { type, natural };
  }
  return natural || type !== 'inner' ? cursor.fail() : undefined;
}

/** A join that lacks only its left side. */
type Step = Omit<Join, 'kind' | 'left' | 'start'> & { readonly rightStart: number };

function parseJoins(cursor: Cursor): From {
  const { start } = cursor;
  const first = parseFactor(cursor);
  const steps: Step[] = [];
  for (let join, joins = 1; (join = takeJoin(cursor)); joins++) {
    checkJoins(joins);
    const rightStart = cursor.start;
    // An outer join must have a condition, so in `a LEFT JOIN b JOIN c ON x ON y` the inner join comes first.
    const right = join.type === 'inner' || join.natural ? parseFactor(cursor) : cursor.nested(() => parseJoins(cursor));
    steps.push({ ...join, right, rightStart, end: cursor.end });
    // A condition belongs to the latest join that has none, and that join takes the later ones into its right side.
    for (let open, condition; (open = steps.findLastIndex(isOpen)) >= 0 && (condition = parseCondition(cursor));) {
      const [step, ...later] = steps.splice(open) as [Step, ...Step[]];
      steps.push({ ...step, ...condition, right: joined(step.rightStart, step.right, later), end: cursor.end });
    }
  }
  return joined(start, first, steps);
}

function isOpen({ on, using, natural }: Step): boolean {
  return !on && !using && !natural;
}

function joined(start: number, first: From, steps: readonly Step[]): From {
  return steps.reduce<From>((left, step) => ({ kind: 'join', left, ...step, start }), first);
}

function parseCondition(cursor: Cursor): Pick<Join, 'on' | 'using'> | undefined {
  if (cursor.peek(1).key !== 'DUPLICATE' && cursor.take('ON')) return { on: parseExpression(cursor) };
  return cursor.take('USING') ? { using: parseNames(cursor) } : undefined;
}

function parseFactor(cursor: Cursor): From {
  const { start } = cursor;
  const lateral = cursor.at('LATERAL', '(');
  if (lateral) cursor.next();
  if (atQuery(cursor) || cursor.at('(', 'VALUES')) {
    const query = cursor.parenthesized(() => cursor.query());
    const alias = parseAlias(cursor);
    const columns = cursor.at('(') ? parseNames(cursor) : undefined;
    return { kind: 'derived', query, alias, columns, lateral, ...cursor.from(start) };
  }
  // The span takes in the parentheses, since MySQL allows none around a derived table that may replace it.
  if (cursor.at('(')) return { ...cursor.parenthesized(() => parseFrom(cursor)), ...cursor.from(start) };
  if (cursor.take('{', 'OJ')) {
    const join = cursor.nested(() => parseJoins(cursor));
    cursor.expect('}');
    return { ...join, ...cursor.from(start) };
  }
  if (cursor.at('JSON_TABLE', '(')) {
    cursor.next();
    const args = cursor.parenthesized(() => {
      const document = parseExpression(cursor);
      cursor.skipToClose();
      return [document];
    });
    return { kind: 'table-function', args, alias: parseAlias(cursor), ...cursor.from(start) };
  }
  const table = parseTableName(cursor);
  const alias = parseAlias(cursor);
  const hintsStart = cursor.start;
  while (cursor.takeAny(hintVerbs)) {
    while (!cursor.take('(')) cursor.next();
    cursor.skipToClose();
    cursor.next();
  }
  return { ...table, alias, hints: cursor.end > hintsStart ? cursor.from(hintsStart) : undefined, end: cursor.end };
}

export function parseTableName(cursor: Cursor): TableRef {
  const first = cursor.name();
  const names = cursor.take('.') ? { schema: first, name: cursor.name() } : { name: first };
  const { start } = cursor;
  const partitions =
    cursor.at('PARTITION', '(') && cursor.next() && parseNames(cursor) ? cursor.from(start) : undefined;
  return { kind: 'table', ...names, partitions, ...cursor.from(first.start) };
}

export function parseAlias(cursor: Cursor): Name | undefined {
  const explicit = cursor.take('AS');
  if (cursor.peek().kind === 'string') return cursor.nextAsName();
  // WINDOW and OFFSET start a clause, but are not reserved everywhere.
  const following = cursor.peek(1);
  const startsClause =
    (cursor.at('WINDOW') && cursor.peek(2).key === 'AS') ||
    (cursor.at('OFFSET') && (following.kind === 'number' || following.key === '?'));
  return explicit || (cursor.atName() && !startsClause) ? cursor.name() : undefined;
}

export function parseNames(cursor: Cursor): string[] {
  return cursor.parenthesized(() => cursor.list(() => cursor.name().value));
}
