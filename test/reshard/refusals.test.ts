import t from 'tap';
import {
  cleanUpReshard,
  finishReshard,
  reshardStatuses,
  startReshard,
  switchReads,
  verifyReshard,
} from '../../src/reshard/index.ts';
import { isMariaDb } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { openRouter, startServers } from '../support/router.ts';
import { objectsOf, openOrders, quick, shardName } from './support.ts';

const [server] = await startServers(t, 1);
const servers = [server, server];
t.jobs = 8;

const plain = 'CREATE TABLE t (k INT PRIMARY KEY, n INT)';
const cases = [
  [/no primary key/, 'CREATE TABLE t (k INT NOT NULL UNIQUE)'],
  [
    /foreign key (up .*|from t to p), which could cross/,
    'CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE t (k INT PRIMARY KEY, CONSTRAINT up FOREIGN KEY (k) REFERENCES p (id))',
  ],
  [
    /foreign key down .* of c, which could cross/,
    `${plain}; CREATE TABLE c (k INT, CONSTRAINT down FOREIGN KEY (k) REFERENCES t (k))`,
  ],
  [/trigger audit on t/, `${plain}; CREATE TRIGGER audit BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 1`],
  ...(isMariaDb ? [[/system versioned/, `${plain} WITH SYSTEM VERSIONING`]] : []),
  [/MyISAM/, `${plain} ENGINE = MyISAM`],
  [/a.t_2 already holds rows/, `${plain}; CREATE TABLE t_2 LIKE t; INSERT INTO t_2 VALUES (2, 2)`],
  [/definition of a.t_2 differs/, `${plain}; CREATE TABLE t_2 (k INT PRIMARY KEY)`],
  [
    /AUTO_INCREMENT numbers it/,
    'CREATE TABLE t (k INT PRIMARY KEY AUTO_INCREMENT, n BIGINT)',
    {},
    { id: { column: 'n', tag: 'n' } },
  ],
  [
    /shard key k is NULL/,
    'CREATE TABLE t (n INT PRIMARY KEY, k INT); INSERT INTO t VALUES (1, NULL)',
    {},
    { acceptUnique: ['PRIMARY'] },
  ],
  [/only a prefix/, 'CREATE TABLE t (k INT, s TEXT, PRIMARY KEY (k, s(5)))'],
  [/no source z/, plain, { sources: ['z'] }],
  [/--algorithm must be/, plain, { algorithm: 'ring' }],
  [/not a column/, plain, { shardKey: 'nope' }],
  [/must be from 2/, plain, { shards: 1 }],
];

t.test('what could not be carried through is refused by name, before anything changes', async (t) => {
  for (const [message, sql, wish = {}, settings = {}] of cases) {
    const { db, direct } = await openRouter(
      t,
      servers,
      { t: { shards: 1, shardKey: 'k', ...settings } },
      { before: ({ a }) => a(sql) },
    );
    const state = async () => [await objectsOf(direct), await direct.a('SELECT * FROM segmint_layouts')];
    const before = await state();
    await t.rejects(startReshard(db, 't', { shards: 4, ...wish }), { message }, String(message));
    t.same(await state(), before);
    await db.end();
  }
});

t.test('a split table keeps its key, and its rows never move between existing tables', async (t) => {
  const { admin } = await openOrders(t, servers, { shards: 4 });
  await t.rejects(startReshard(admin, 't_order', { shards: 6 }), { message: /multiple of 4/ });
  await t.rejects(startReshard(admin, 't_order', { shards: 8, shardKey: 'id' }), { message: /changing the shard key/ });
  await t.rejects(startReshard(admin, 'nope', { shards: 8 }), { code: 'SEGMINT_NOT_FOUND' });
  await t.rejects(cleanUpReshard(admin, 't_order'), { message: /not being resharded/ });
});

t.test('a split table is refused if a moved row could hold a unique key unseen', async (t) => {
  const { db } = await openRouter(t, servers, { t: { shardKey: 'k', shards: 2, acceptUnique: ['s'] } });
  await db.query('CREATE TABLE t (k INT PRIMARY KEY, s TEXT, UNIQUE KEY s (s(5)))');
  await t.rejects(startReshard(db, 't', { shards: 4 }), { message: /unique key s holds a prefix/ });
});

t.test('a change made past the routers stops the finish, and a cleanup never cascades', async (t) => {
  const { admin, direct } = await openOrders(t, servers, { shards: 2 });
  await startReshard(admin, 't_order', { shards: 4, ...quick });
  await direct.a('ALTER TABLE t_order_0 ADD extra INT');
  await t.rejects(finishReshard(admin, 't_order', quick), { message: /definition of .* differs/ });
  await direct.a('ALTER TABLE t_order_0 DROP extra');
  const [{ Trigger: name }] = await direct.a('SHOW TRIGGERS');
  const [{ 'SQL Original Statement': create }] = await direct.a(`SHOW CREATE TRIGGER ${name}`);
  await direct.a(`DROP TRIGGER ${name}`);
  await t.rejects(verifyReshard(admin, 't_order', quick), { message: /is gone/ });
  await direct.a(create);
  await t.rejects(switchReads(admin, 't_order', 1), { message: /has not passed verification/ });
  const alterAll = (change) =>
    Promise.all([0, 1, 2, 3].map((shard) => direct['ab'[shard % 2]](`ALTER TABLE t_order_${shard} ${change}`)));
  await alterAll('MODIFY user_id BIGINT NOT NULL');
  await t.rejects(verifyReshard(admin, 't_order', quick), { message: /columns of a.t_order_0 have changed/ });
  await alterAll('MODIFY user_id INT NOT NULL');
  await verifyReshard(admin, 't_order', quick);
  await finishReshard(admin, 't_order', quick);
  await direct.a(
    `CREATE TABLE child (id BIGINT, CONSTRAINT late FOREIGN KEY (id) REFERENCES ${await shardName(direct, 't_order', 0)} (id) ON DELETE CASCADE); INSERT INTO child VALUES (2)`,
  );
  await t.rejects(cleanUpReshard(admin, 't_order', quick), { message: /foreign key late/ });
  t.same(await direct.a('SELECT id FROM child'), [{ id: '2' }]);
});

t.test('a second runner is refused while the first is alive', async (t) => {
  const { admin, db } = await openOrders(t, servers, { rows: 80 });
  const lines = [];
  const first = startReshard(admin, 't_order', { shards: 2, rate: 20, onProgress: (line) => lines.push(line) });
  await eventually(async () => (await reshardStatuses(admin)).length > 0);
  await t.rejects(startReshard(db, 't_order', { shards: 2 }), { message: /Another process is running/ });
  t.match(await first, { verified: true });
  t.match(lines.join('\n'), /Copied \d+ of 80 rows, \d+ rows\/s, \d+ s left/);
});
