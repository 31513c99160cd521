/** Neither a hint nor one that a server runs. On one line, so that it is a comment even after the start of a line comment. */
const plain = String.raw`\/\*(?![!+]|M!)(?:(?!\*\/)[^\n\0]){0,4096}\*\/`;
const leading = new RegExp(`^${plain}`);
const trailing = new RegExp(String.raw`[ \t-\r](${plain})[ \t-\r;]*$`, 'y');

/**
 * Takes off a comment at each end, where tracing libraries put the ID of a request. What is left is the same statement
 * only if it parses. Undefined if there is neither.
 */
export function withoutOuterComments(sql: string): { comment: string; rest: string } | undefined {
  if (!sql.includes('/*')) return undefined;
  const [first = ''] = leading.exec(sql) ?? [];
  const lastAt = (trailing.lastIndex = sql.lastIndexOf('/*') - 1);
  const [, last = ''] = (lastAt > first.length && trailing.exec(sql)) || [];
  if (!first && !last) return undefined;
  return { comment: first + last, rest: sql.slice(first.length, last ? lastAt : undefined) };
}
