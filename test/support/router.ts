import mysql from 'mysql2/promise';
import { createRouter } from '../../src/router/index.ts';
import { startMysql } from './mysql.ts';

/** IDs from counters in memory, for tests that are not about where IDs come from. Every tag starts at `start`. */
export function memoryIds({ start = 1n, storeId = 'memory' } = {}) {
  const counters = new Map();
  const counter = (tag) => counters.get(tag) ?? start;
  const take = (tag) => {
    const id = counter(tag);
    counters.set(tag, id + 1n);
    return id;
  };
  const many = (tag, count) => Array.from({ length: count }, () => take(tag));
  const snowflakes = async (count) => many('', count).map((id) => id + 2n ** 60n);
  return {
    next: async (tag) => take(tag),
    nextMany: async (tag, count) => many(tag, count),
    nextSnowflake: async () => (await snowflakes(1))[0],
    nextSnowflakes: snowflakes,
    sequence: async (tag) => ({
      tryNext: () => take(tag),
      tryNextNumber: () => Number(take(tag)),
      next: async () => take(tag),
      nextMany: async (count) => many(tag, count),
      dropBelow: (floor) => void (floor > counter(tag) && counters.set(tag, floor)),
    }),
    counter: async (tag) => counter(tag),
    storeId: async () => storeId,
    close: async () => {},
  };
}

/** Starts real servers that stop when the test `t` ends. */
export async function startServers(t, count = 2, options = {}) {
  const servers = await Promise.all(Array.from({ length: count }, () => startMysql(options)));
  t.teardown(() => Promise.all(servers.map((server) => server.stop())));
  return servers;
}

/**
 * Opens a router on a fresh database of each server, as sources a, b, c... Name a server twice for two sources on it.
 * `direct.a(sql, params)` gives rows past the router, and `open(options)` opens another router on the same databases.
 * Everything is closed when the test `t` ends.
 */
export async function openRouter(t, servers, tables, { ids = memoryIds(), before = undefined, ...options } = {}) {
  const sources = {};
  const direct = {};
  for (const [index, server] of servers.entries()) {
    const name = String.fromCharCode(97 + index);
    sources[name] = await server.createDatabase();
    direct[name] = (sql, params) => server.query(sql, params, new URL(sources[name]).pathname.slice(1));
  }
  const config = { sources, tables };
  const open = async (more = {}) => {
    const router = await createRouter({ config, ids, onWarning: () => {}, ...options, ...more });
    t.teardown(() => router.end());
    return router;
  };
  await before?.(direct);
  return { db: await open(), open, direct, config, ids };
}

/** A plain mysql2 pool on a fresh database, with the router's defaults, for the answers of unsplit tables. */
export async function openUnsplit(t, server, driver = {}) {
  const uri = await server.createDatabase();
  const pool = mysql.createPool({ uri, supportBigNumbers: true, bigNumberStrings: true, ...driver });
  t.teardown(() => pool.end());
  return pool;
}

/** Matches a refusal whose message names a construct. */
export function refusal(message = /./) {
  return { code: 'SEGMINT_UNSUPPORTED_SQL', message };
}

/** Runs statements through a router and on unsplit tables, and asserts that results, errors and `tables` agree after each. */
export function comparing(t, db, unsplit, tables = []) {
  const outcome = (promise) =>
    promise.then(
      ([rows, fields]) =>
        fields
          ? { rows, names: fields.map(({ name }) => name) }
          : { affected: rows.affectedRows, changed: rows.changedRows },
      (error) => ({ code: error.code, ...(error.errno ? { errno: error.errno } : { message: error.message }) }),
    );
  const contents = async (pool) => {
    const all = [];
    for (const table of tables)
      all.push((await pool.query(`SELECT * FROM ${table}`))[0].map((row) => JSON.stringify(row)).sort());
    return all;
  };
  return async (sql, params) => {
    const [found, wanted] = [await outcome(db.query(sql, params)), await outcome(unsplit.query(sql, params))];
    t.strictSame([found, await contents(db)], [wanted, await contents(unsplit)], sql);
  };
}
