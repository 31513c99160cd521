import type { Raise, TagState } from '../ids.js';
import type { Lease, Range } from '../range.js';
import type { Question } from './remote-node.js';

type Sent<T, Id extends keyof T> = Omit<T, Id> & Record<Id, string>;

/** With `needed`, a node grants a daily tag's numbers sparingly beyond that many. */
export function rangesQuestion(tag: string, count: number, needed?: number): Question<Lease> {
  return {
    method: 'POST',
    path: `/v1/tags/${tag}/ranges?count=${count}${needed === undefined ? '' : `&needed=${needed}`}`,
    read(body: Omit<Lease, 'ranges'> & { ranges: Sent<Range, 'first'>[] }) {
      const { ranges, ordered, day, expiresInMs } = body;
      const isPositive = (value: number): boolean => Number.isInteger(value) && value > 0;
      expect(ranges.length > 0 && typeof ordered === 'boolean');
      expect(ranges.every((range) => isPositive(range.count) && isPositive(range.increment)));
      expect(day === undefined || (isPositive(day) && Number.isInteger(expiresInMs)));
      // A daily tag is called ordered for the sake of callers who would keep its IDs past their expiry.
      const isOrdered = ordered && day === undefined;
      return { ...body, ranges: ranges.map((range) => ({ ...range, first: readId(range.first) })), ordered: isOrdered };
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

export function tagQuestion(tag: string): Question<TagState> {
  return {
    method: 'GET',
    path: `/v1/tags/${tag}`,
    read: (body: Sent<TagState, 'start' | 'max' | 'counter'>) => ({
      ...body,
      start: readId(body.start),
      max: readId(body.max),
      counter: readId(body.counter),
    }),
  };
}

export function raiseQuestion(tag: string, raise: Raise): Question<TagState> {
  const query = Object.entries(raise).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  return { ...tagQuestion(tag), method: 'POST', path: `/v1/tags/${encodeURIComponent(tag)}/raise?${query.join('&')}` };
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
