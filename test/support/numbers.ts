const digits = `(${Array.from({ length: 10 }, (_, digit) => `SELECT ${digit} AS digit`).join(' UNION ALL ')})`;

/** A table for a FROM clause, whose column `seq` holds the integers from `first` to `last`, in order. */
export function numbers(first, last) {
  const places = [...String(last - first)].map((_, place) => place);
  const sum = places.map((place) => `d${place}.digit * ${10 ** place}`).join(' + ');
  const tables = places.map((place) => `${digits} AS d${place}`).join(', ');
  return `(SELECT ${first} + ${sum} AS seq FROM ${tables} ORDER BY seq LIMIT ${last - first + 1}) AS numbers`;
}
