import type { Flavor } from './flavor.js';

/** Asks how many rows the optimizer expects of a SELECT of one table. */
export function estimateSql({ product }: Flavor, select: string): string {
  return `EXPLAIN ${product === 'mysql' ? 'FORMAT=TRADITIONAL' : 'EXTENDED'} ${select}`;
}

/** From that answer's first row, which on both servers ends in `rows`, `filtered` and `Extra`. They are NULL if none can match. */
export function estimatedRows([first = []]: readonly (string | null)[][]): { read: number; kept: number } {
  const [rows, percent] = first.slice(-3);
  const read = Number(rows ?? 0);
  return { read, kept: (read * Number(percent ?? 100)) / 100 };
}
