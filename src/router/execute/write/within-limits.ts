import type { RowOptions } from '../../backend/link.js';
import { refuse } from '../../refuse.js';
import type { Limits } from '../execution.js';
import { ByteBudget, refuseRows } from '../read/byte-budget.js';

/** What a value costs once a write has made a literal of it, however short it is. */
export const valueBytes = 256;

/** Reads rows as bytes for a step of a write that needs them all at once, and refuses more than it may hold. */
export async function withinLimits<Rows extends readonly unknown[]>(
  limits: Limits,
  read: (options: RowOptions, maxRows: number) => Promise<Rows>,
): Promise<Rows> {
  const { maxGatheredRows, maxHeldBytes, onGathered } = limits;
  const budget = new ByteBudget(maxHeldBytes, onGathered, valueBytes);
  const rows = await read(budget.options, Math.min(maxGatheredRows, Math.floor(maxHeldBytes / valueBytes)) + 1);
  if (budget.exceeded) refuseToHold(limits);
  if (rows.length > maxGatheredRows) refuseRows(maxGatheredRows);
  return rows;
}

export function refuseToHold({ maxHeldBytes }: Limits): never {
  refuse(`a write that must have over ${maxHeldBytes} bytes in memory; do it in parts, or raise maxGatheredBytes`);
}
