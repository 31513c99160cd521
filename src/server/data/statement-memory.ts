import type mysql from 'mysql2';
import type { Claim } from '../memory/budget.js';

/** A token, its node in the tree, and its part of the plan. */
export const TOKEN_BYTES = 400;
/** A value's place in the driver's row and in the answer's. */
const CELL_BYTES = 40;
/** The value, the answer's text, and that on its way to the socket. */
const COPIES = 3;
/** Rows are counted in steps of this, to spare most values the budget. */
const STEP_BYTES = 2 ** 14;

/** What parsing and planning will take. Words inside quotes count too, since telling them apart is the parser's job. */
export function statementBytes(sql: string): number {
  const token = /\w+|\S/g;
  let tokens = 0;
  while (token.test(sql)) tokens++;
  return tokens * TOKEN_BYTES;
}

/** A `typeCast` that counts each value as the driver reads it. Once it throws, the driver drops the rest of the rows. */
export function countingValues(claim: Claim): mysql.TypeCast {
  let uncounted = 0;
  return (field, next) => {
    const value: unknown = next();
    uncounted += CELL_BYTES + 2 * field.name.length + COPIES * jsonLength(value);
    if (uncounted < STEP_BYTES) return value;
    claim.take(uncounted);
    uncounted = 0;
    return value;
  };
}

function jsonLength(value: unknown): number {
  if (Buffer.isBuffer(value)) return value.length * 2;
  return typeof value === 'number' ? 8 : Buffer.byteLength(JSON.stringify(value) ?? '');
}
