import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort } from './processes.ts';

/** One loopback address in front of a database, which a test can point elsewhere or make fail. */
export async function startProxy(targetPort) {
  const sockets = new Set();
  const proxy = {
    port: await freePort(),
    /** While true, nothing passes and nothing closes. */
    silent: false,
    /** Added to the way there. */
    delayMs: 0,
    /** Called with each chunk that a client sends, as text. If it returns true, the reply is lost. */
    dropReplyTo: () => false,
    /** The same URL, through the proxy. */
    url: (direct) => Object.assign(new URL(direct), { port: proxy.port }).href,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
    silenceOpenConnections() {
      for (const socket of sockets) socket.pause();
    },
    pointAt(port) {
      targetPort = port;
      proxy.cut();
    },
    close() {
      proxy.cut();
      server.close();
    },
  };
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const database = connect({ port: targetPort, host: '127.0.0.1', noDelay: true });
    let doomed = false;
    client.on('data', (chunk) => {
      if (proxy.silent) return;
      doomed ||= proxy.dropReplyTo(chunk.toString('latin1'));
      if (proxy.delayMs) setTimeout(() => database.write(chunk), proxy.delayMs);
      else database.write(chunk);
    });
    database.on('data', (chunk) => (doomed ? client.destroy() : proxy.silent || client.write(chunk)));
    client.on('end', () => proxy.silent || client.destroy());
    for (const [socket, other] of [
      [client, database],
      [database, client],
    ]) {
      sockets.add(socket);
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        if (!proxy.silent) other.destroy();
      });
    }
  });
  await once(server.listen(proxy.port, '127.0.0.1'), 'listening');
  return proxy;
}
