import { type Cipher, createCipheriv } from 'node:crypto';
import { invariant } from '../errors.js';

const ROUNDS = 10;
const BLOCK_BYTES = 16;

/** Many strings of numerals, each as the values of its two halves. */
export interface Halves {
  readonly left: Uint32Array;
  readonly right: Uint32Array;
}

/**
 * The FF1 cipher of NIST SP 800-38G, for strings whose halves fit 32 bits. Each round is one call of AES for a whole
 * batch, since a call costs far more than a block.
 */
export class Ff1 {
  readonly leftSize: number;
  readonly rightSize: number;
  readonly #aes: Cipher;
  /** For each round, the last block of its CBC-MAC with the chain before it mixed in. Only a half is still to add. */
  readonly #lastBlocks: Buffer[];

  constructor(key: Buffer, radix: number, length: number, tweak: Buffer) {
    const leftLength = Math.floor(length / 2);
    this.leftSize = radix ** leftLength;
    this.rightSize = radix ** (length - leftLength);
    invariant(leftLength >= 1 && this.rightSize <= 2 ** 32, 'the halves of an FF1 string fit 32 bits');
    this.#aes = createCipheriv(`aes-${key.length * 8}-ecb`, key, null).setAutoPadding(false);

    const halfBytes = Math.ceil((this.rightSize - 1).toString(2).length / 8);
    const message = Buffer.alloc(BLOCK_BYTES * (1 + Math.ceil((tweak.length + 1 + halfBytes) / BLOCK_BYTES)));
    message.set([1, 2, 1, 0, 0, 0, ROUNDS, leftLength]);
    message.writeUIntBE(radix, 3, 3);
    message.writeUInt32BE(length, 8);
    message.writeUInt32BE(tweak.length, 12);
    message.set(tweak, BLOCK_BYTES);
    this.#lastBlocks = Array.from({ length: ROUNDS }, (_, round) => {
      message[message.length - halfBytes - 1] = round;
      return this.#chainToLastBlock(message);
    });
  }

  /** In place. */
  encrypt(halves: Halves): void {
    for (let round = 0; round < ROUNDS; round++) this.#runRound(halves, round, 1);
  }

  /** In place. */
  decrypt(halves: Halves): void {
    for (let round = ROUNDS - 1; round >= 0; round--) this.#runRound(halves, round, -1);
  }

  #chainToLastBlock(message: Buffer): Buffer {
    let block = Buffer.from(message.subarray(0, BLOCK_BYTES));
    for (let at = BLOCK_BYTES; at < message.length; at += BLOCK_BYTES) {
      block = Buffer.from(this.#aes.update(block).map((byte, index) => byte ^ message[at + index]!));
    }
    return block;
  }

  /** The standard swaps the halves after each round. Here they stay, and the rounds change them in turn. */
  #runRound({ left, right }: Halves, round: number, sign: 1 | -1): void {
    const [changed, other, size] = round % 2 === 0 ? [left, right, this.leftSize] : [right, left, this.rightSize];
    const lastBlock = this.#lastBlocks[round]!;
    const ending = lastBlock.readInt32BE(BLOCK_BYTES - 4);
    const blocks = Buffer.allocUnsafe(other.length * BLOCK_BYTES).fill(lastBlock);
    const input = viewOf(blocks);
    for (let index = 0; index < other.length; index++) {
      input.setInt32((index + 1) * BLOCK_BYTES - 4, ending ^ other[index]!);
    }
    const output = viewOf(this.#aes.update(blocks));
    for (let index = 0; index < other.length; index++) {
      const at = index * BLOCK_BYTES;
      // The block's first 64 bits are reduced in two steps, each of which is exact in a double.
      const high = modulo(output.getUint32(at) * 2 ** 16 + output.getUint16(at + 4), size);
      changed[index] = modulo(changed[index]! + sign * (high * 2 ** 16 + output.getUint16(at + 6)), size);
    }
  }
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Never negative, and several times quicker than `%` on doubles. */
function modulo(value: number, size: number): number {
  return value - Math.floor(value / size) * size;
}
