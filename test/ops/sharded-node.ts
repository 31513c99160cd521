import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { startMysql } from '../support/mysql.ts';
import { segmint, startNode } from '../support/node.ts';
import { scratchFolder } from '../support/processes.ts';

/** Two nodes on MySQL. The first hosts the router, with t_order resharded from 2 to 4 as far as "verified". */
export async function startShardedNodes(t, tables = {}) {
  const database = await startMysql();
  const [databaseUrl, a, b] = await Promise.all([1, 2, 3].map(() => database.createDatabase()));
  const shardFile = join(scratchFolder(), 'shards.yaml');
  writeFileSync(
    shardFile,
    stringify({ sources: { a, b }, tables: { t_order: { shardKey: 'user_id', shards: 2 }, ...tables } }),
  );
  const nodes = await Promise.all([
    startNode(databaseUrl, { SEGMINT_SHARD_FILE: shardFile, SEGMINT_MYSQL_PORT: '0', SEGMINT_REDIS_PORT: '0' }),
    startNode(databaseUrl),
  ]);
  t.teardown(() => Promise.all([...nodes.map((node) => node.kill()), database.stop()]));

  async function sql(text) {
    const { status, body } = await nodes[0].call('POST', '/v1/sql', { sql: text });
    if (status !== 200) throw new Error(body.detail);
  }
  await sql('CREATE TABLE t_order (user_id BIGINT PRIMARY KEY)');
  await sql(`INSERT INTO t_order (user_id) VALUES ${Array.from({ length: 300 }, (_, id) => `(${id})`)}`);
  const reshard = await segmint(['reshard', 'start', 't_order', '--shards', '4', '--shard-file', shardFile], {
    SEGMINT_DATABASE_URL: databaseUrl,
  });
  if (reshard.code !== 0) throw new Error(reshard.stderr);
  return { database, nodes, sql, databaseUrl, shardFile };
}
