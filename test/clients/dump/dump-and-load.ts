import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { clientOptions } from '../../support/dump.ts';
import { isMariaDb, programs } from '../../support/mysql.ts';
import { need, run, scratchFolder } from '../../support/processes.ts';
import { connect } from '../databases.ts';

const login = (way) => [...clientOptions({ port: way.DB_PORT }), `--password=${way.DB_PASSWORD}`];
const load = (way, file) => run('sh', ['-c', '"$@" < "$0"', file, need(programs.client), ...login(way), 'shop']);

async function dump(way, ...options) {
  const file = join(scratchFolder(), 'dump.sql');
  const { stderr } = await run(programs.dump, [...login(way), `--result-file=${file}`, ...options, 'shop']);
  const complaints = stderr.split('\n').filter((line) => line && !/password/.test(line));
  return { file, complaints };
}

/** A dump's lines, with a row on each. A SELECT with no ORDER BY promises no order, so the rows are sorted. */
async function contents(way, ...options) {
  const { file, complaints } = await dump(way, '--skip-comments', '--skip-extended-insert', ...options);
  const lines = readFileSync(file, 'latin1').split('\n');
  const isRow = (line) => line.startsWith('INSERT INTO');
  return { complaints, definitions: lines.filter((line) => !isRow(line)), rows: lines.filter(isRow).sort() };
}

export async function dumpAndLoad(t, { servers, plain, port }) {
  // The port has no GTIDs to put in a dump.
  const original = (...options) => contents(plain, ...(isMariaDb ? [] : ['--set-gtid-purged=OFF']), ...options);
  await load(plain, fileURLToPath(new URL('shop.sql', import.meta.url)));
  await load(port, (await dump(plain)).file);
  const [{ orders }] = await servers[1].query('SELECT COUNT(*) AS orders FROM shop_b.orders_1');
  t.equal(Number(orders), 500, 'a shard on the second server has its quarter of the rows');
  for (const options of [[], ['--single-transaction', '--hex-blob', '--routines', '--events']]) {
    t.strictSame(await contents(port, ...options), await original(...options), `mysqldump ${options.join(' ')}`);
  }

  await load(port, (await dump(port, '--single-transaction')).file);
  t.strictSame(await contents(port), await original(), "the port's own dump loads over the tables that it came from");

  const afterwards = async (way) => {
    const connection = await connect(way);
    t.teardown(() => connection.end());
    const [{ insertId }] = await connection.query(
      "INSERT INTO orders (user_id, number, total) VALUES (9, 'next', 2000)",
    );
    const duplicate = await connection
      .query("INSERT INTO orders (user_id, number, total) VALUES (2, '1-1', 1)")
      .catch((error) => error.message);
    const [spenders] = await connection.query(
      'SELECT email, spent FROM big_spenders JOIN users USING (email) ORDER BY id LIMIT 3',
    );
    return { isNewId: insertId > 2000, duplicate, spenders };
  };
  t.strictSame(await afterwards(port), await afterwards(plain), 'IDs, keys, triggers and views work after the load');
}
