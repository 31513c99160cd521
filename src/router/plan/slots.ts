import { randomUUID } from 'node:crypto';

/** SQL with gaps for what is known only at run time. */
export type Sql<Slot> = readonly (string | Slot)[];

/** No statement or value can hold this, so a user's text is never taken for a slot. */
const mark = randomUUID();

/** Stands for a slot while SQL is being spliced. `withSlots` takes it out again. */
export function slotText<Slot extends object>(slot: Slot): string {
  return mark + JSON.stringify(slot) + mark;
}

export function withSlots<Slot extends object>(text: string): Sql<Slot> {
  return text.split(mark).map((part, at) => (at % 2 === 0 ? part : JSON.parse(part)));
}

export function filled<Slot extends object>(sql: Sql<Slot>, textOf: (slot: Slot) => string): string {
  // Unlike `join`, this copies no text yet.
  let text = '';
  for (const part of sql) text += typeof part === 'string' ? part : textOf(part);
  return text;
}
