// Runs each client's scenario on one plain database and on split tables. What it prints must be the same.
import { join } from 'node:path';
import t from 'tap';
import { WORDPRESS } from '../../scripts/unpack-wordpress.js';
import { launch, need, root, run, scratchFolder } from '../support/processes.ts';
import { dropEverything, startDatabases } from './databases.ts';
import { dumpAndLoad } from './dump/dump-and-load.ts';

const here = (path) => join(root, 'test/clients', path);
const nodeScript = (name) => [process.execPath, here(`node/${name}.js`)];

/** For each client: builds what it needs, and gives its commands. */
const SCENARIOS = {
  Knex: () => [nodeScript('knex')],
  TypeORM: () => [nodeScript('typeorm')],
  Sequelize: () => [nodeScript('sequelize')],
  MikroORM: () => [nodeScript('mikro-orm')],
  async Prisma() {
    // Generating needs no schema engine, and naming one keeps Prisma from downloading it.
    const env = {
      CHECKPOINT_DISABLE: '1',
      PRISMA_HIDE_UPDATE_MESSAGE: '1',
      PRISMA_SCHEMA_ENGINE_BINARY: need('false'),
    };
    const generate = [here('node_modules/prisma/build/index.js'), 'generate', '--schema', 'node/prisma/schema.prisma'];
    await run(process.execPath, generate, { env, cwd: here('.') });
    return [nodeScript('prisma/main')];
  },
  Django() {
    need('/usr/lib/python3/dist-packages/django');
    return ['1', '2'].map((release) => ['/usr/bin/python3', '-B', here('django/main.py'), release]);
  },
  async JDBC() {
    const classes = scratchFolder();
    await run('javac', ['-encoding', 'UTF-8', '-d', classes, here('Jdbc.java')]);
    return [
      [
        'java',
        '-XX:TieredStopAtLevel=1',
        '-cp',
        `${classes}:${need('/usr/share/java/mariadb-java-client.jar')}`,
        'Jdbc',
        here('schema.sql'),
      ],
    ];
  },
  async Go() {
    const program = join(scratchFolder(), 'scenario');
    const env = { GO111MODULE: 'off', GOPATH: need('/usr/share/gocode'), GOPROXY: 'off', CGO_ENABLED: '0' };
    await run('go', ['build', '-o', program, here('main.go')], { env });
    return [[program, here('schema.sql')]];
  },
  PDO: () => [['php', here('pdo.php'), here('schema.sql')]],
  WordPress: () =>
    ['install', 'publish', 'visit'].map((name) => ['php', here(`wordpress/${name}.php`), need(WORDPRESS)]),
};
const TAKE_THE_LIBRARY = ['Knex', 'TypeORM', 'Sequelize', 'MikroORM'];

/** The lines that the commands print, followed by the complaint of one that fails. */
async function transcript(commands, env) {
  const cwd = scratchFolder();
  let printed = '';
  for (const [program, ...args] of commands) {
    const { code, stdout, stderr } = await launch(program, args, { env, cwd, timeout: 120_000 }).exited;
    printed += stdout;
    if (code !== 0) return `${printed}exit ${code}\n${stderr}`.trim().split('\n');
  }
  return printed.trim().split('\n');
}

const databases = await startDatabases(t);
const { plain, port, library } = databases;
t.afterEach(() => Promise.all([plain, port].map(dropEverything)));

for (const [name, prepare] of Object.entries(SCENARIOS)) {
  await t.test(name, async (t) => {
    const commands = await prepare();
    const ways = [plain, port, ...(TAKE_THE_LIBRARY.includes(name) ? [await library()] : [])];
    const [wanted, throughPort, overLibrary] = await Promise.all(ways.map((way) => transcript(commands, way)));
    if (wanted.at(-1) !== 'done') return t.fail('runs on one database', { wanted });
    t.strictSame(throughPort, wanted, `prints the same ${wanted.length} lines through the port`);
    if (overLibrary) t.strictSame(overLibrary, wanted, 'and over the library');
  });
}

await t.test('mysqldump', (t) => dumpAndLoad(t, databases));
