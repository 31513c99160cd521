// Passes bytes between each client and a connection of its own, and looks at none of them. No router in Node can do less.
import { connect, createServer } from 'node:net';

const server = createServer({ noDelay: true }, (client) => {
  const source = connect({ host: '127.0.0.1', port: Number(process.argv[2]), noDelay: true });
  for (const [from, to] of [
    [client, source],
    [source, client],
  ]) {
    from.on('data', (chunk) => to.write(chunk));
    from.on('error', () => {}).on('close', () => to.destroy());
  }
});
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ event: 'listening', port: server.address().port })));
