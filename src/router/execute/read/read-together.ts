import { invariant } from '../../../errors.js';
import { lengthOfCells, textsOf } from '../../../mysql/protocol/rows.js';
import { zip } from '../../../zip.js';
import type { Overflow } from '../../backend/link.js';
import type { Slot, Step } from '../../plan/select/read-plan.js';
import type { Shards } from '../shards.js';
import { commandOf } from './send.js';

/** A step whose `width` columns have different names. `take` is given its text rows, and is called at least once. */
export interface Part {
  readonly step: Step;
  readonly width: number;
  readonly take: Overflow;
}

/** Sends the steps of one source as one statement, and so in one snapshot. Each keeps columns of its own, and their types. */
export async function readTogether(
  shards: Shards,
  parts: readonly Part[],
  textOf: (slot: Slot) => string,
): Promise<void> {
  const [first] = parts;
  invariant(first, 'there is a step to send');
  const step = parts.length === 1 ? first.step : unionOf(first.step, parts);
  const overflow = parts.length === 1 ? first.take : dividing(parts);
  const command = await commandOf(shards, step, textOf);
  await overflow(...(await shards.read<Buffer[]>(command, { format: 'text packets', overflow })));
}

function unionOf(first: Step, parts: readonly Part[]): Step {
  const sql = parts.flatMap(({ step }, at) => {
    const items = parts.flatMap(({ width }, other) => (other === at ? 'part.*' : Array<string>(width).fill('NULL')));
    return [`${at > 0 ? ' UNION ALL ' : ''}SELECT ${at}, ${items.join(', ')} FROM (`, ...step.sql, ') AS part'];
  });
  const steps = parts.map(({ step }) => step);
  return {
    ...first,
    // A session's `sql_select_limit` gives way to a LIMIT.
    sql: [...sql, ` LIMIT ${Number.MAX_SAFE_INTEGER}`],
    nodes: steps.flatMap(({ nodes }) => nodes),
    sortsLongRows: steps.some(({ sortsLongRows }) => sortsLongRows),
  };
}

/** Gives each part its own rows and columns. */
function dividing(parts: readonly Part[]): Overflow {
  return (rows, fields) => {
    const shares = parts.map((): Buffer[] => []);
    for (const row of rows as Buffer[]) shares[Number(textsOf(row.subarray(0, lengthOfCells(row, 1))))]?.push(row);
    let end = 1;
    const waits = zip(parts, shares).flatMap(([{ width, take }, share]) => {
      const start = end;
      end += width;
      const own = share.map((row) => row.subarray(lengthOfCells(row, start), lengthOfCells(row, end)));
      return take(own, fields.slice(start, end)) ?? [];
    });
    return waits.length > 0 ? Promise.all(waits).then(() => true) : undefined;
  };
}
