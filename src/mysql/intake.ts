import { type OnReadOpts, Socket, type SocketConstructorOpts } from 'node:net';

/** Every socket reads into this, and what it read is copied out before the next read. */
const buffer = Buffer.allocUnsafeSlow(2 ** 16);

/** Takes a socket's bytes past its stream, which would allocate 64 KiB for each short message. */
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

  /** A server has no `onread` option. So the handle of a socket that it accepted, paused, moves to one that has. */
  takeOver(accepted: Socket): Socket {
    const owner = accepted as Socket & { _handle: unknown };
    const socket = new Socket({ handle: owner._handle, onread: this.onread } as SocketConstructorOpts);
    owner._handle = null;
    accepted.destroy();
    return socket;
  }
}
