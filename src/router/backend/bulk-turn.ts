const waiting: (() => void)[] = [];

/**
 * Waits for the right to work on one more batch of a long result. Each turn of the event loop gives that to one caller
 * in the whole process, so short statements wait no longer beside many heavy ones than beside one.
 */
export function bulkTurn(): Promise<void> {
  return new Promise((resolve) => waiting.push(resolve) === 1 && setImmediate(letOneGo));
}

function letOneGo(): void {
  waiting.shift()?.();
  if (waiting.length > 0) setImmediate(letOneGo);
}
