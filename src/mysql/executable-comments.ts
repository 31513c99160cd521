import type { Flavor } from './flavor.js';

const mysqlOpening = /\/\*!(\d{6}(?=\s)|\d{5})?/y;
const mariadbOpening = /\/\*M?!(\d{5,6})?/y;

/** Where the SQL begins in the comment at `start`. Undefined if this server passes over the comment. */
export function executedFrom({ product, version }: Flavor, sql: string, start: number): number | undefined {
  const pattern = product === 'mysql' ? mysqlOpening : mariadbOpening;
  pattern.lastIndex = start;
  const [opening, since = 0] = pattern.exec(sql) ?? [];
  if (!opening || Number(since) > version) return undefined;
  // MariaDB's own numbers are higher, but it lacks what came with MySQL 5.7 and later.
  const isForMysql = product === 'mariadb' && opening[2] === '!' && Number(since) >= 50700 && Number(since) <= 99999;
  return isForMysql ? undefined : start + opening.length;
}
