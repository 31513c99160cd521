import { executionAsyncResource } from 'node:async_hooks';
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { BudgetOptions } from './budget.js';

/** Below this, collections are left to V8. */
const CALM_BYTES = 96 * 2 ** 20;
const MAX_GARBAGE_BYTES = 32 * 2 ** 20;
const CHECK_EVERY_MS = 50;
/** How far a large heap may grow between V8's own collections. Parsing a long statement gives no turn for any other. */
const TIGHT_GROWTH_PERCENT = 15;
/** The same for a small heap. V8's own choice is anything from a tenth to 300%. */
const QUIET_GROWTH_PERCENT = 50;
/** With less, a long result or gRPC's calls would set off several full collections a second. Buffers count as growth. */
const BUSY_GROWTH_PERCENT = 300;
const FEW_BUFFER_BYTES = 8 * 2 ** 20;
/** A heap whose old part changes by this much in a second counts as busy for some seconds. */
const BUSY_CHANGE_BYTES = 4 * 2 ** 20;
const BUSY_SECONDS = 5;

/**
 * One of the objects that `process.nextTick` makes. If collections find none alive, V8 forgets their shape, and from
 * then on makes each five times slower. Streams make several for every message.
 */
const keptTicks: object[] = [];

function heldBytes({ used_heap_size, external_memory } = getHeapStatistics()): number {
  return used_heap_size + external_memory;
}

/** Gives a way to ask whether the old part of the heap has lately been filling fast. */
function watchOldSpace(): () => boolean {
  let [lastBytes, busySeconds] = [NaN, 0];
  setInterval(() => {
    const bytes = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'old_space')?.space_used_size ?? 0;
    busySeconds = Math.abs(bytes - lastBytes) > BUSY_CHANGE_BYTES ? BUSY_SECONDS : busySeconds - 1;
    lastBytes = bytes;
  }, 1000).unref();
  return () => busySeconds > 0;
}

/**
 * V8 lets garbage grow to several times what is in use, which would undo the budget. This collects it sooner, once the
 * process has grown. It changes the whole process, so only a node calls it. Returns what a budget calls.
 */
export function limitGarbage(): Required<Pick<BudgetOptions, 'onTurnover' | 'onLargeReturn' | 'collectGarbage'>> {
  setFlagsFromString('--expose-gc');
  // By the luck of its first collections, V8 may take a request's objects for long-lived, which costs gRPC a third of its rate.
  setFlagsFromString('--no-allocation-site-pretenuring');
  const collect = runInNewContext('gc') as () => void;
  process.nextTick(() => keptTicks.push(executionAsyncResource()));
  const isFillingFast = watchOldSpace();
  let leastBytes = 0;
  let growthPercent = 0;
  function setGrowth(percent: number): void {
    if (percent !== growthPercent) setFlagsFromString(`--heap-growing-percent=${percent}`);
    growthPercent = percent;
  }
  function check(): void {
    const heap = getHeapStatistics();
    const bytes = heldBytes(heap);
    leastBytes = Math.min(leastBytes, bytes);
    if (bytes >= CALM_BYTES) setGrowth(TIGHT_GROWTH_PERCENT);
    else
      setGrowth(
        heap.external_memory > FEW_BUFFER_BYTES || isFillingFast() ? BUSY_GROWTH_PERCENT : QUIET_GROWTH_PERCENT,
      );
    if (bytes >= CALM_BYTES && bytes >= leastBytes + MAX_GARBAGE_BYTES) collectGarbage();
  }
  function collectGarbage(): void {
    // The limit for V8's next collection is set by this one.
    setGrowth(TIGHT_GROWTH_PERCENT);
    // The last text that any pattern matched is kept, for `RegExp.input`, and it may be a long statement.
    /^/.test('');
    collect();
    leastBytes = heldBytes();
  }
  /** What the last collection found in use no longer is. The work lets go of it only after its claim. */
  function onLargeReturn(): void {
    setImmediate(() => (leastBytes = 0));
  }
  setInterval(check, CHECK_EVERY_MS).unref();
  return { onTurnover: check, onLargeReturn, collectGarbage };
}
