import { isDeepStrictEqual } from 'node:util';
import mysql from 'mysql2';
import { parse } from '../../src/router/sql/parse.ts';
import { isMariaDb } from '../support/mysql.ts';

const show = (value) => JSON.stringify(value)?.slice(0, 400);
const wrong = (what, found, wanted) => ({
  verdict: 'wrong',
  detail: `${what}: got ${show(found)}, wanted ${show(wanted)}`,
});
const right = { verdict: 'right' };

/**
 * Runs a statement on both sides of a rig, and leaves their tables as they were. The verdict is `right`, `wrong`,
 * `refused`, or `invalid` when both sides reject it.
 * - `volatile`: values may differ, so only counts are compared.
 * - `folds`: any of the texts that a collation calls equal may stand for the others.
 * - `via`: `query`, `execute`, `transaction` or `stream`.
 */
export async function judge(rig, given) {
  const statement = rig.port ? { ...given, via: rig.port } : given;
  const { sql, params = [], via = 'query' } = statement;
  const request = { sql, rowsAsArray: true };
  const attempt = (promise) =>
    promise.then(
      ([rows, fields]) => ({ rows, fields }),
      (error) => ({ error }),
    );
  const ways = {
    transaction: () => rig.db.transaction((tx) => tx.query(request, params)),
    stream: async () => [await collect(rig.db.stream(request, params))],
  };
  const [found, wanted] = await Promise.all([
    attempt(ways[via]?.() ?? rig.db[via](request, params)),
    attempt(rig.unsplit[via === 'execute' ? via : 'query'](request, params)),
  ]);
  const writes = !/^(\s|\(|\/\*.*?\*\/)*SELECT/is.test(sql) && !wanted.fields;
  try {
    if (found.error?.code === (rig.port ? 'ER_NOT_SUPPORTED_YET' : 'SEGMINT_UNSUPPORTED_SQL') && !wanted.error) {
      const changed = writes && (await differsFromFixture(rig));
      return changed || { verdict: 'refused', detail: found.error.message };
    }
    if (wanted.error && found.error)
      return (
        (writes && (await compareTables(rig, statement))) || {
          verdict: 'invalid',
          detail: wanted.error.message,
          errnos: [found.error.errno, wanted.error.errno],
        }
      );
    if (wanted.error || found.error) return wrong('error', found.error?.message, wanted.error?.message);
    if (!writes) {
      const outcome = await compareRows(rig, statement, found, wanted);
      return outcome === right || !(await agreesWithPlainPlan(rig, statement, found)) ? outcome : right;
    }
    if (found.rows.affectedRows !== wanted.rows.affectedRows)
      return wrong('affectedRows', found.rows.affectedRows, wanted.rows.affectedRows);
    return (await compareTables(rig, statement)) || right;
  } finally {
    if (writes) await rig.reload(tablesIn(rig, sql));
  }
}

/** MySQL can give rows for a semijoin that matches none, beneath two outer joins. Without that rewriting it gives none. */
async function agreesWithPlainPlan(rig, statement, found) {
  if (isMariaDb) return false;
  const unsplit = await rig.unsplit.getConnection();
  try {
    await unsplit.query("SET optimizer_switch = 'derived_merge=off,semijoin=off'");
    const { sql, params = [], via } = statement;
    const [rows, fields] = await unsplit[via === 'execute' ? via : 'query']({ sql, rowsAsArray: true }, params);
    return (await compareRows({ ...rig, unsplit }, statement, found, { rows, fields })) === right;
  } finally {
    unsplit.destroy();
  }
}

export async function collect(rows) {
  const all = [];
  for await (const row of rows) all.push(row);
  return all;
}

function tablesIn({ fixture }, sql) {
  return Object.keys(fixture.tables).filter((name) => new RegExp(`\\b${name}\\b`).test(sql));
}

async function contents(pool, table, leftOut = undefined) {
  const [rows] = await pool.query('SELECT * FROM ??', [table]);
  return rows.map((row) => JSON.stringify({ ...row, [leftOut]: undefined })).sort();
}

async function compareTables(rig, { sql, volatile }) {
  for (const table of tablesIn(rig, sql)) {
    const key = rig.fixture.generatedKeys?.[table];
    const generated = /\b(INSERT|REPLACE)\b/i.test(sql) && !sql.includes(key) ? key : undefined;
    const [found, wanted] = await Promise.all([rig.db, rig.unsplit].map((pool) => contents(pool, table, generated)));
    if (volatile ? found.length === wanted.length : isDeepStrictEqual(found, wanted)) continue;
    const only = (rows, others) => [rows.length, ...rows.filter((row) => !others.includes(row))];
    return wrong(`rows of ${table}`, only(found, wanted), only(wanted, found));
  }
  for (const probe of rig.fixture.probes ?? []) {
    const [[found], [wanted]] = await Promise.all([rig.db, rig.unsplit].map((pool) => pool.query(probe)));
    if (show(found) !== show(wanted)) return wrong(probe, found, wanted);
  }
}

/** A refusal must have changed nothing. */
async function differsFromFixture(rig) {
  for (const table of Object.keys(rig.fixture.tables)) {
    const found = await contents(rig.db, table);
    await rig.reload([table]);
    const wanted = await contents(rig.unsplit, table);
    if (!isDeepStrictEqual(found, wanted)) return wrong(`rows of ${table} after a refusal`, found, wanted);
  }
}

async function compareRows(rig, statement, found, wanted) {
  // On MariaDB it depends on the plan whether a grouped BIT becomes a number or CHAR a VARCHAR, and which size of BLOB is reported.
  const widened = statement.folds ? { BIT: 'LONGLONG', STRING: 'VAR_STRING' } : {};
  const typeName = (type) => widened[mysql.Types[type]] ?? mysql.Types[type].replace(/\w+_BLOB/, 'BLOB');
  const isSized = (at) =>
    sizedByPlan(wanted.fields[at]) ||
    (isMariaDb && statement.folds && [found, wanted].some(({ fields }) => fields[at]?.columnType === mysql.Types.BIT));
  const describe = ({ fields }) =>
    fields.map(
      ({ name, columnType }, at) =>
        `${name}: ${isSized(at) && [...sizes, mysql.Types.BIT].includes(columnType) ? 'integer' : typeName(columnType)}`,
    );
  if (found.fields && !isDeepStrictEqual(describe(found), describe(wanted)))
    return wrong('columns', describe(found), describe(wanted));
  if (found.rows.length !== wanted.rows.length) return wrong('row count', found.rows.length, wanted.rows.length);
  const texts = (rows) =>
    rows.map((row) => JSON.stringify(row.map((value, at) => settled(value, wanted.fields[at], statement))));
  // The two sides' databases have different names.
  const rows = texts(found.rows).map((row) =>
    /DATABASE|SCHEMA/i.test(statement.sql) ? row.replaceAll(...rig.databases) : row,
  );
  if (statement.volatile || isDeepStrictEqual(rows, texts(wanted.rows))) return right;

  const allowed = await allowedRows(rig, statement, wanted.fields.length, texts);
  const at = rows.findIndex((row, position) => {
    const index = allowed[position]?.indexOf(row) ?? -1;
    return index < 0 || !allowed[position].splice(index, 1);
  });
  return at < 0 ? right : wrong(`row ${at}`, found.rows[at], wanted.rows[at]);
}

const sizes = ['TINY', 'SHORT', 'INT24', 'LONG', 'LONGLONG', 'YEAR'].map((name) => mysql.Types[name]);

/** On MySQL the size of a short computed integer depends on whether the plan passes it through a temporary table. */
function sizedByPlan(field) {
  return !isMariaDb && field?.orgTable === '' && field.columnLength <= 11 && sizes.includes(field.columnType);
}

/** A sum of doubles depends on the order of adding. */
function settled(value, field, { folds }) {
  const { columnType } = field;
  if (sizedByPlan(field) && value !== null && !Buffer.isBuffer(value)) return String(value);
  if (folds && Buffer.isBuffer(value) && [mysql.Types.BIT, mysql.Types.LONGLONG].includes(columnType))
    return String(BigInt(`0x${value.toString('hex')}`));
  if (columnType === mysql.Types.DOUBLE && typeof value === 'number') return Number(value.toPrecision(11));
  return folds && typeof value === 'string' ? folded(value) : value;
}

function folded(text) {
  return text
    .normalize('NFD')
    .replace(/\p{M}| +(?="|$)/gu, '')
    .toLowerCase();
}

/**
 * For each position, the rows that tie for it, as one list that those positions share. The unsplit tables are asked
 * for every row with ties broken upwards, then downwards: a tie ends where both have given the same rows.
 */
async function allowedRows({ unsplit }, { sql, params = [], via }, width, texts) {
  const { sql: text, root } = parse(mysql.format(sql, params));
  const { body, orderBy, limit, lock, end } = root;
  const head = text.slice(0, orderBy.at(-1)?.end ?? limit?.start ?? lock?.start ?? end);
  const run = async (query) =>
    texts((await unsplit[via === 'execute' ? via : 'query']({ sql: query, rowsAsArray: true }))[0]);
  const sorted = (direction) =>
    run(head + Array.from({ length: width }, (_, at) => `, ${at + 1} ${direction}`).join(''));
  if (orderBy.length === 0 || body.rollup) return Array(1e5).fill(await run(head));
  const [up, down] = await Promise.all([sorted('ASC'), sorted('DESC')]);
  const allowed = [];
  const balance = new Map();
  const count = (row, change) => {
    const sum = (balance.get(row) ?? 0) + change;
    return sum === 0 ? balance.delete(row) : balance.set(row, sum);
  };
  let tie = [];
  for (const [at, row] of up.entries()) {
    allowed.push(tie);
    tie.push(row);
    count(row, 1);
    count(down[at], -1);
    // No ORDER BY breaks a tie between texts that the collation calls equal.
    if (balance.size === 0 && folded(row) !== folded(up[at + 1] ?? '')) tie = [];
  }
  return allowed.slice(Number(limit?.offset?.value ?? 0));
}
