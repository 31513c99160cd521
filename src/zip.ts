import { invariant } from './errors.js';

/** Pairs the items of two lists that have the same length. */
export function zip<A, B>(first: readonly A[], second: readonly B[]): [A, B][] {
  invariant(first.length === second.length, 'lists that are paired have the same length');
  return first.map((item, at) => [item, second[at] as B]);
}
