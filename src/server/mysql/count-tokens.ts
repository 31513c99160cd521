/** An escape inside a string costs a part of what a token does. */
const ESCAPES_PER_TOKEN = 8;
const comment = /\/\*[^]*?(?:\*\/|$)|(?:#|--[\0- \x7f])[^\n\0]*/y;
const executableOpening = /\/\*M?!/y;
const patterns = { word: /[\w$]/, blank: /[ \t-\r]/, quote: /['"`]/, mayOpenComment: /[/#-]/ };
const kinds = Array.from(
  { length: 128 },
  (_, code) => Object.entries(patterns).find(([, each]) => each.test(String.fromCharCode(code)))?.[0] ?? 'sign',
);

/**
 * About how many tokens the parser will make of `sql`, found without making them. Where it is in doubt what is a
 * string, as after a comment that some servers run, what is inside quotes counts too.
 */
export function countTokens(sql: string, isUsualDialect: boolean): number {
  let tokens = 0;
  let isSure = isUsualDialect;
  for (let at = 0, previous; at < sql.length; at++) {
    const kind = kinds[sql.charCodeAt(at)] ?? 'word';
    if (kind !== 'blank' && (kind !== 'word' || previous !== 'word')) tokens++;
    previous = kind;
    if (isSure && kind === 'mayOpenComment') {
      comment.lastIndex = executableOpening.lastIndex = at;
      isSure = !executableOpening.test(sql);
      if (isSure && comment.test(sql)) at = comment.lastIndex - 1;
    } else if (isSure && kind === 'quote') {
      const quote = sql[at];
      for (at++; at < sql.length && sql[at] !== quote; at++) {
        if (sql[at] !== '\\' || quote === '`') continue;
        at++;
        tokens += 1 / ESCAPES_PER_TOKEN;
      }
    }
  }
  return tokens;
}
