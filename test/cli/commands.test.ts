import { existsSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { autoIncrementIn } from '../../src/mysql/auto-increment.ts';
import { readLegacy } from '../../src/store/legacy/legacy.ts';
import { startMysql } from '../support/mysql.ts';
import { segmint, startNode } from '../support/node.ts';
import { freePort, scratchFolder } from '../support/processes.ts';
import { sqliteUrl } from '../support/stores.ts';

function commandsOn(url) {
  const run = (line) => segmint(line.split(' '), { SEGMINT_DATABASE_URL: url });
  return { run, json: async (line) => JSON.parse((await run(`${line} --json`)).stdout) };
}

await t.test('tags are managed and drawn from', async (t) => {
  const url = sqliteUrl();
  const { run, json } = commandsOn(url);
  t.match(await json('migrate'), { applied: [1, 2, 3, 4] });
  t.has(await json('tag create Order --start 9007199254740993 --step 200'), { tag: 'order', step: 200 });
  t.same(await run('next order --count 2'), {
    code: 0,
    stdout: '9007199254740993\n9007199254740994\n',
    stderr: `Store: ${url}\n`,
  });
  t.has(await json('tag advance order 9007199254750000'), { counter: '9007199254750000' });
  t.match((await run('tag list')).stdout, /^order +9007199254740993 +200 /m);
  t.same(await json('decode 4194324497'), { time: '2010-11-04T01:42:55.657Z', worker: 5, sequence: 17 });
  t.match(await json('doctor'), { ok: true });
  t.match(await run('tag show nobody'), { code: 1, stderr: /no tag "nobody"/ });
});

await t.test('a bad setting gives one line that names the cause, and starts no store', async (t) => {
  const cwd = scratchFolder();
  const cases = [
    ['tag create order', {}, /no store at .*segmint\.db/],
    ['serve --host 0.0.0.0', { SEGMINT_ADMIN_TOKEN: 'secret' }, /set SEGMINT_DATABASE_URL/],
    ['serve --host 0.0.0.0 --database-url sqlite:a.db', {}, /set SEGMINT_ADMIN_TOKEN/],
    ['serve', { SEGMINT_PORT: 'http' }, /SEGMINT_PORT.*whole number/],
    ['serve', { SEGMINT_DATABASE_URL: '' }, /must start with mysql:\/\//],
    [
      'serve',
      { SEGMINT_DATABASE_URL: `mysql://u:secret@127.0.0.1:${await freePort()}/ids` },
      /127\.0\.0\.1.*ECONNREFUSED/,
    ],
    ['serve --tokn=secret', {}, /unknown option '--tokn'/],
    ['serve --admin-token\tsecret', {}, /unknown option '--admin-token'/],
    ['serve --port --admin-token=secret', {}, /argument '--admin-token' is invalid/],
    ['mysql://u:secret@db/ids', {}, /unknown command 'mysql'/],
    ['serve --workers 0-1024', { SEGMINT_DATABASE_URL: sqliteUrl() }, /within 0-1023/],
    ['next order --count 1.5', {}, /count must be/],
  ];
  for (const [line, env, cause] of cases) {
    const { code, stdout, stderr } = await segmint(line.split(' '), env, { cwd });
    t.match(
      { code, lines: `${stdout}${stderr}`.trim().split('\n').length, stderr },
      { code: 1, lines: 1, stderr: cause },
    );
    t.notMatch(stderr, /secret/);
  }
  t.notOk(existsSync(join(cwd, 'data')));
});

await t.test('advance names a node that does not confirm, and --forget dismisses it', async (t) => {
  const url = sqliteUrl();
  const { run } = commandsOn(url);
  const [live, dead] = await Promise.all([startNode(url), startNode(url)]);
  t.teardown(() => live.kill());
  await live.ids('default');
  await dead.kill();
  const failed = await run('tag advance default 500');
  t.match(failed, { code: 1, stderr: `--forget ${dead.nodeId}` });
  t.notMatch(failed.stderr, live.nodeId);
  t.match(await run(`tag advance default 700 --forget ${dead.nodeId}`), { code: 0 });
  t.same(await live.ids('default'), [700n]);
});

await t.test('adopt starts above the rows and AUTO_INCREMENT, and ends where the column does', async (t) => {
  const server = await startMysql();
  t.teardown(() => server.stop());
  const from = await server.createDatabase('shop');
  await server.query(
    `CREATE TABLE orders (order_id INT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 5000 COMMENT 'AUTO_INCREMENT=9';
     INSERT INTO orders VALUES (7);
     CREATE TABLE item_0 (id BIGINT UNSIGNED PRIMARY KEY, note TEXT); INSERT INTO item_0 (id) VALUES (12);
     CREATE TABLE item_1 LIKE item_0; INSERT INTO item_1 (id) VALUES (9007199254740993);
     CREATE TABLE items2 (id TINYINT AUTO_INCREMENT PRIMARY KEY); INSERT INTO items2 VALUES (127)`,
    [],
    'shop',
  );
  const { run, json } = commandsOn(sqliteUrl());
  const adopted = await run(`tag adopt order --from ${from} --table orders --json`);
  t.has(JSON.parse(adopted.stdout), { start: '5000', max: '2147483647' });
  t.match(adopted.stderr, /no longer insertion order/);
  t.has(await json(`tag adopt item --from ${from} --table item_* --ordered`), {
    start: '9007199254740994',
    max: '9223372036854775806',
    ordered: true,
  });

  await server.query('INSERT INTO shop.orders VALUES (80000)');
  t.has(await json(`tag adopt order --from ${from} --table orders`), { counter: '80001' }, 'again, it moves on');
  t.match(await run(`tag adopt x --from ${from} --table items2`), { code: 1, stderr: /ends at 127/ });
  t.match(await run(`tag adopt x --from ${from} --table item_0 --column note`), { code: 1, stderr: /not an integer/ });
  t.match(await run(`tag adopt x --from ${from} --table absent`), { code: 1, stderr: /no table like "absent"/ });

  await server.query('SET GLOBAL read_only = 1');
  await t.rejects(readLegacy(from, { table: 'orders' }), { message: /read-only and may lag/ });
  const mysql8 = 'CREATE TABLE `t` (\n  `id` int\n) /*!50100 TABLESPACE `shop` */ ENGINE=InnoDB AUTO_INCREMENT=70';
  t.equal(autoIncrementIn(mysql8), 70n);
});
