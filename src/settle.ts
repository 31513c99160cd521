/** Like `Promise.all`, but waits for every promise, so that nothing is still running when the failure is handled. */
export async function settle<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
