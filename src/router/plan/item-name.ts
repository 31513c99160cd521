import { quoteName } from '../../mysql/quote.js';
import { namesKeepSpaces, renamesInCte } from '../../mysql/select-habits.js';
import type { Dml, QueryBody, SelectItem, Span } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { Statement } from '../sql/parse.js';
import type { Edit } from '../sql/splice.js';
import { tokenize } from '../sql/tokenize.js';
import { findAll, unwrap } from '../sql/walk.js';
import type { Surroundings } from './surroundings.js';

const maxAliasLength = 255;

/** For an item with no alias, whose text will change: the alias that keeps the name MySQL would have given it. */
export function keepName(bound: Bound, statement: Statement<Dml>, item: SelectItem, surroundings: Surroundings): Edit {
  const expr = unwrap(item.expr);
  const { root } = statement;
  const spaced =
    root.kind === 'query' && namingItems(root).includes(item) && nameEndsInSpace(statement, item, surroundings);
  const span = { start: item.start, end: spaced ? endOfName(statement, item) : item.end };
  const text = expr.kind === 'column' ? expr.name : bound.sendable(span).sql;
  // Names are utf8mb3.
  const name = text.replace(/[\u{10000}-\u{10ffff}]/gu, '?').slice(0, maxAliasLength);
  const position = renamesInCte(surroundings.flavor, name) ? positionInCte(statement.root, item) : undefined;
  return { start: item.end, end: item.end, text: ` AS ${quoteName(position ? `Name_exp_${position}` : name)}` };
}

/** Whether a name that is the item's text would take in the spaces after it. */
export function nameEndsInSpace(
  { sql }: Statement<Dml>,
  { start, end }: SelectItem,
  { flavor, ignoresSpace }: Surroundings,
): boolean {
  return (
    namesKeepSpaces(flavor, ignoresSpace) &&
    /^\w\s/.test(sql.slice(end - 1, end + 1)) &&
    tokenize(sql.slice(start, end)).at(-2)?.kind === 'word'
  );
}

/** Where more items can follow this one, and leave its name as it is. */
export function endOfName({ sql, root }: Statement<Dml>, item: Span): number {
  return root.end - sql.slice(item.end, root.end).trimStart().length;
}

function positionInCte(root: Dml, item: SelectItem): number | undefined {
  const ctes = findAll(root, 'query').flatMap((query) => query.with?.ctes ?? []);
  return ctes.map(({ query }) => namingItems(query).indexOf(item) + 1).find((position) => position > 0);
}

function namingItems(body: QueryBody): readonly SelectItem[] {
  if (body.kind === 'query') return namingItems(body.body);
  if (body.kind === 'set-operation') return namingItems(body.left);
  return body.kind === 'select' ? body.items : [];
}
