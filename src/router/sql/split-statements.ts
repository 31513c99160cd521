import type { Flavor } from '../../mysql/flavor.js';
import type { Dialect } from '../../mysql/sql-mode.js';
import { type Landmark, landmarks, masked } from '../../mysql/landmarks.js';
import { statementEnd } from './stored-code.js';
import { tokenize } from './tokenize.js';

/** The first statement of a call, and the text after its `;`. SQL that can't be read is left whole, to fail when it is run. */
export function firstStatement(sql: string, flavor: Flavor, dialect: Dialect | undefined): [string, string] {
  let end = sql.length;
  try {
    end = firstEnd(sql, flavor, dialect);
  } catch {
    // See above.
  }
  const rest = sql.slice(end + 1);
  return [sql.slice(0, end), /^[\s;]*$/.test(rest) ? '' : rest];
}

function firstEnd(sql: string, flavor: Flavor, dialect: Dialect | undefined): number {
  const found: Landmark[] = [];
  for (const landmark of landmarks(sql, flavor, dialect)) {
    if (landmark.kind !== ';') found.push(landmark);
    else if (!mayHaveBody(sql.slice(0, landmark.start), found)) return landmark.start;
    else {
      const tokens = tokenize(masked(sql, [...landmarks(sql, flavor, dialect)]));
      return tokens[statementEnd(tokens)]?.start ?? sql.length;
    }
  }
  return sql.length;
}

function mayHaveBody(head: string, found: readonly Landmark[]): boolean {
  if (!/\b(TRIGGER|PROCEDURE|FUNCTION|EVENT)\b/i.test(head)) return false;
  return /^(CREATE|ALTER)$/.test(tokenize(masked(head, found))[0]?.key ?? '');
}
