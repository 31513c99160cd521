/** The IDs `first`, `first + increment`, and so on: `count` of them. */
export interface Range {
  readonly first: bigint;
  readonly count: number;
  readonly increment: number;
}

export interface LeaseSize {
  /** What callers are waiting for. Only a tag's end grants less. */
  readonly needed: number;
  /** The fewest that would do for any one caller; 0 if one takes whatever is left. */
  readonly least?: number;
  /** What would last ten minutes. A source may grant more or less. */
  readonly wanted: number;
}

export interface Lease {
  readonly ranges: readonly Range[];
  readonly ordered: boolean;
  /** A daily tag's date, as yyyymmdd, and how long after the lease was asked for its IDs may still be issued. */
  readonly day?: number | undefined;
  readonly expiresInMs?: number | undefined;
  readonly scrambled?: boolean | undefined;
}

export function skipIds({ first, count, increment }: Range, skipped: number): Range {
  return { first: first + BigInt(skipped * increment), count: count - skipped, increment };
}

/** Makes one range of those that continue each other. */
export function joinAdjacent(ranges: readonly Range[]): Range[] {
  const runs: Range[] = [];
  for (const range of ranges) {
    const last = runs.at(-1);
    const continues = last?.increment === range.increment && skipIds(last, last.count).first === range.first;
    if (continues) runs[runs.length - 1] = { ...last, count: last.count + range.count };
    else runs.push(range);
  }
  return runs;
}

export function countIds(ranges: readonly Range[]): number {
  return ranges.reduce((sum, range) => sum + range.count, 0);
}

export function listIds(ranges: readonly Range[]): bigint[] {
  const ids = new Array<bigint>(countIds(ranges));
  let index = 0;
  for (const { first, count, increment } of ranges) {
    for (let step = 0; step < count; step++) ids[index++] = first + BigInt(step * increment);
  }
  return ids;
}

/** Below this many, converting each ID is quicker than filling a buffer. */
const MIN_RUN = 16;
const ZERO = '0'.charCodeAt(0);
/** Reused, since buffers that wait to be collected add megabytes to a busy node. */
let scratch = Buffer.alloc(0);

/** The IDs in decimal, with an ASCII separator. */
export function joinIds(ranges: readonly Range[], separator: string): string {
  if (ranges.length === 1 && ranges[0]!.count === 1) return String(ranges[0]!.first);
  const runs: string[] = [];
  if (ranges.every(({ count }) => count === 1)) return ranges.map(({ first }) => first).join(separator);
  for (let range of ranges) {
    while (range.count > 0) {
      const { first, increment } = range;
      const count = Math.min(range.count, Math.ceil((1000 - Number(first % 1000n)) / increment));
      const run = { first, count, increment };
      runs.push(first < 1000n || count < MIN_RUN ? listIds([run]).join(separator) : joinRun(run, separator));
      range = skipIds(range, count);
    }
  }
  return runs.join(separator);
}

/** For IDs that differ only in their last three digits: repeats the first, then writes those over each copy. */
function joinRun({ first, count, increment }: Range, separator: string): string {
  const width = String(first).length + separator.length;
  const length = count * width - separator.length;
  if (scratch.length < length) scratch = Buffer.alloc(length);
  const text = scratch.subarray(0, length).fill(first + separator, 'latin1');
  let ending = Number(first % 1000n);
  for (let at = width - separator.length - 3; at < text.length; at += width, ending += increment) {
    text[at] = ZERO + Math.trunc(ending / 100);
    text[at + 1] = ZERO + (Math.trunc(ending / 10) % 10);
    text[at + 2] = ZERO + (ending % 10);
  }
  return text.toString('latin1');
}
