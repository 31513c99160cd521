import type { Codec, Operator } from './codec.js';
import { parseScaled, printed, renderQuoted, textOf, withinBounds } from './printed.js';

const datePattern = /^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?$/;

/** Whether a date, with or without a time, is one that the calendar has. Only those are literals in every mode. */
export function isCalendarDate(text: string): boolean {
  const day = text.slice(0, 10);
  return day >= '0001' && new Date(day).toJSON()?.startsWith(day) === true;
}

/** Calendar dates just before and after one such as 2020-06-00 or 2020-02-30. */
function neighbours(text: string): (string | undefined)[] {
  const [year = 0, month = 0, day = 0] = text.slice(0, 10).split('-').map(Number);
  if (year < 1000) return [undefined, "DATE '1000-01-01'"];
  const nextMonth = month === 0 ? 0 : day === 0 ? month - 1 : month;
  const [before, after] = [0, 1].map((date) => new Date(Date.UTC(year, nextMonth, date)).toJSON().slice(0, 10));
  return [`DATE '${before}'`, `DATE '${after}'`];
}

function dated(keyword: string): Codec {
  const codec = printed(
    datePattern,
    (text) => (isCalendarDate(text) ? `${keyword} '${text}'` : `'${text}'`),
    renderQuoted,
  );
  const isOdd = (bytes: Buffer): boolean => !isCalendarDate(textOf(datePattern, bytes));
  // A mode that forbids a date forbids comparing with it too, but not with its digits as a number.
  const compare = (sql: string, operator: Operator, bytes: Buffer): string => {
    if (!isOdd(bytes)) return codec.compare(sql, operator, bytes);
    const text = bytes.toString();
    return withinBounds(`${sql} + 0 ${operator} ${text.replace(/[- :]/g, '')}`, sql, operator, ...neighbours(text));
  };
  return {
    ...codec,
    // As a date, one that the mode forbids becomes zero when a sort or a UNION copies it.
    select: (sql) => `CONCAT(${sql})`,
    needs: (bytes) => (isOdd(bytes) ? ['sql_mode'] : []),
    compare,
    oneOf(sql, values) {
      const usual = values.filter((bytes) => !isOdd(bytes));
      const tests = values.filter(isOdd).map((bytes) => compare(sql, '=', bytes));
      if (usual.length > 0) tests.push(codec.oneOf(sql, usual));
      return `(${tests.join(' OR ')})`;
    },
    order: { sql: (sql) => `CONCAT(${sql})`, parse: String },
  };
}

export const date = dated('DATE');
export const dateTime = dated('TIMESTAMP');

export const time: Codec = {
  ...printed(/^-?\d+:\d\d:\d\d(\.\d+)?$/, (text) => `TIME '${text}'`, renderQuoted),
  order: { sql: (sql) => `CONCAT(CAST(${sql} AS DECIMAL(20, 6)))`, parse: parseScaled },
};
