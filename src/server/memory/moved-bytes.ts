import type { Socket } from 'node:net';

/** What a socket has received and passed on to the kernel. Only its handle knows how far a long write has come. */
export function movedBytes(socket: Socket): number {
  const queued = (socket as { _handle?: { writeQueueSize?: number } })._handle?.writeQueueSize;
  return socket.bytesRead + socket.bytesWritten - (queued ?? socket.writableLength);
}
