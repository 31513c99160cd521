import t from 'tap';
import { startPort } from '../support/port.ts';
import { startServers } from '../support/router.ts';

const servers = await startServers(t);
const port = await startPort(t, servers, { orders: { shardKey: 'user_id', shards: 4 } });

await t.test('a token is the password', async (t) => {
  const db = await port.connect();
  await db.query('CREATE TABLE orders (id BIGINT PRIMARY KEY AUTO_INCREMENT, user_id INT NOT NULL)');
  await db.query('INSERT INTO orders (user_id) VALUES (1), (2), (3)');
  const other = await port.connect({ password: await port.token('sql') });
  t.same((await other.execute('SELECT COUNT(*) AS n FROM orders WHERE user_id > ?', [1]))[0], [{ n: 2 }]);
  await t.rejects(port.connect({ password: 'wrong' }), { errno: 1045 });
});
