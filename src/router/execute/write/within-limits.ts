import type { RowOptions } from '../../backend/link.js';
import { refuse } from '../../refuse.js';
import type { Limits } from '../execution.js';
import { ByteBudget } from '../read/byte-budget.js';

/** What a value costs once a write has made a literal of it, however short it is. */
const valueBytes = 128;

/** Reads rows as bytes for a write, and refuses more than it may gather. */
export async function withinLimits<Rows extends readonly unknown[]>(
  { maxGatheredRows, maxHeldBytes, onGathered }: Limits,
  read: (options: RowOptions, maxRows: number) => Promise<Rows>,
): Promise<Rows> {
  const budget = new ByteBudget(maxHeldBytes, onGathered, valueBytes);
  const rows = await read(budget.options, Math.min(maxGatheredRows, Math.floor(maxHeldBytes / valueBytes)) + 1);
  if (budget.exceeded)
    refuse(`a write that must first gather over ${maxHeldBytes} bytes; do it in parts, or raise maxGatheredBytes`);
  if (rows.length > maxGatheredRows)
    refuse(`a write that must first gather over ${maxGatheredRows} rows; do it in parts, or raise maxGatheredRows`);
  return rows;
}
