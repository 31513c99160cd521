import { createHash } from 'node:crypto';

export const algorithms = ['mod', 'jump', 'java-int', 'java-long', 'java-string'] as const;
export type Algorithm = (typeof algorithms)[number];

/** A shard key in the one form that all its spellings share. Integers are numbers where that is exact. */
export type Key = number | bigint | string | Buffer;

/** Stored rows depend on these functions, so their results may never change. */
export function place(algorithm: Algorithm, key: Key, shards: number): number {
  switch (algorithm) {
    case 'mod': {
      const remainder = typeof key === 'number' ? key % shards : Number((key as bigint) % BigInt(shards));
      return (remainder + shards) % shards;
    }
    case 'jump':
      return jump(typeof key === 'number' || typeof key === 'bigint' ? BigInt(key) : digest(key), shards);
    case 'java-int':
      return Math.abs(Number(BigInt.asIntN(32, BigInt(key as bigint)))) % shards;
    case 'java-long': {
      const bits = BigInt.asUintN(64, BigInt(key as bigint));
      return Math.abs(Number(BigInt.asIntN(32, bits ^ (bits >> 32n)))) % shards;
    }
    case 'java-string': {
      const text = String(key);
      let hash = 0;
      for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
      return Math.abs(hash) % shards;
    }
  }
}

function digest(key: string | Buffer): bigint {
  return createHash('sha256').update(key).digest().readBigUInt64BE();
}

/** Lamping and Veach's jump consistent hash. */
function jump(key: bigint, shards: number): number {
  let shard = 0;
  for (let next = 0; next < shards;) {
    shard = next;
    key = BigInt.asUintN(64, key * 2862933555777941757n + 1n);
    next = Math.floor((shard + 1) * (2 ** 31 / (Number(key >> 33n) + 1)));
  }
  return shard;
}
