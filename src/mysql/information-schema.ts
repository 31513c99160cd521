import type { Flavor } from './flavor.js';

/** The type by which JSON_TABLE can give a column of `information_schema`. MariaDB's has no ENUM or SET. */
export function typeInJsonTable({ product }: Flavor, columnType: string, collation: string | null): string {
  // MySQL defines the durations of PROFILING with more digits than a column may have.
  const legal = columnType.replace(/^decimal\(\d{3},/, 'decimal(65,');
  const type = product === 'mariadb' && /^(enum|set)\(/.test(legal) ? 'varchar(8192)' : legal;
  return collation ? `${type} COLLATE ${collation}` : type;
}

/** Whether a result names a column of `information_schema` as it is defined, and not as the query spells it. */
export function namesAsDefined({ product }: Flavor): boolean {
  return product === 'mysql';
}

/** MySQL would otherwise give sizes and counters that are up to a day old. */
export function freshStatistics({ product }: Flavor): string | undefined {
  return product === 'mysql' ? 'SET SESSION information_schema_stats_expiry = 0' : undefined;
}
