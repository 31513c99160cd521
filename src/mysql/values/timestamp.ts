import type { Flavor } from '../flavor.js';
import type { Codec, Operator } from './codec.js';
import { parseScaled, printed, renderQuoted, textOf, withinBounds } from './printed.js';

const pattern = /^\d{1,10}(\.\d+)?$/;
/** No zone moves its clocks by more than this for the summer. */
const maxShiftSeconds = 7200;
const marginSeconds = 2 * maxShiftSeconds;
const lastSecond = 2 ** 31 - 1;

/** Seconds since 1970, or 0 for the zero date. Unlike the text, they tell apart the two runs of a repeated hour. */
function select(sql: string): string {
  return `IF(${sql} <=> NULL, NULL, IFNULL(UNIX_TIMESTAMP(${sql}), 0))`;
}

function takesOffsets({ product, version }: Flavor): boolean {
  return product === 'mysql' && version >= 80019;
}

function literal(bytes: Buffer, flavor: Flavor): string {
  const text = textOf(pattern, bytes);
  if (Number(text) === 0) return "'0000-00-00 00:00:00'";
  if (!takesOffsets(flavor)) return `FROM_UNIXTIME(${text})`;
  const [seconds, fraction = '0'] = text.split('.');
  return `'${new Date(Number(seconds) * 1000).toJSON().slice(0, 19).replace('T', ' ')}.${fraction}+00:00'`;
}

/**
 * A local time at or beyond an instant, in a direction, that stands for one instant only. Near a change of the clocks
 * it keeps well away. Undefined at the ends of the type's range.
 */
function bound(text: string, sign: '-' | '+'): string | undefined {
  const seconds = Math.floor(Number(text));
  if (seconds <= marginSeconds) return sign === '+' ? `FROM_UNIXTIME(${2 * marginSeconds})` : undefined;
  if (seconds >= lastSecond - marginSeconds)
    return sign === '-' ? `FROM_UNIXTIME(${lastSecond - 2 * marginSeconds})` : undefined;
  const around = `FROM_UNIXTIME(${seconds - maxShiftSeconds}), FROM_UNIXTIME(${seconds + maxShiftSeconds})`;
  return `FROM_UNIXTIME(${text} ${sign} IF(TIMESTAMPDIFF(SECOND, ${around}) = ${marginSeconds}, 0, ${marginSeconds}))`;
}

function compare(sql: string, operator: Operator, bytes: Buffer): string {
  const text = textOf(pattern, bytes);
  return withinBounds(`${select(sql)} ${operator} ${text}`, sql, operator, bound(text, '-'), bound(text, '+'));
}

export const timestamp: Codec = {
  ...printed(pattern, String, renderQuoted),
  select,
  literal,
  needs: (bytes, flavor) => (Number(bytes.toString()) === 0 ? ['sql_mode'] : takesOffsets(flavor) ? [] : ['time_zone']),
  compare,
  // The list comes first, so that without an index a row is not tried against every range.
  oneOf: (sql, values) =>
    `(${select(sql)} IN (${values.map((bytes) => textOf(pattern, bytes))})
      AND (${values.map((bytes) => compare(sql, '=', bytes)).join(' OR ')}))`,
  order: { sql: (sql) => `CONCAT(CAST(${select(sql)} AS DECIMAL(20, 6)))`, parse: parseScaled },
};
