/** MySQL warns of deprecated syntax and character sets, of hints that it can't use, and of an `sql_mode` itself. */
const aboutTheStatement = new Set([1287, 1681, 3090, 3126, 3128, 3135, 3719, 3720, 3778, 3962, 4079]);

/** Whether a row of SHOW WARNINGS tells of a value that was changed or made up, which would fail a strict write. */
export function warnsOfValue(level: string | undefined, code: number): boolean {
  return level !== 'Note' && !aboutTheStatement.has(code);
}
