import t from 'tap';
import { followTutorial, PORTS, startPlayground } from '../examples/shop/playground.ts';
import { isMariaDb } from './support/mysql.ts';
import { eventually, freePort } from './support/processes.ts';

/** The figures that `segmint` prints depend on the traffic. `...` stands for lines that the tutorial leaves out. */
function linesOf(command, text) {
  const exact = command.includes('mysql ') ? text : text.replace(/[\d.,]*\d( (K|M)?i?B| seconds?)?/g, 'N');
  const lines = exact
    .replace(/'customers\.email'/, isMariaDb ? "'email'" : '$&')
    .split('\n')
    .map((line) => line.replace(/\s+/g, ' ').trim());
  return lines.filter((line) => line !== '' && line !== '...');
}

t.test('its commands print what it shows, and the shop loses no order', async (t) => {
  const ports = {};
  for (const name of Object.keys(PORTS)) ports[name] = await freePort();
  const { a, b, folder } = await startPlayground(ports);
  const staying = [];
  t.teardown(() => Promise.all([...staying.map((each) => each.kill()), a.stop(), b.stop()]));

  let commands = 0;
  for await (const { command, shown, printed, running } of followTutorial(folder, ports)) {
    const [wanted, found] = [linesOf(command, shown), linesOf(command, printed)];
    const isWhole = shown !== '' && !running && !isMariaDb && !/^\.\.\.$/m.test(shown);
    t.same(isWhole ? found : wanted.filter((line) => found.includes(line)), wanted, command.split('\n').at(-1), {
      printed,
    });
    if (running) staying.push(running);
    commands++;
  }
  t.ok(commands > 10);

  const [, app] = staying;
  const soFar = app.output.stdout;
  await eventually(() => app.output.stdout !== soFar);
  t.equal(app.child.exitCode, null, 'the application has met no error');
  const { stdout } = await app.kill();
  const placed = Number(/(\d+) orders placed\n$/.exec(stdout)[1]);
  let stored = 0;
  for (const server of [a, b]) {
    for (const table of (await server.query("SHOW TABLES FROM shop LIKE 'orders\\__'")).flatMap(Object.values))
      stored += Number((await server.query(`SELECT COUNT(*) AS n FROM shop.${table}`))[0].n);
  }
  t.ok(stored >= 2000 + placed && stored <= 2020 + placed, `${stored} orders are stored, of which it placed ${placed}`);
});
