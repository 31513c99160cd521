import { cleanUpReshard, finishReshard, startReshard } from '../../src/reshard/index.ts';
import { openRouter } from '../support/router.ts';

export const quick = { rate: 0, patienceMs: 30_000 };

export const ordersDefinition = `CREATE TABLE t_order (
  id BIGINT PRIMARY KEY, user_id INT NOT NULL, amount INT NOT NULL DEFAULT 0, note VARCHAR(40), KEY (user_id))`;

/** A table of `rows` orders on two sources, and a second router that runs the commands. Order i belongs to user i. */
export async function openOrders(t, servers, { shards = 1, rows = 100, algorithm = undefined, ...options } = {}) {
  const tables = { t_order: { shardKey: 'user_id', shards, algorithm, acceptUnique: ['PRIMARY'] } };
  const opened = await openRouter(t, servers, tables, options);
  await opened.db.query(ordersDefinition);
  const values = Array.from({ length: rows }, (_, index) => [index + 1, index + 1, 0, `order ${index + 1}`]);
  if (rows > 0) await opened.db.query('INSERT INTO t_order VALUES ?', [values]);
  return { ...opened, admin: await opened.open() };
}

/** Takes a table through start, finish and cleanup. */
export async function reshardFully(admin, table, wish, options = {}) {
  const result = await startReshard(admin, table, { ...wish, ...quick, ...options });
  if (!result.verified) throw new Error(JSON.stringify(result));
  await finishReshard(admin, table, { ...quick, ...options });
  await cleanUpReshard(admin, table, { ...quick, ...options });
}

/** The tables and triggers of every source, but for the bookkeeping that outlives a job. */
export async function objectsOf(direct) {
  const names = [];
  for (const [source, query] of Object.entries(direct)) {
    const rows = await query(`SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()
      UNION ALL SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()`);
    names.push(...rows.map(({ name }) => `${source}.${name}`));
  }
  return names
    .filter(
      (name) =>
        !/segmint_(layouts|fences|reshards|decisions|tallies|ddl|id_marks|id_holders|source|placed_\w+)$/.test(name),
    )
    .sort();
}

/** A shard's name past the router. A kept table has another from the finish until the cleanup. */
export async function shardName(direct, table, shard) {
  const [row] = await direct.a(`SELECT record FROM segmint_layouts WHERE name = '${table}'`);
  const { reshard, nodes } = JSON.parse(row?.record ?? '{}');
  return reshard?.phase === 'finished' ? nodes[shard].table : `${table}_${shard}`;
}

/** Asked of each shard in turn, past the router: table i is on source i mod 2. */
export async function shardRows(direct, table, shards, columns = '*') {
  const queries = Array.from({ length: shards }, async (_, shard) =>
    direct[shard % 2 === 0 ? 'a' : 'b'](`SELECT ${columns} FROM ${await shardName(direct, table, shard)} ORDER BY 1`),
  );
  return Promise.all(queries);
}

/** Runs `work` once, when this router's finish has verified the tables and before it goes on to the cutover. */
export function afterLastVerification({ runtime: { catalog } }, work) {
  const refresh = catalog.refresh.bind(catalog);
  let done;
  catalog.refresh = async (options) => {
    const layout = await refresh(options);
    if ([...layout.tables.values()].some(({ reshard }) => reshard?.phase === 'finishing')) await (done ??= work());
    return layout;
  };
}
