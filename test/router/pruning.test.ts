import fc from 'fast-check';
import t from 'tap';
import { parse } from '../../src/router/sql/parse.ts';
import { openRouter, openUnsplit, startServers } from '../support/router.ts';

const [server] = await startServers(t, 1);
const split = { shardKey: 'k', shards: 4 };
const { db } = await openRouter(t, [server, server], { t: split, u: split, named: split });
const unsplit = await openUnsplit(t, server);
for (const pool of [db, unsplit]) {
  for (const [table, step] of [
    ['t', 1],
    ['u', 2],
  ]) {
    await pool.query('CREATE TABLE ?? (k INT PRIMARY KEY, x INT, n INT DEFAULT 0)', [table]);
    await pool.query('INSERT INTO ?? (k, x) VALUES ?', [
      table,
      [0, 1, 2, 3, 4, 5].map((n) => [n * step - 1, n === 2 ? null : 5 - n]),
    ]);
  }
}

t.test('conditions prune to the shards that can match', async (t) => {
  for (const [condition, shards] of [
    ['k = 5', '1'],
    ["'06' = k AND x = 1", '2'],
    ['k = -1', '3'],
    ['k IN (1, 2, 5)', '12'],
    ['(k = 1 AND x = 1) OR (k <=> 3 && x = 2)', '13'],
    ['k IN (1, 2) AND k IN (2, 3)', '2'],
    ['k = 1 OR x = 2', '0123'],
    ['x = 1 OR x = 2 AND k = 1', '0123'],
    ['NOT k = 1', '0123'],
    ['k = 1 XOR x = 2', '0123'],
    ['k = 1 + x', '0123'],
    ['k = 1 AND INTERVAL(x, 1) OR x = 2', '0123'],
    ['k = 1 IS NOT TRUE', '0123'],
    ['x BETWEEN 0 AND k = 1', '0123'],
    ["k = '1x'", '0123'],
  ]) {
    const { steps } = await db.explain(`DELETE FROM t WHERE ${condition}`);
    t.equal(steps.map(({ tables }) => tables[0].at(-1)).join(''), shards, condition);
  }
});

t.test('each shard is asked only for its own values in a list of keys', async (t) => {
  const listsIn = async (sql) =>
    (await db.explain(sql)).steps.flatMap((step) => step.sql.match(/(?<=k IN \()[^)]*/g) ?? []).sort();
  for (const start of ['SELECT * FROM t', 'SELECT SUM(x) FROM t', 'UPDATE t SET n = 1', 'DELETE FROM t']) {
    t.same(await listsIn(`${start} WHERE k IN (1,2,'5',-1,6,9)`), ['-1', "1, '5', 9", '2, 6'], start);
    t.same(new Set(await listsIn(`${start} WHERE k IN (1,2,x)`)), new Set(['1,2,x']));
  }

  for (const [condition, own] of [
    ['(x, k) IN ((4,0),(NULL,1),(1,3),(9,4))', '(x, k) IN ((4,0), (9,4))'],
    ['(k = 0 AND x = 4)OR 1 = k || k <=> 4 OR k IN (3)', '(k = 0 AND x = 4) OR k <=> 4'],
  ]) {
    t.equal((await db.explain(`DELETE FROM t WHERE ${condition}`)).steps[0].sql.split('WHERE')[1].trim(), own);
    const sql = `SELECT k, x FROM t WHERE ${condition} ORDER BY k`;
    t.same((await db.query(sql))[0], (await unsplit.query(sql))[0]);
  }

  const names = ['ann', 'Bob', 'ÉVA', 'dan', 'eve', 'fay', 'gus', 'hal'];
  for (const pool of [db, unsplit]) {
    await pool.query('CREATE TABLE named (k VARCHAR(9) PRIMARY KEY, n INT DEFAULT 0) COLLATE utf8mb4_unicode_ci');
    await pool.query('INSERT INTO named (k) VALUES ?', [names.map((name) => [name])]);
  }
  const asked = ['ANN', 'bob ', 'eva', 'nobody', 'hal', 'Hal', 'gus'];
  const where = `WHERE k IN (${asked.map(() => '?')})`;
  const { steps } = await db.explain(`DELETE FROM named ${where}`, asked);
  t.equal(steps.flatMap(({ sql }) => sql.match(/'[^']*'/g)).length, asked.length);
  for (const via of ['query', 'execute']) {
    const [found, wanted] = await Promise.all(
      [db, unsplit].map(async (pool) => {
        await pool[via](`UPDATE named SET n = n + 1 ${where}`, asked);
        return (await pool[via](`SELECT * FROM named ${where} ORDER BY k`, asked))[0];
      }),
    );
    t.same([found, found.length], [wanted, 5], via);
  }
});

t.test('no condition loses a row to pruning', async (t) => {
  const constant = fc.constantFrom(
    '0',
    '1',
    '2',
    '3',
    '-1',
    "'1'",
    "'03'",
    "' 2'",
    '1.0',
    '1.5',
    '1e0',
    'TRUE',
    'NULL',
    "'2x'",
    '0x01',
    "x'31'",
    '- -1',
  );
  const conditionOn = (...columns) => {
    const column = fc.constantFrom(...columns);
    const spaced = (...parts) =>
      fc
        .tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part)))
        .map((all) => all.join(' '));
    const comparison = fc.constantFrom('=', '=', '=', '<=>', '<>');
    return fc.letrec((tie) => ({
      condition: fc.oneof(
        { maxDepth: 4 },
        fc.oneof(
          spaced(column, comparison, fc.oneof(constant, column)),
          spaced(constant, comparison, column),
          spaced(column, fc.constantFrom('IN (', 'IN (', 'NOT IN ('), constant, ',', constant, ')'),
        ),
        {
          weight: 3,
          arbitrary: spaced(
            tie('condition'),
            fc.constantFrom('AND', 'AND', 'OR', 'OR', 'XOR', '||', '&&'),
            tie('condition'),
          ),
        },
        spaced(
          fc.constantFrom('(', '(', 'NOT (', '! ('),
          tie('condition'),
          fc.constantFrom(')', ')', ') IS NULL', ') = 0'),
        ),
      ),
    })).condition;
  };
  const both = conditionOn('t.k', 't.k', 'u.k', 't.x');
  const statement = fc.oneof(
    conditionOn('k', 'k', 'x').map((where) => `UPDATE t SET n = n + 1 WHERE ${where}`),
    fc
      .tuple(fc.constantFrom('', 'LEFT', 'RIGHT'), both, both)
      .map(([side, on, where]) => `UPDATE t ${side} JOIN u ON t.k = u.k AND ${on} SET t.n = t.n + 1 WHERE ${where}`),
    fc
      .tuple(fc.constantFrom('', 'NOT'), both)
      .map(([not, where]) => `UPDATE t SET n = n + 1 WHERE ${not} EXISTS (SELECT 1 FROM u WHERE ${where})`),
  );
  // IGNORE, since a text that is not a number is an error only on the rows that the server happens to test.
  const agrees = async (sql) => {
    for (const pool of [db, unsplit]) await pool.query(sql.replace('UPDATE', 'UPDATE IGNORE'));
    const [[found], [wanted]] = await Promise.all(
      [db, unsplit].map((pool) => pool.query('SELECT n FROM t ORDER BY k')),
    );
    return JSON.stringify(found) === JSON.stringify(wanted);
  };
  await t.resolves(
    fc.assert(fc.asyncProperty(statement, agrees), {
      seed: 6,
      numRuns: Number(process.env.RUNS ?? 300),
      endOnFailure: true,
    }),
  );
});

t.test("MySQL's special forms are read, and reach the shard unchanged", async (t) => {
  for (const items of [
    "CAST(k AS DECIMAL(5, 2)), CONVERT(x, CHAR(3)), CONVERT('a' USING latin1), BINARY 'a', 'a' 'b' COLLATE utf8mb4_bin",
    "TRIM(LEADING 'x' FROM 'xa'), TRIM(BOTH FROM ' a'), SUBSTRING('abc' FROM 2 FOR 1), POSITION('b' IN 'abc'), CHAR(65 USING ascii)",
    "EXTRACT(YEAR_MONTH FROM DATE '2020-01-02'), '2020-01-01' + INTERVAL k DAY, TIMESTAMPDIFF(DAY, '2020-01-01', '2020-02-01'), INTERVAL(k, 0, 5)",
    "k MOD 2, MOD(k, 2), !k, ~k & 3 DIV 2, 1--k, .5e1, t.k, 0b1 + 0, N'é', _utf8mb4'a', LEFT('ab', 1), INSERT('ab', 1, 1, 'c'), IF(k, 1, 2) 'if'",
    "CASE k WHEN 1 THEN 'a' ELSE 'b' END, 'a' NOT LIKE 'b' ESCAPE '!', 'a' SOUNDS LIKE 'a', k NOT BETWEEN 2 AND 3, ROW(k, 1) = (1, 1)",
    "GROUP_CONCAT(DISTINCT x ORDER BY k DESC SEPARATOR ';'), COUNT(DISTINCT k, x), COUNT(ALL x)",
    'SUM(x) OVER (PARTITION BY n ORDER BY k ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), CURRENT_DATE IS NULL, DEFAULT(n), @@max_connections',
    '((SELECT 1) + 2), ((SELECT 1) UNION (SELECT 1)), k > ALL (SELECT 0), k IN ((SELECT 1), 2)',
    "(SELECT MAX(v) FROM JSON_TABLE('[1]', '$[*]' COLUMNS (v INT PATH '$')) j), 'it''s \\' -- ?', \"t\" AS `a``b`",
  ]) {
    const sql = `SELECT ${items} FROM t WHERE k = 1`;
    t.strictSame((await db.query(sql))[0], (await unsplit.query(sql))[0], items);
  }
});

t.test('long statements parse, and deep ones are refused', async (t) => {
  const { params } = parse(
    `SELECT ${Array(50_000).fill('?').join(' + ')} FROM t WHERE ${Array(50_000).fill('k = ?').join(' OR ')}`,
  );
  t.equal(params.length, 100_000);
  for (const sql of [
    `SELECT ${'('.repeat(100_000)}1`,
    `SELECT ${'-'.repeat(100_000)}1`,
    `SELECT * FROM ${'('.repeat(100_000)}t`,
  ]) {
    await t.rejects(db.query(sql), { code: 'SEGMINT_TOO_LARGE' });
  }
  t.match(await db.query(`DELETE FROM t WHERE ${Array(20_000).fill('k = ?').join(' OR ')}`, Array(20_000).fill(99)), [
    { affectedRows: 0 },
  ]);
});
