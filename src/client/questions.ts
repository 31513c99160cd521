import type { Lease, Range } from '../range.js';
import type { Question } from './remote-node.js';

export function rangesQuestion(tag: string, count: number): Question<Lease> {
  return {
    method: 'POST',
    path: `/v1/tags/${encodeURIComponent(tag)}/ranges?count=${count}`,
    read({ ranges, ordered }: { ranges: { first: string; count: number; increment: number }[]; ordered: boolean }) {
      const isPositive = (value: number): boolean => Number.isInteger(value) && value > 0;
      expect(ranges.length > 0 && typeof ordered === 'boolean');
      expect(ranges.every((range) => isPositive(range.count) && isPositive(range.increment)));
      return { ranges: ranges.map((range) => ({ ...range, first: readId(range.first) })), ordered };
    },
  };
}

export function idsQuestion(tag: string, count: number): Question<Range[]> {
  return listQuestion(`/v1/tags/${encodeURIComponent(tag)}/ids`, count);
}

export function snowflakesQuestion(count: number): Question<Range[]> {
  return listQuestion('/v1/snowflakes', count);
}

export function counterQuestion(tag: string): Question<bigint> {
  return {
    method: 'GET',
    path: `/v1/tags/${encodeURIComponent(tag)}`,
    read: ({ counter }: { counter: string }) => readId(counter),
  };
}

/** Asked for the sake of its Segmint-Store header. */
export const healthQuestion: Question<void> = { method: 'GET', path: '/healthz', read: () => {} };

function listQuestion(route: string, count: number): Question<Range[]> {
  return {
    method: 'POST',
    path: `${route}?count=${count}`,
    read({ ids }: { ids: string[] }) {
      expect(ids.length === count);
      return toRanges(ids.map(readId));
    },
  };
}

/** An ID sent as a number may have been rounded on the way. */
function readId(text: string): bigint {
  expect(typeof text === 'string' && /^\d+$/.test(text));
  return BigInt(text);
}

function expect(holds: boolean): void {
  if (!holds) throw new Error('its answer is malformed');
}

function toRanges(ids: bigint[]): Range[] {
  const ranges: { first: bigint; count: number; increment: number }[] = [];
  for (const [index, id] of ids.entries()) {
    if (ids[index - 1] === id - 1n) ranges.at(-1)!.count++;
    else ranges.push({ first: id, count: 1, increment: 1 });
  }
  return ranges;
}
