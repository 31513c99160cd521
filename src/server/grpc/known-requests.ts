const SLOTS = 1024;
/** A usual tag and a count. */
const MAX_BYTES = 64;

/** Callers send the same few requests over and over, so each is decoded once. The result is shared: don't change it. */
export function rememberRequests<T>(decode: (bytes: Buffer) => T): (bytes: Buffer) => T {
  const slots = new Array<{ bytes: Uint8Array; request: T } | undefined>(SLOTS);
  return (bytes) => {
    if (bytes.length > MAX_BYTES) return decode(bytes);
    let slot = 0;
    for (let at = 0; at < bytes.length; at++) slot = (slot * 31 + bytes[at]!) % SLOTS;
    const known = slots[slot];
    if (known && areSame(known.bytes, bytes)) return known.request;
    const request = decode(bytes);
    slots[slot] = { bytes: new Uint8Array(bytes), request };
    return request;
  };
}

/** For so few bytes, `Buffer.equals` costs more to call than this does to run. */
function areSame(known: Uint8Array, bytes: Buffer): boolean {
  let at = 0;
  while (at < known.length && known[at] === bytes[at]) at++;
  return at === known.length && at === bytes.length;
}
