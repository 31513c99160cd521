import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { call } from './support/node.ts';
import { eventually, launch, root, run, scratchFolder } from './support/processes.ts';

const QUIET = ['--prefer-offline', '--no-audit', '--no-fund', '--engine-strict'];

/** The working tree as a repository of its own, so that changes not yet committed are tested too. */
async function freshClone() {
  const cwd = scratchFolder();
  const { stdout } = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: root });
  const { stdout: deleted } = await run('git', ['ls-files', '-z', '--deleted'], { cwd: root });
  const files = stdout.split('\0').filter((file) => !deleted.split('\0').includes(file));
  for (const file of files) cpSync(join(root, file), join(cwd, file));
  await run(
    'sh',
    ['-c', 'git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test'],
    { cwd },
  );
  return cwd;
}

async function installInEmptyFolder(source) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  await run('npm', ['install', ...QUIET, source], { cwd });
  return cwd;
}

async function drawsFirstId(t, command, args, cwd) {
  const server = launch(command, args, { cwd, env: { SEGMINT_PORT: '0' } });
  const line = await eventually(
    () => server.child.exitCode !== null || /^.*"listening".*$/m.exec(server.output.stdout),
    240_000,
  );
  if (line === true) throw new Error(`${command} ended: ${server.output.stderr}`);
  const { url, store, pid } = JSON.parse(line[0]);
  t.teardown(() => process.kill(pid, 'SIGTERM') && server.exited);
  t.equal(store, `sqlite:${join(cwd, 'data/segmint.db')}`);
  t.same((await call(url, 'POST', '/v1/tags/default/ids', undefined, {})).body, { ids: ['1'] });
  t.match((await call(url, 'GET', '/manual/docs/tags.md')).body, '<h1', 'the docs came with it');
}

const clone = await freshClone();

await t.test('npm start works on a fresh clone', (t) => drawsFirstId(t, 'npm', ['start'], clone));

await t.test('installed from a git URL', async (t) => {
  await drawsFirstId(t, 'npx', ['--no', 'segmint', 'serve'], await installInEmptyFolder(`git+file://${clone}`));
});

await t.test('installed from npm pack', async (t) => {
  // `npm start` has built it.
  const { stdout } = await run('npm', ['pack', '--silent', '--ignore-scripts'], { cwd: clone });
  const cwd = await installInEmptyFolder(join(clone, stdout.trim()));
  await drawsFirstId(t, 'npx', ['--no', 'segmint', 'serve'], cwd);

  await run('npm', ['install', ...QUIET, '@types/node@20'], { cwd });
  cpSync(new URL('package-consumer.ts', import.meta.url), join(cwd, 'consumer.ts'));
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  await run(process.execPath, [tsc, '--strict', '--module', 'nodenext', '--target', 'es2022', 'consumer.ts'], { cwd });
  const { stdout: printed } = await run(process.execPath, ['consumer.js'], { cwd });
  t.equal(
    printed,
    '1\n2\nSEGMINT_UNKNOWN_TAG\nSEGMINT_BAD_CONFIG\n',
    'a strict TypeScript program uses each entry point',
  );
});

await t.test('the lock file names no registry', async (t) => {
  t.notMatch(readFileSync(join(root, 'package-lock.json'), 'utf8'), /"resolved"/);
});
