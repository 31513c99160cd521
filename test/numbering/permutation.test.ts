import { FF1 } from '@noble/ciphers/ff1.js';
import fc from 'fast-check';
import t from 'tap';
import { Ff1 } from '../../src/numbering/ff1.ts';
import { Permutation } from '../../src/numbering/permutation.ts';

const NIST_KEY = Buffer.from('2B7E151628AED2A6ABF7158809CF4F3CEF4359D8D580AA4F7F036D6F04FC6A94', 'hex');
const keys = fc.uint8Array({ minLength: 32, maxLength: 32 }).map((bytes) => Buffer.from(bytes));
const holds = (t, numRuns, ...property) =>
  t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 1, numRuns }));

function run(direction, key, radix, numerals, tweak) {
  const middle = Math.floor(numerals.length / 2);
  const [left, right] = [numerals.slice(0, middle), numerals.slice(middle)].map((half) =>
    Uint32Array.of(parseInt(half, radix)),
  );
  new Ff1(key, radix, numerals.length, tweak)[direction]({ left, right });
  return (
    left[0].toString(radix).padStart(middle, '0') + right[0].toString(radix).padStart(numerals.length - middle, '0')
  );
}

// NIST's other three samples have halves of 52 bits, which no ID needs.
t.test("FF1 gives NIST's decimal samples", async (t) => {
  for (const [keyBytes, tweak, expected] of [
    [16, '', '2433477484'],
    [16, '9876543210', '6124200773'],
    [24, '', '2830668132'],
    [24, '9876543210', '2496655549'],
    [32, '', '6657667009'],
    [32, '9876543210', '1001623463'],
  ]) {
    const key = NIST_KEY.subarray(0, keyBytes);
    t.equal(run('encrypt', key, 10, '0123456789', Buffer.from(tweak)), expected);
    t.equal(run('decrypt', key, 10, expected, Buffer.from(tweak)), '0123456789');
  }
});

t.test('FF1 agrees with another implementation, at every length and with any tweak', async (t) => {
  for (const [radix, minLength, maxLength] of [
    [2, 7, 64],
    [10, 2, 18],
    [36, 2, 12],
  ]) {
    const strings = fc.array(fc.nat(radix - 1), { minLength, maxLength, size: 'max' });
    const text = (numerals) => numerals.map((numeral) => numeral.toString(radix)).join('');
    holds(
      t,
      300,
      keys,
      strings,
      fc.uint8Array({ maxLength: 40, size: 'max' }),
      (key, numerals, tweak) =>
        run('encrypt', key, radix, text(numerals), Buffer.from(tweak)) ===
        text(FF1(radix, key, tweak).encrypt(numerals)),
    );
  }
});

t.test('a permutation is one to one on small ranges', async (t) => {
  const sizes = fc.oneof(fc.integer({ min: 1, max: 140 }), fc.integer({ min: 1, max: 5000 }));
  holds(t, 200, keys, fc.bigInt(0n, 2n ** 62n), sizes, (key, first, size) => {
    const ids = new Permutation(key, first, first + BigInt(size - 1)).scramble(first, size);
    return ids.sort().every((id, index) => id === first + BigInt(index));
  });
});

t.test('on any range, a batch gives what its numbers give alone, and each decodes', async (t) => {
  holds(t, 200, keys, fc.integer({ min: 4, max: 63 }), fc.bigInt(0n, 2n ** 63n), (key, bits, random) => {
    const last = 2n ** BigInt(bits) - 2n - (random % 2n ** BigInt(bits - 2));
    const permutation = new Permutation(key, 1n, last);
    // Across a carry from one half to the other.
    const from = 2n ** BigInt(bits - 1) - 2n;
    return permutation.scramble(from, 5).every((id, index) => {
      const counter = from + BigInt(index);
      return (
        id >= 1n && id <= last && permutation.scramble(counter, 1)[0] === id && permutation.unscramble(id) === counter
      );
    });
  });
});

t.test('the permutation is the documented one, which issued IDs depend on', async (t) => {
  for (const [first, last, bits] of [
    [1n, 2n ** 63n - 2n, 63],
    [20270103000001n, 20270103999999n, 20],
    [5n, 13n, 7],
  ]) {
    const tweak = Buffer.from([first, last].map((end) => end.toString(16).padStart(16, '0')).join(''), 'hex');
    const encrypt = (value) =>
      BigInt(
        `0b${FF1(2, NIST_KEY, tweak)
          .encrypt([...value.toString(2).padStart(bits, '0')].map(Number))
          .join('')}`,
      );
    const walk = (value) => (first + encrypt(value) <= last ? first + encrypt(value) : walk(encrypt(value)));
    t.strictSame([...new Permutation(NIST_KEY, first, last).scramble(first, 4)], [0n, 1n, 2n, 3n].map(walk));
  }
});
