import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { ADMIN_TOKEN, segmint, startNode } from './node.ts';

/**
 * Starts a node with a MySQL port for the database `shop`, over a fresh database of each server, as sources a, b...
 * `login` has the host, port, user, password and database, and `url` the same. `connect(options)` gives a mysql2
 * connection, `token(role)` makes a token, and `direct.a(sql, params)` gives rows past the node.
 * Everything is closed when the test `t` ends.
 */
export async function startPort(t, servers, tables, { env = {}, database = 'shop', ...options } = {}) {
  const sources = {};
  const direct = {};
  for (const [index, server] of servers.entries()) {
    const name = String.fromCharCode(97 + index);
    sources[name] = await server.createDatabase();
    direct[name] = (sql, params) => server.query(sql, params, new URL(sources[name]).pathname.slice(1));
  }
  const folder = mkdtempSync(join(tmpdir(), 'segmint-port-'));
  const shardFile = join(folder, 'shards.yaml');
  writeFileSync(shardFile, JSON.stringify({ database, sources, tables }));
  const storeUrl = await servers[0].createDatabase();
  const node = await startNode(storeUrl, { SEGMINT_MYSQL_PORT: '0', SEGMINT_SHARD_FILE: shardFile, ...env }, options);
  const login = { host: '127.0.0.1', port: node.listening.mysqlPort, user: 'app', password: ADMIN_TOKEN, database };
  const opened = [];
  t.teardown(async () => {
    for (const connection of opened) connection.destroy();
    node.child.kill('SIGKILL');
    await node.exited;
    rmSync(folder, { recursive: true });
  });
  const command = (...args) => segmint(args, { SEGMINT_DATABASE_URL: storeUrl, SEGMINT_SHARD_FILE: shardFile });
  return {
    node,
    login,
    url: `mysql://app:${ADMIN_TOKEN}@127.0.0.1:${login.port}/${database}`,
    sources,
    direct,
    storeUrl,
    shardFile,
    command,
    token: async (role) => (await command('token', 'create', '--role', role)).stdout.trim(),
    async connect(more = {}) {
      const connection = await mysql.createConnection({ ...login, ...more });
      connection.on('error', () => {});
      opened.push(connection);
      return connection;
    },
  };
}
