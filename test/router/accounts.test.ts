import t from 'tap';
import { createRouter } from '../../src/router/index.ts';
import { isMariaDb } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { openRouter, startServers } from '../support/router.ts';

const [server] = await startServers(t, 1);
const RIGHTS = ['SELECT', 'INSERT', 'UPDATE', 'DELETE', 'CREATE', 'DROP', 'CREATE TEMPORARY TABLES'];
const { db: admin, config } = await openRouter(t, [server, server], { t: { shardKey: 'k', shards: 4 } });
await admin.query('CREATE TABLE t (k INT PRIMARY KEY, n INT)');
await admin.query('INSERT INTO t VALUES (0, 0), (1, 0), (2, 0), (3, 0)');
await admin.end();

let accounts = 0;
/** An account whose rights come through a role and a wildcard. */
async function account(rights, { recovers = true, limits = '' } = {}) {
  const name = `app${++accounts}`;
  const user = `${name}@'127.0.0.1'`;
  await server.query(`CREATE ROLE ${name}_role; CREATE USER ${user} ${limits}; GRANT ${name}_role TO ${user};
    GRANT ${rights} ON \`db%\`.* TO ${name}_role; SET DEFAULT ROLE ${name}_role ${isMariaDb ? 'FOR' : 'TO'} ${user}`);
  if (recovers && !isMariaDb) await server.query(`GRANT XA_RECOVER_ADMIN ON *.* TO ${name}_role`);
  const [a, b] = Object.values(config.sources).map((url) => url.replace('root', name));
  const warnings = [];
  return {
    name,
    warnings,
    async open(t, options = {}, settings = { ...config, sources: { a, b } }) {
      const db = await createRouter({ config: settings, onWarning: (text) => warnings.push(text), ...options });
      t.teardown(() => db.end());
      return db;
    },
    alone: { sources: { a }, tables: {} },
    connections: async () =>
      (await server.query('SELECT id FROM information_schema.processlist WHERE user = ?', [name])).length,
  };
}
const many = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

await t.test('the documented rights are enough, and each that is missing is named at the start', async (t) => {
  const full = await account(RIGHTS);
  const db = await full.open(t);
  await db.query('UPDATE t SET n = 1');
  t.same((await db.query('SELECT SUM(n) AS n FROM t'))[0], [{ n: '4' }]);
  t.same(full.warnings, []);
  t.equal(db.runtime.recovery.oldestPreparedMs, 0);
  for (const right of RIGHTS.slice(1)) {
    const narrow = await account(RIGHTS.filter((other) => other !== right));
    await (await narrow.open(t)).end();
    t.match(narrow.warnings, [`source a lacks ${right} on database db1`, `source b lacks ${right} on database db2`]);
  }
  t.same(await server.query("SELECT 1 FROM information_schema.tables WHERE table_name = 'segmint_absent'"), []);
});

if (!isMariaDb) {
  await t.test('only a router that could commit across sources needs XA_RECOVER_ADMIN', async (t) => {
    const writer = await account(RIGHTS, { recovers: false });
    await t.rejects(writer.open(t), { code: 'SEGMINT_BAD_CONFIG', message: /source a lacks XA_RECOVER_ADMIN/ });
    await writer.open(t, {}, writer.alone);
    await writer.open(t, { reshardOnly: true });
    const reader = await (await account(['SELECT', 'CREATE TEMPORARY TABLES'], { recovers: false })).open(t);
    t.same((await reader.query('SELECT COUNT(*) + 0e0 AS n FROM t'))[0], [{ n: 4 }]);
    t.ok(Number.isNaN(reader.runtime.recovery.oldestPreparedMs), 'what is in doubt is unknown');
  });
}

await t.test('idle connections are closed', async (t) => {
  const app = await account(RIGHTS);
  const db = await app.open(t, { driver: { idleTimeout: 500 } });
  await many(20, (k) => db.query('SELECT SLEEP(0.1) FROM t WHERE k = ?', [k % 4]));
  t.ok((await app.connections()) > 20);
  await eventually(async () => (await app.connections()) <= 4);
  t.equal((await db.query('SELECT k FROM t')).length, 2);
});

async function mixedLoad(db, index) {
  if (index % 4 === 0) return db.query('SELECT n, COUNT(*) FROM t GROUP BY n');
  if (index % 4 > 1) return db.query('SELECT SLEEP(0.005) FROM t WHERE k = ?', [index % 4]);
  const connection = await db.getConnection();
  await connection.beginTransaction();
  await connection.query('UPDATE t SET n = n + 1 WHERE k = 1');
  await connection.commit();
  connection.release();
}

await t.test('at the limit of an account or of the server, callers wait their turn', async (t) => {
  await server.query('UPDATE db2.t_1 SET n = 0');
  const limited = await (await account(RIGHTS, { limits: 'WITH MAX_USER_CONNECTIONS 3' })).open(t);
  await many(100, (index) => mixedLoad(limited, index));
  await limited.end();

  const app = await account(RIGHTS);
  const routers = await many(3, () => app.open(t, { driver: { idleTimeout: 500 } }));
  await server.query('SET GLOBAL max_connections = 20');
  await many(300, (index) => mixedLoad(routers[index % 3], index));
  t.same((await routers[0].query('SELECT n FROM t WHERE k = 1'))[0], [{ n: 100 }]);
  await Promise.all(routers.map((db) => db.end()));
  await eventually(() => server.query('SET GLOBAL max_connections = 1000'));
});

await t.test(
  "transactions across sources that hold a full server's connections are freed, and the rest take turns",
  async (t) => {
    const db = await (await account(RIGHTS, { limits: 'WITH MAX_USER_CONNECTIONS 4' })).open(t);
    const outcomes = await many(30, async (index) => {
      const connection = await db.getConnection();
      try {
        await connection.beginTransaction();
        for (const k of [index % 2, 1 - (index % 2)]) await connection.query('SELECT n FROM t WHERE k = ?', [k]);
        await connection.commit();
        return 'committed';
      } catch (error) {
        return error.message;
      } finally {
        connection.release();
      }
    });
    t.same(outcomes.slice(10), Array(20).fill('committed'));
    for (const outcome of outcomes.slice(0, 10)) t.match(outcome, /committed|max_user_connections/);
  },
);
