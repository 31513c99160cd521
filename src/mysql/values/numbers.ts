import type { Codec } from './codec.js';
import { parseScaled, printed } from './printed.js';

const asText = (sql: string): string => `CONCAT(${sql})`;
const asUnsigned = (sql: string): string => `CAST(${sql} AS UNSIGNED)`;

/** A type that travels as the exact number that `select` reads. */
function numbered(select: (sql: string) => string): Codec {
  const render = (sql: string): string => asText(select(sql));
  return { ...printed(/^-?\d+(\.\d+)?$/, String, render), select, order: { sql: render, parse: parseScaled } };
}

/** Compares by that number too, where the server would compare the column otherwise than it sorts it. */
function comparedByNumber(select: (sql: string) => string): Codec {
  const codec = numbered(select);
  return {
    ...codec,
    subject: select,
    compare: (sql, operator, bytes) => codec.compare(select(sql), operator, bytes),
    oneOf: (sql, values) => codec.oneOf(select(sql), values),
  };
}

export const exactNumber = numbered((sql) => sql);
export const bitsOrYear = numbered(asUnsigned);

/** MariaDB's YEAR(2) stores the century, but neither prints nor compares it. */
export const shortYear = comparedByNumber((sql) => `YEAR(${sql})`);

/** A member travels as its number, which must also mean the same text in a copy. */
function members(codec: Codec): Codec {
  return { ...codec, digest: (sql) => `CONCAT(${asUnsigned(sql)}, ':', SHA2(${sql}, 256))` };
}

export const enumeration: Codec = {
  ...members(numbered(asUnsigned)),
  needs: (bytes) => (bytes.toString() === '0' ? ['ignore'] : []),
};

export const set = members(numbered(asUnsigned));

/**
 * The server compares a SET with a number as two DOUBLEs, which tell only 53 members apart. MySQL puts the 64th member
 * last in an index but first in a sort, so only the server can say what its order is.
 */
export const wideSet: Codec = { ...members(comparedByNumber(asUnsigned)), order: undefined };
