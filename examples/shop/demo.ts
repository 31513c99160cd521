// `npm run demo` follows docs/tutorial.md, and leaves the result running. With --bare, it stops where the tutorial begins.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { findProgram } from '../../scripts/programs.js';
import { freePort } from '../../test/support/processes.ts';

// Exiting stops the servers, and removes their files.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.prependListener(signal, () => process.exit(0));
process.on('uncaughtException', (error) => {
  console.error(`The demo failed: ${error.message}`);
  process.exit(1);
});

async function isFree(port) {
  const server = createServer().listen(port, '127.0.0.1');
  return once(server, 'listening').then(
    () => new Promise((resolve) => server.close(() => resolve(true))),
    () => false,
  );
}

if (!findProgram('mysqld')) {
  if (!findProgram('mariadbd')) throw new Error('it needs mysqld or mariadbd on PATH');
  process.env.SEGMINT_TEST_SERVER = 'mariadb';
}
const { followTutorial, PORTS, startPlayground } = await import('./playground.ts');
const ports = {};
for (const [name, port] of Object.entries(PORTS)) {
  ports[name] = (await isFree(port)) ? port : await freePort();
  if (ports[name] !== port) console.log(`Port ${port} is in use. Take ${ports[name]} in its place.`);
}

console.log('Starting two database servers. The first has a shop, and the second is empty.');
const { folder } = await startPlayground(ports);
if (process.argv.includes('--bare')) {
  const http = ports.http === PORTS.http ? '' : ` SEGMINT_PORT=${ports.http}`;
  console.log(`\nRun this in each terminal of the tutorial:\n\n  cd ${folder} && export PATH=$PWD:$PATH${http}`);
} else {
  for await (const { command, printed, running } of followTutorial(folder, ports)) {
    console.log(`\n${command.replace(/^(?=[a-z])/gm, '$ ')}\n${running ? '' : printed}`.trimEnd());
    void running?.exited.then(({ stdout }) => Promise.reject(new Error(`${command}\n${stdout.slice(-1000)}`)));
  }
  console.log(`
The shop is now split over two servers, and still taking orders.

  Status page  http://localhost:${ports.http}
  SQL          ${folder}/mysql -h 127.0.0.1 -P ${ports.mysql} shop
  An ID        curl -X POST localhost:${ports.http}/v1/snowflakes`);
}
console.log('\nCtrl-C stops everything, and removes it.');
