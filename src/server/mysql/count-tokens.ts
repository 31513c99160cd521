/** An escape inside a string costs a part of what a token does. */
const ESCAPES_PER_TOKEN = 8;
const token = /[\w$\u0080-\uffff]+|[^ \t-\r]/g;
const commentOrToken = new RegExp(
  String.raw`(\/\*M?!)|\/\*[^]*?(?:\*\/|$)|(?:#|--[\0- \x7f])[^\n\0]*|(['"\x60])|${token.source}`,
  'g',
);

/**
 * About how many tokens the parser will make of `sql`, found without making them. Where it is in doubt what is a
 * string, as after a comment that some servers run, what is inside quotes counts too.
 */
export function countTokens(sql: string, isUsualDialect: boolean): number {
  let tokens = 0;
  let at = 0;
  while (isUsualDialect) {
    commentOrToken.lastIndex = at;
    const match = commentOrToken.exec(sql);
    if (!match) return tokens;
    const [, executable, quote] = match;
    if (executable) break;
    tokens++;
    at = commentOrToken.lastIndex;
    if (!quote) continue;
    for (; at < sql.length && sql[at] !== quote; at++) {
      if (sql[at] !== '\\' || quote === '`') continue;
      at++;
      tokens += 1 / ESCAPES_PER_TOKEN;
    }
    at++;
  }
  for (token.lastIndex = at; token.test(sql);) tokens++;
  return tokens;
}
