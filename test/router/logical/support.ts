import mysql from 'mysql2/promise';
import { openRouter, openUnsplit } from '../../support/router.ts';

/**
 * A router over two databases of one server, which callers know by the name of a third that holds unsplit tables. So both
 * must give the same names. `same(sql)` asserts that they give the same rows, columns, counts and errors.
 */
export async function openPair(t, server, tables, options = {}) {
  const unsplit = await openUnsplit(t, server);
  const [[{ database }]] = await unsplit.query<mysql.RowDataPacket[]>('SELECT DATABASE() AS `database`');
  const opened = await openRouter(t, [server, server], tables);
  const config = { ...opened.config, database };
  const open = (more = {}) => opened.open({ config, ...options, ...more });
  const db = await open();
  const same = async (sql, { params = undefined, without = [], method = 'query', sorted = false } = {}) => {
    // Over `information_schema`, MySQL's plan decides between INT and BIGINT.
    const plain = (value) => (typeof value === 'number' && /information_schema/.test(sql) ? String(value) : value);
    const outcome = (pool) =>
      pool[method](sql, params).then(
        ([rows, fields]) => {
          if (!Array.isArray(rows)) return { affected: /^(CREATE|ALTER|DROP)/.test(sql) ? 0 : rows.affectedRows };
          const kept = rows.map((row) =>
            Object.fromEntries(
              Object.entries(row)
                .filter(([name]) => !without.includes(name))
                .map(([name, value]) => [name, plain(value)]),
            ),
          );
          return {
            rows: sorted ? kept.map((row) => JSON.stringify(row)).sort() : kept,
            names: fields.map(({ name }) => name),
          };
        },
        // MariaDB words these two otherwise.
        ({ errno, message }) => ({
          errno,
          message: message.replace("of type 'VIEW'", 'VIEW').replace("'SET'", "'field list'"),
        }),
      );
    const [found, wanted] = [await outcome(db), await outcome(unsplit)];
    t.strictSame(found, wanted, sql);
    return found;
  };
  const both = async (...statements) => {
    for (const sql of statements) await Promise.all([db.query(sql), unsplit.query(sql)]);
  };
  const physical = Object.values(config.sources).map((url) => new URL(String(url)).pathname.slice(1));
  return { ...opened, db, open, unsplit, database, physical, same, both };
}
