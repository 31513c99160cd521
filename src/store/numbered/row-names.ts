import { MAX_ID } from '../../limits.js';

// In segmint_tags, a daily or scrambled tag has a placeholder under its own name, and counters under names that no
// caller can spell. So whatever doesn't know such tags, as an earlier release doesn't, finds one that is used up.

export const PLACEHOLDER = { start: MAX_ID + 1n, counter: MAX_ID + 1n, mark: MAX_ID + 1n, max: 0n };
/** Leaves room for a date in the name of its counter. */
export const MAX_NUMBERED_NAME = 119;

export function isPlaceholder({ start }: { start: bigint }): boolean {
  return start === PLACEHOLDER.start;
}

/** Each day has a counter of its own, so a clock that leaps ahead and comes back finds today's as it was left. */
export function counterName(tag: string, date: number | undefined): string {
  return `${tag}/${date ?? ''}`;
}

/** Whose counter a row is. Any other row is its own tag's. */
export function ownerOf(name: string): { tag: string; date: number | undefined } {
  const [tag = name, date] = name.split('/');
  return { tag, date: date ? Number(date) : undefined };
}

/** Such rows stay out of Leaf's or tinyid's table, whose own nodes would issue the bare counter. */
export function isNumberedRow(row: { tag: string; start: bigint }): boolean {
  return isPlaceholder(row) || row.tag.includes('/');
}
