const longBytes = 2 ** 23;
/** glibc maps a block this large by itself, and unmaps it when it is freed. It keeps a smaller one, which V8's heap can't use. */
const mappedBytes = 2 ** 25;

/** Like `Buffer.allocUnsafe`, but the memory of a long one goes back to the system. Room that is never written to takes none. */
export function allocate(bytes: number): Buffer {
  if (bytes < longBytes) return Buffer.allocUnsafe(bytes);
  return Buffer.allocUnsafeSlow(Math.max(bytes, mappedBytes)).subarray(0, bytes);
}
