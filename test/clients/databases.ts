import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { ADMIN_TOKEN, segmint, startNode } from '../support/node.ts';
import { freePort, root } from '../support/processes.ts';
import { startServers } from '../support/router.ts';

/**
 * Starts two servers and a node. Gives the ways to a database called `shop`, each as the environment of a scenario:
 * `plain` is one server's own, and `port` and `library` lead to tables that are split over both.
 */
export async function startDatabases(t) {
  const servers = await startServers(t);
  const [a, b] = servers;
  await a.createDatabase('shop');
  const sources = { SOURCE_A: await a.createDatabase('shop_a'), SOURCE_B: await b.createDatabase('shop_b') };
  const shardFile = join(root, 'test/clients/shards.yaml');
  const store = await b.createDatabase('store');
  const mysqlPort = String(await freePort());
  const node = await startNode(store, { ...sources, SEGMINT_SHARD_FILE: shardFile, SEGMINT_MYSQL_PORT: mysqlPort });
  t.teardown(() => node.kill());
  const created = await segmint(['token', 'create', '--role', 'sql'], { SEGMINT_DATABASE_URL: store });
  const port = { DB_PORT: mysqlPort, DB_PASSWORD: created.stdout.trim() };
  return {
    servers,
    plain: { DB_PORT: String(a.port), DB_PASSWORD: '' },
    port,
    /** Its sources are new databases, so that a scenario can use it and the port at once. */
    library: async () => ({
      SOURCE_A: await a.createDatabase(),
      SOURCE_B: await b.createDatabase(),
      SHARD_FILE: shardFile,
      IDS_URL: node.url,
      IDS_TOKEN: ADMIN_TOKEN,
    }),
  };
}

export async function connect({ DB_PORT, DB_PASSWORD }) {
  return mysql.createConnection({
    host: '127.0.0.1',
    port: +DB_PORT,
    user: 'root',
    password: DB_PASSWORD,
    database: 'shop',
  });
}

export async function dropEverything(way) {
  const connection = await connect(way);
  try {
    await connection.query('SET foreign_key_checks = 0');
    const [tables] = await connection.query({ sql: 'SHOW FULL TABLES', rowsAsArray: true });
    for (const [name, type] of tables) await connection.query(`DROP ${type === 'VIEW' ? 'VIEW' : 'TABLE'} ??`, [name]);
  } finally {
    await connection.end();
  }
}
