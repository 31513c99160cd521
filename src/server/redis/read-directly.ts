import { Socket, type SocketConstructorOpts } from 'node:net';

/** Every connection reads into this, and has its bytes copied out before the next one does. */
const buffer = Buffer.allocUnsafe(2 ** 16);

/**
 * Remakes a socket that was accepted paused, so that it emits each read as `latin1` text in an event of that name.
 * A stream would allocate a buffer for each. Node takes `onread` only from those who construct the socket themselves.
 */
export function readDirectly(accepted: Socket & { _handle?: unknown }): Socket {
  const callback = (length: number): boolean => (socket.emit('latin1', buffer.toString('latin1', 0, length)), true);
  const options = { handle: accepted._handle, allowHalfOpen: true, onread: { buffer, callback } };
  const socket = new Socket(options as SocketConstructorOpts);
  accepted._handle = null;
  accepted.destroy();
  return socket;
}
