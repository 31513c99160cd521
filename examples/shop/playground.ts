// What docs/tutorial.md starts from, and a way to follow it. All of it is removed when this process exits.
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { isMariaDb, programs, startMysql } from '../../test/support/mysql.ts';
import { eventually, launch, need, root, scratchFolder } from '../../test/support/processes.ts';

/** As the tutorial has them. */
export const PORTS = { a: 3310, b: 3311, mysql: 3307, http: 8080 };

/** Two servers, of which the first has the shop, and a folder that holds the tutorial's programs. */
export async function startPlayground(ports) {
  const [a, b] = await Promise.all([ports.a, ports.b].map((port) => startMysql({ port, stock: true })));
  await a.createDatabase('shop');
  await a.query(readFileSync(join(root, 'examples/shop/shop.sql'), 'utf8'), [], 'shop');
  const folder = scratchFolder();
  const commands = {
    segmint: [process.execPath, join(root, 'dist/cli/main.js')],
    'shop-app': [process.execPath, join(root, 'examples/shop/app.js')],
    mysql: [need(programs.client), '--no-defaults'],
  };
  for (const [name, words] of Object.entries(commands)) {
    const quoted = words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`);
    writeFileSync(join(folder, name), `#!/bin/sh\nexec ${quoted.join(' ')} "$@"\n`, { mode: 0o755 });
  }
  return { a, b, folder };
}

/** The tutorial's files and commands, each command with the output that it shows. */
function readSteps(ports) {
  let text = readFileSync(join(root, 'docs/tutorial.md'), 'utf8');
  text = text.slice(text.indexOf('\n## 1.'));
  const actual = new Map(Object.entries(PORTS).map(([name, port]) => [String(port), ports[name]]));
  text = text.replace(/\b\d{4}\b/g, (number) => actual.get(number) ?? number);
  if (isMariaDb) text = text.replace(/^.*-- not on MariaDB\n/gm, '');
  const blocks = text.matchAll(/```(sh|yaml)\n([^]*?)```(?:\n\n```text\n([^]*?)```)?/g);
  return [...blocks].map(([, kind, body, shown = '']) => ({ kind, body: body.trim(), shown }));
}

/** Yields each command once it has run. One for another terminal is yielded once it is at work, with its process. */
export async function* followTutorial(folder, ports) {
  const unset = Object.keys(process.env).filter((name) => name.startsWith('SEGMINT_'));
  const env = {
    ...Object.fromEntries(unset.map((name) => [name, undefined])),
    PATH: folder + delimiter + process.env.PATH,
    SEGMINT_PORT: String(ports.http),
  };
  for (const { kind, body, shown } of readSteps(ports)) {
    if (kind === 'yaml') {
      writeFileSync(join(folder, /^# (\S+)/.exec(body)[1]), body);
      continue;
    }
    for (const [, name, value] of body.matchAll(/^export (\w+)=(\S+)/gm)) env[name] = value;
    // With exec, ending the shell ends the command.
    const script = body.replace(/^(segmint|shop-app) .*$(?!\n)/m, 'exec $&');
    const running = launch('sh', ['-ec', `exec 2>&1\n${script}`], { cwd: folder, env });
    const staysOn = /^# In (another|a third) terminal/.test(body);
    const isAtWork = () => running.child.exitCode !== null || /Serving|placed/.test(running.output.stdout);
    await (staysOn ? eventually(isAtWork) : running.exited);
    const printed = running.output.stdout;
    if (running.child.exitCode !== (staysOn ? null : 0)) throw new Error(`${body}\n${printed}`);
    yield { command: body, shown, printed, running: staysOn ? running : undefined };
  }
}
