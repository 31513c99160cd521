// By default one command is killed in each stage. SEGMINT_CHAOS_ROUNDS=n makes the round trip n times, and kills every
// command twice. SEGMINT_CHAOS_SEED picks the writes, the kills and the second layout.
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import t from 'tap';
import { sleep } from '../../src/waiting.ts';
import { seeded } from '../conformance/random.ts';
import { ADMIN_TOKEN, startNode } from '../support/node.ts';
import { launchScript, scratchFolder } from '../support/processes.ts';
import { startServers } from '../support/router.ts';
import { shopSchema, shopTables, Writer } from './shop.ts';

const rounds = Number(process.env.SEGMINT_CHAOS_ROUNDS ?? 1);
const isThorough = process.env.SEGMINT_CHAOS_ROUNDS !== undefined;
const seed = Number(process.env.SEGMINT_CHAOS_SEED ?? 1);
const random = seeded(seed);
t.setTimeout(rounds * 400_000);

const servers = await startServers(t, 4);
const urls = {};
for (const [at, name] of [...'abcd'].entries()) urls[name] = await servers[at].createDatabase('shop');
const direct = (name, sql) => servers['abcd'.indexOf(name)].query(sql, [], 'shop');
const sourcesOf = (names) => Object.fromEntries([...names].map((name) => [name, urls[name]]));

const underOrders = { order_lines: { parent: 'orders' }, payments: { parent: 'orders' } };
const stages = [
  {
    name: '8 shards on two servers',
    sources: 'ab',
    shards: 8,
    tables: {
      country: { broadcast: true },
      customers: { shardKey: 'id', shards: 8 },
      orders: { shardKey: 'customer_id', shards: 8 },
      ...underOrders,
    },
  },
  {
    name: '3 shards on other servers, by another key',
    sources: 'cd',
    shards: 3,
    tables: {
      country: { broadcast: true },
      ...(seed % 2 === 1
        ? { customers: { shardKey: 'region', shards: 3 }, orders: { parent: 'customers' }, ...underOrders }
        : {
            customers: { broadcast: true },
            orders: { shardKey: 'id', shards: 3, algorithm: 'jump' },
            order_lines: { shardKey: 'order_id', shards: 3, algorithm: 'jump' },
            payments: { parent: 'orders' },
          }),
    },
  },
  { name: 'one database', sources: 'a', shards: 1, tables: {} },
];

const folder = scratchFolder();
const [nodesFile, targetFile] = [join(folder, 'shards.yaml'), join(folder, 'target.yaml')];
function save(path, sources, tables) {
  writeFileSync(`${path}.new`, JSON.stringify({ database: 'shop', sources: sourcesOf(sources), tables }));
  renameSync(`${path}.new`, path);
}

const driver = { supportBigNumbers: true, bigNumberStrings: true, dateStrings: true, jsonStrings: true };
const [copyUrl, storeUrl] = [await servers[1].createDatabase('copy'), await servers[1].createDatabase('store')];
await Promise.all([direct('a', shopSchema), servers[1].query(shopSchema, [], 'copy')]);
async function open(options) {
  const connection = await mysql.createConnection({ ...driver, ...options });
  return connection.on('error', () => {});
}
async function openCopy() {
  const connection = await open({ uri: copyUrl });
  t.teardown(() => connection.destroy());
  // Gap locks would let the writers deadlock over rows that they don't share.
  await connection.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
  return connection;
}

save(nodesFile, 'a', {});
const env = { SEGMINT_DATABASE_URL: storeUrl, SEGMINT_SHARD_FILE: nodesFile };
const newNode = () => startNode(storeUrl, { ...env, SEGMINT_MYSQL_PORT: '0' });
const nodes = await Promise.all([newNode(), newNode()]);
async function restart(at) {
  await nodes[at].kill();
  nodes[at] = await newNode();
}
let connections = 0;
function connect() {
  const { mysqlPort: port } = nodes[connections++ % nodes.length].listening;
  return open({ host: '127.0.0.1', port, user: 'app', password: ADMIN_TOKEN, database: 'shop' });
}

const copy = await openCopy();
const writers = await Promise.all([1, 2].map(async (number) => new Writer(number, seed, connect, await openCopy())));
t.teardown(() => Promise.all([...writers.map((writer) => writer.close()), ...nodes.map((node) => node.kill())]));

/** Runs `work` while the writers write and nodes are killed, one at a time. */
async function underChaos(work) {
  let isOn = true;
  const pauses = seeded(random.below(1e9));
  const repeat = async (step) => {
    while (isOn) await step();
  };
  const kill = async () => {
    for (let ticks = 20 + pauses.below(40); isOn && ticks > 0; ticks--) await sleep(100);
    if (isOn) await restart(pauses.below(nodes.length));
  };
  const others = Promise.all([
    repeat(kill),
    ...writers.map((writer) => repeat(() => writer.step().then(() => sleep(15)))),
  ]);
  await Promise.all([work().finally(() => (isOn = false)), others]);
}

/** Runs a command until it ends by itself. Its first tries are killed, each at some time after the router has opened. */
async function reshard(words, kills = 0) {
  for (; ; kills--) {
    const command = launchScript('src/cli/main.ts', ['reshard', ...words.split(' ')], { env, cwd: folder });
    const killAfterMs = startUpMs * (1 + random.below(3)) + random.below(4000);
    const timer = kills > 0 && setTimeout(command.kill, killAfterMs);
    const { code, stdout, stderr } = await command.exited;
    clearTimeout(timer);
    if (code === 0) return stdout;
    if (code !== null) throw new Error(`segmint reshard ${words} failed:\n${stdout}${stderr}`);
  }
}

async function compare(t, when) {
  for (const writer of writers) t.same(writer.disagreements.splice(0), [], `the port answered as the copy did ${when}`);
  const port = await connect();
  for (const table of [...shopTables, 'order_totals']) {
    const [found, wanted] = await Promise.all(
      [port, copy].map(async (each) =>
        (await each.query(`SELECT * FROM ${table}`))[0].map((row) => JSON.stringify(row)),
      ),
    );
    const only = (rows, others) => rows.filter((row) => !others.includes(row));
    t.same(
      { rows: found.length, extra: only(found, wanted), missing: only(wanted, found) },
      { rows: wanted.length, extra: [], missing: [] },
      `${table} equals the copy ${when}: ${wanted.length} rows`,
    );
  }
  port.destroy();
}

/** Past the nodes: the orders are where the target says, and nothing of them is left elsewhere. */
async function checkPlaces(t, { sources, shards }) {
  const found = [];
  let rows = 0;
  for (const source of 'abcd') {
    const tables = await direct(source, "SHOW TABLES LIKE '%orders%'");
    for (const table of tables.map((row) => Object.values(row)[0])) {
      found.push(`${source}.${table}`);
      rows += Number((await direct(source, `SELECT COUNT(*) AS n FROM ${table}`))[0].n);
    }
  }
  const wanted = Array.from(
    { length: shards },
    (_, at) => `${sources[at % sources.length]}.orders${shards > 1 ? `_${at}` : ''}`,
  );
  t.same(found.sort(), wanted.sort());
  t.equal(rows, Number((await copy.query('SELECT COUNT(*) AS n FROM orders'))[0][0].n));
}

await Promise.all(
  writers.map(async (writer) => {
    for (let step = 0; step < 100; step++) await writer.step();
  }),
);

// On a busy machine, kills at fixed times would all come before a command has done anything.
const askedAtMs = Date.now();
let startUpMs = 0;
await reshard('status');
startUpMs = Date.now() - askedAtMs;

let present = stages.at(-1);
for (const [number, stage] of Array(rounds).fill(stages).flat().entries()) {
  const killsOf = (step) => (isThorough ? 2 : Number((number + seed) % 3 === step));
  await t.test(`to ${stage.name} (seed ${seed})`, { timeout: 380_000 }, async (t) => {
    const stepsBefore = writers.map(({ steps }) => steps);
    save(targetFile, stage.sources, stage.tables);
    await underChaos(async () => {
      // As the runbook says: the nodes get the new sources, and no restart.
      save(nodesFile, new Set(present.sources + stage.sources), present.tables);
      await reshard('start --to target.yaml', killsOf(0));
      await reshard('switch --reads 50');
      await reshard('finish --yes', killsOf(1));
      await reshard('cleanup --yes', killsOf(2));
    });
    t.ok(
      writers.every(({ steps }, at) => steps > stepsBefore[at] + 20),
      'the writers went on',
    );
    await compare(t, 'through the move');

    save(nodesFile, stage.sources, stage.tables);
    await Promise.all([restart(0), restart(1)]);
    await Promise.all(writers.map((writer) => writer.everyKind()));
    await compare(t, 'with the target as the shard file');
    await checkPlaces(t, stage);
    t.match(JSON.parse(await reshard('plan --to target.yaml --json')), {
      tables: { length: 0 },
      blockers: { length: 0 },
    });
    present = stage;
  });
  if (!t.passing()) break;
}
