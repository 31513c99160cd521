const waiting: (() => void)[] = [];

const usualBytes = 2 ** 16;
/** A point read may have to wait for a batch, so for so many turns after one, batches are small. */
const small = { bytes: 2 ** 13, turns: 20 };
let smallTurnsLeft = 0;

/** How much of a long result to work on in one turn. Until its first batch has been given, a read can start again. */
export function batchBytes(isFirst = false): number {
  return smallTurnsLeft > 0 && !isFirst ? small.bytes : usualBytes;
}

export function notePointRead(): void {
  smallTurnsLeft = small.turns;
}

/**
 * Waits for the right to work on one more batch of a long result. Each turn of the event loop gives that to one caller
 * in the whole process, so short statements wait no longer beside many heavy ones than beside one.
 */
export function bulkTurn(): Promise<void> {
  return new Promise((resolve) => waiting.push(resolve) === 1 && setImmediate(letOneGo));
}

function letOneGo(): void {
  if (smallTurnsLeft > 0) smallTurnsLeft--;
  waiting.shift()?.();
  if (waiting.length > 0) setImmediate(letOneGo);
}
