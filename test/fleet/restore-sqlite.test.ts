import { chmodSync, copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Sqlite from 'libsql';
import t from 'tap';
import { segmint } from '../support/node.ts';
import { scratchFolder } from '../support/processes.ts';
import { sqliteUrl } from '../support/stores.ts';
import { restoreScenario } from './restore-scenario.ts';

const pathOf = (url) => url.slice('sqlite:'.length);

/** A test can't mount a snapshot. This gives the same result: an older database, which its witness file bears out. */
function snapshotVolume(file) {
  const copy = join(scratchFolder(), 'copy.db');
  copyFileSync(file, copy);
  return () => {
    copyFileSync(copy, file);
    const witness = `${statSync(`${file}-witness`, { bigint: true }).ctimeNs} ${readFileSync(`${file}-witness`, 'utf8')}`;
    const database = new Sqlite(file);
    database.prepare('UPDATE segmint_witness SET witness = ?').run([witness]);
    database.close();
  };
}

function emptyFolder(folder) {
  rmSync(folder, { recursive: true });
  mkdirSync(folder);
}

t.jobs = 3;
t.test('a snapshot of the volume', (t) => {
  const url = sqliteUrl();
  return restoreScenario(t, url, { backUp: () => snapshotVolume(pathOf(url)) });
});

t.test('a snapshot of the volume, in a new container', (t) => {
  const [url, temporary] = [sqliteUrl(), scratchFolder()];
  function backUp() {
    const restore = snapshotVolume(pathOf(url));
    return () => (restore(), emptyFolder(temporary));
  }
  // A node that is running would have noticed, so a start within moments of the last heartbeat counts for nothing.
  const meanwhile = () => new Promise((resolve) => setTimeout(resolve, 2500));
  return restoreScenario(t, url, { backUp, meanwhile, env: { TMPDIR: temporary } });
});

t.test('a file that is moved, or has its mode changed, costs what a restart does', async (t) => {
  const [url, elsewhere] = [sqliteUrl(), join(scratchFolder(), 'moved')];
  const command = (url, ...args) => segmint(args, { SEGMINT_DATABASE_URL: url });
  await command(url, 'tag', 'create', 'order');
  for (const file of [pathOf(url), `${pathOf(url)}-witness`]) chmodSync(file, 0o640);
  renameSync(dirname(pathOf(url)), elsewhere);
  const { stdout, stderr } = await command(`sqlite:${elsewhere}/segmint.db`, 'next', 'order');
  t.match(stderr, /was restarted, and no running node could vouch/);
  t.ok(Number(stdout) < 2 ** 31 / 256, stdout);
});
