/** Cuts a list into runs whose sizes add up to at most `maxSize`. A larger item is alone. */
export function bundles<Item>(items: Iterable<Item>, sizeOf: (item: Item) => number, maxSize: number): Item[][] {
  const all: Item[][] = [];
  let bundle: Item[] = [];
  let total = Infinity;
  for (const item of items) {
    const size = sizeOf(item);
    if ((total += size) > maxSize) {
      all.push((bundle = []));
      total = size;
    }
    bundle.push(item);
  }
  return all;
}
