/**
 * Turns work that hands its items to a callback into a generator. The callback's promise waits until the item has been
 * used, and gives false once the reader has left. The work begins with the first `next`.
 */
export async function* pulled<Item, Result>(
  work: (give: (item: Item) => Promise<boolean>) => Promise<Result>,
): AsyncGenerator<Item, Result> {
  const ready: { item: Item; resume: (wanted: boolean) => void }[] = [];
  let state = 'running' as 'running' | 'ended' | 'left';
  let wake = (): void => {};
  const running = work(
    (item) => new Promise((resume) => (state === 'left' ? resume(false) : (ready.push({ item, resume }), wake()))),
  );
  const end = (): void => ((state = 'ended'), wake());
  running.then(end, end);
  try {
    while (ready[0] || state === 'running') {
      if (ready[0]) {
        yield ready[0].item;
        ready.shift()?.resume(true);
      } else await new Promise<void>((resolve) => (wake = resolve));
    }
    return await running;
  } finally {
    state = 'left';
    for (const { resume } of ready) resume(false);
  }
}
