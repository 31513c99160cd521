import type { NonEmpty } from './group-by.js';

/** Cuts a list into runs whose sizes add up to at most `maxSize`. A larger item is alone. */
export function bundles<Item>(
  items: Iterable<Item>,
  sizeOf: (item: Item) => number,
  maxSize: number,
): NonEmpty<Item>[] {
  const all: NonEmpty<Item>[] = [];
  let bundle: NonEmpty<Item> | undefined;
  let total = 0;
  for (const item of items) {
    const size = sizeOf(item);
    if (bundle && (total += size) <= maxSize) bundle.push(item);
    else {
      all.push((bundle = [item]));
      total = size;
    }
  }
  return all;
}
