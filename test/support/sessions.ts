import mysql from 'mysql2/promise';
import { openRouter, startServers } from './router.ts';

export const isMariadb = process.env.SEGMINT_TEST_SERVER === 'mariadb';

const definitions = [
  `CREATE TABLE orders (id INT NOT NULL, user_id INT NOT NULL, price DECIMAL(8, 2), note VARCHAR(10) COLLATE utf8mb4_bin,
    at TIMESTAMP NULL, PRIMARY KEY (user_id, id))`,
  'CREATE TABLE plain (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20))',
  `INSERT INTO orders VALUES ${Array.from({ length: 12 }, (_, at) => `(${at + 1}, ${at % 6}, ${at}.5, 'n${at}', FROM_UNIXTIME(${1e9 + at}))`)}`,
];

/** A router with a split table `orders` and an unsplit `plain`, and the same tables in one database. */
export async function openBoth(t, options = {}) {
  const [server] = await startServers(t, 1);
  const opened = await openRouter(t, [server, server], { orders: { shardKey: 'user_id', shards: 4 } }, options);
  const uri = await server.createDatabase();
  const connectUnsplit = async (more = {}) =>
    mysql.createConnection({ uri, supportBigNumbers: true, bigNumberStrings: true, ...more });
  const first = await connectUnsplit();
  for (const sql of definitions) await Promise.all([opened.db.query(sql), first.query(sql)]);
  await first.end();
  const databases = new RegExp(
    `\\b(${[uri, opened.config.sources.a].map((url) => new URL(url).pathname.slice(1)).join('|')})\\b`,
    'g',
  );

  /** Runs statements in turn on a new session of each, and asserts that every answer is the same. */
  const compare = async (t, statements, more = {}) => {
    const [ours, theirs] = [await opened.db.getConnection(), await connectUnsplit()];
    const outcome = (connection, statement) => {
      const [sql, values] = [statement].flat();
      const options = { sql, rowsAsArray: true, dateStrings: true, ...more };
      return (values === undefined ? connection.query(options) : connection.execute(options, [values])).then(
        ([rows, fields]) =>
          fields
            ? { rows: JSON.stringify(rows).replace(databases, 'db'), names: fields.map(({ name }) => name) }
            : { affected: rows.affectedRows, warnings: rows.warningStatus },
        (error) => (error.errno ? { errno: error.errno } : { message: error.message }),
      );
    };
    for (const statement of statements)
      t.strictSame(await outcome(ours, statement), await outcome(theirs, statement), String(statement));
    await Promise.all([ours.end(), theirs.end()]);
  };
  return { ...opened, server, compare };
}

export async function valueOf(connection, sql) {
  return (await connection.query({ sql, rowsAsArray: true }))[0][0]?.[0];
}
