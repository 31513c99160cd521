import type { OnReadOpts } from 'node:net';

/** Every socket reads into this, and what it read is copied out before the next read. */
const buffer = Buffer.allocUnsafeSlow(2 ** 16);

/** Takes a socket's bytes past its stream, which would allocate 64 KiB for each short answer. */
export class Intake {
  onChunk: (chunk: Buffer) => void = () => {};

  /** The socket's option of this name. */
  readonly onread: OnReadOpts = {
    buffer,
    callback: (bytes) => {
      const chunk = Buffer.allocUnsafe(bytes);
      buffer.copy(chunk, 0, 0, bytes);
      this.onChunk(chunk);
      return true;
    },
  };
}
