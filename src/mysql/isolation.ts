import type { Flavor } from './flavor.js';

/** Reads the session's isolation level, as SET TRANSACTION spells it. */
export function isolationSql({ product }: Flavor): string {
  return `SELECT REPLACE(${product === 'mariadb' ? '@@tx_isolation' : '@@transaction_isolation'}, '-', ' ') LIMIT 1`;
}
