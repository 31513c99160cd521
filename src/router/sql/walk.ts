import type { AstNode, Column, Expr, QueryBody, Select, Span } from './ast.js';

/** Visits every node under `root`, itself included, parents first. Return false to skip what is inside a node. */
export function walk(root: object | undefined, visit: (node: AstNode) => boolean | void): void {
  const stack = root ? [root] : [];
  for (let item; (item = stack.pop());) {
    const node = item as AstNode;
    if (
      node.kind !== undefined &&
      (visit(node) === false || node.kind === 'literal' || node.kind === 'param' || node.kind === 'column')
    )
      continue;
    const children: unknown[] = Object.values(item);
    for (let index = children.length - 1; index >= 0; index--) {
      const child = children[index];
      if (typeof child === 'object' && child !== null) stack.push(child);
    }
  }
}

export function findAll<Kind extends AstNode['kind']>(
  root: object | undefined,
  kind: Kind,
): (AstNode & { kind: Kind })[] {
  const found: AstNode[] = [];
  walk(root, (node) => void (node.kind === kind && found.push(node)));
  return found as (AstNode & { kind: Kind })[];
}

export function isInside(inner: Span, outer: Span | undefined): boolean {
  return outer !== undefined && outer.start <= inner.start && inner.end <= outer.end;
}

/** Takes off parentheses and plus signs, which MySQL's parser drops: `+(1)` in ORDER BY is still a position. */
export function unwrap(expr: Expr): Expr {
  if (expr.kind !== 'operation' || (expr.operator !== '()' && expr.operator !== '+')) return expr;
  const [only, second] = expr.operands;
  return only && !second ? unwrap(only) : expr;
}

/** The conditions that AND joins. */
export function conjuncts(expr: Expr | undefined): Expr[] {
  if (!expr) return [];
  const inner = unwrap(expr);
  return inner.kind === 'operation' && inner.operator === 'AND' ? inner.operands.flatMap(conjuncts) : [expr];
}

/** Whether a value is DEFAULT, or left out. */
export function isDefault(expr: Expr | undefined): boolean {
  return !expr || (expr.kind === 'operation' && expr.operator === 'DEFAULT');
}

export function isStar(expr: Expr): expr is Column & { name: '*' } {
  return expr.kind === 'column' && expr.name === '*';
}

export function hasStar({ items }: Select): boolean {
  return items.some(({ expr }) => isStar(expr));
}

/** The SELECT that a query begins with, after any CTEs. Undefined if it begins with VALUES. */
export function firstSelect(body: QueryBody): Select | undefined {
  if (body.kind === 'query') return firstSelect(body.body);
  if (body.kind === 'set-operation') return firstSelect(body.left);
  return body.kind === 'select' ? body : undefined;
}
