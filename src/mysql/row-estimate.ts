import type { Flavor } from './flavor.js';

/** Asks how many rows the optimizer expects of a SELECT of one table. */
export function estimateSql({ product }: Flavor, select: string): string {
  return `EXPLAIN ${product === 'mysql' ? 'FORMAT=TRADITIONAL' : 'EXTENDED'} ${select}`;
}

/** From that answer's first row, which on both servers ends in `rows`, `filtered` and `Extra`. They are NULL if none can match. */
export function estimatedRows([first = []]: readonly (string | null)[][]): number {
  const [rows, percent] = first.slice(-3);
  return (Number(rows ?? 0) * Number(percent ?? 100)) / 100;
}
