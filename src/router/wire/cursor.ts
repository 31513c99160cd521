import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, SegmintError } from '../../errors.js';
import type { SentColumn } from '../../mysql/protocol/column.js';
import { PacketReader } from '../../mysql/protocol/packet-reader.js';
import { PacketWriter } from '../../mysql/protocol/packet-writer.js';

const blockBytes = 2 ** 16;
/** For all of a process's cursors together. */
const maxFileBytes = 8 * 2 ** 30;

/**
 * The rows of a prepared statement that its client fetches bit by bit. They are put aside whole, as MySQL does, so that
 * a client that stops fetching holds nothing on a source. All but the last few go to a file that has no name.
 */
export class Cursor {
  static #allFileBytes = 0;
  /** Set if the statement gives rows. */
  columns: readonly SentColumn[] | undefined;
  readonly #writer = new PacketWriter();
  readonly #reader = new PacketReader(Infinity);
  #file: FileHandle | undefined;
  #writing: Promise<boolean> | undefined;
  #failure: Error | undefined;
  #fileBytes = 0;
  #readBytes = 0;

  /** The memory that it holds. An open file counts too, so that there can't be too many. */
  get bytes(): number {
    return 2 * this.#writer.length + this.#reader.heldBytes + (this.#file ? 4 * blockBytes : 0);
  }

  /** If the promise gives false the rows can't be kept, and `filled` says why. */
  add(rows: readonly Buffer[]): Promise<boolean> | undefined {
    for (const row of rows) this.#writer.packet(row);
    if (this.#writer.length < blockBytes) return undefined;
    return (this.#writing = this.#append(this.#writer.take(), this.#writing));
  }

  /** Waits for what has been added. */
  async filled(): Promise<void> {
    await this.#writing;
    if (this.#failure) throw this.#failure;
  }

  /** Undefined after the last row. */
  async next(): Promise<Buffer | undefined> {
    let row;
    while (!(row = this.#reader.next()) && this.#file && this.#readBytes < this.#fileBytes) {
      const { buffer, bytesRead } = await this.#file.read(
        Buffer.allocUnsafe(blockBytes),
        0,
        blockBytes,
        this.#readBytes,
      );
      if (bytesRead === 0) throw new Error("A cursor's file has been cut short");
      this.#readBytes += bytesRead;
      this.#reader.push(buffer.subarray(0, bytesRead));
    }
    if (row) return row;
    this.#reader.push(this.#writer.take());
    return this.#reader.next();
  }

  /** Never fails. */
  async close(): Promise<void> {
    await this.#writing;
    Cursor.#allFileBytes -= this.#fileBytes;
    this.#fileBytes = 0;
    await this.#file?.close().catch(() => {});
  }

  async #append(block: Buffer, earlier: Promise<boolean> | undefined): Promise<boolean> {
    if ((await earlier) === false) return false;
    try {
      if (Cursor.#allFileBytes + block.length > maxFileBytes) throw new Error('open cursors hold 8 GiB');
      Cursor.#allFileBytes += block.length;
      this.#fileBytes += block.length;
      if (!this.#file) {
        const path = join(tmpdir(), `segmint-cursor-${randomUUID()}`);
        this.#file = await open(path, 'ax+', 0o600);
        await unlink(path);
      }
      await this.#file.appendFile(block);
      return true;
    } catch (cause) {
      this.#failure = new SegmintError('SEGMINT_TOO_LARGE', `A cursor's rows can't be kept: ${messageOf(cause)}`, {
        cause,
      });
      return false;
    }
  }
}
