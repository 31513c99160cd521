import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { Binder } from '../../src/router/sql/binder.ts';
import { Bound } from '../../src/router/sql/bound.ts';
import { StatementCache } from '../../src/router/sql/statement-cache.ts';
import { findAll } from '../../src/router/sql/walk.ts';
import { constantOf } from '../../src/router/sql/constant-of.ts';

const cache = new StatementCache();
const shared = (sql) => cache.bindLiterals(sql).statement.sql;

t.test('statements that differ only in their literals are one statement', async (t) => {
  const [a, b] = [`k = 1 AND s = 'a' LIMIT 5`, `k = 18446744073709551615 AND s = "it's \\" ?" LIMIT 20`].map((rest) =>
    cache.bindLiterals(`SELECT * FROM t1 WHERE ${rest}`),
  );
  t.equal(a.statement, b.statement);
  t.strictSame(b.values, [18446744073709551615n, `it's " ?`, 20]);
  t.equal(shared("INSERT INTO t VALUES (1, -2.50, 'a'), (2, 0, '')"), 'INSERT INTO t VALUES (?, -?, ?), (?, ?, ?)');
  t.equal(shared('UPDATE t SET n = n + 1 WHERE k IN (1, 2)'), 'UPDATE t SET n = n + ? WHERE k IN (?, ?)');
});

t.test('a literal stays where a placeholder would mean something else', async (t) => {
  for (const sql of [
    "SELECT 1, 'a', (SELECT 2 FROM t WHERE k = 3) FROM t GROUP BY 1 HAVING n > 4 ORDER BY 2",
    "SELECT * FROM t WHERE CAST(n AS DECIMAL(9, 2)) = 1e3 OR d = DATE '2020-01-02' OR s IN (_latin1'a', x'61', 'a' 'b')",
    "SELECT * FROM t /* 1 */ WHERE `2` = t.3a -- '4'",
    "CREATE TABLE t (n INT DEFAULT 1 COMMENT 'a')",
    'SET autocommit = 0',
  ])
    t.equal(shared(sql), sql);
});

t.test('whatever the text, a source is sent the same SQL, and routing sees the same values', async (t) => {
  const literal = fc.constantFrom(
    ...String.raw`0 007 12.50 .5 5. 1e3 0x1F 9007199254740993 '' 'a''b' "\"" '\\' '\%' '?' '/*' '#' 'é😀' N'a' b'1' NULL`.split(
      ' ',
    ),
  );
  const blank = fc.constantFrom(' ', '', '\n', "/* ' 1 */", "-- ' 1\n", '#"\n', '/*!*/', '/*! 1 + */', '--');
  const term = fc.tuple(blank, literal, blank, fc.constantFrom(',', '+', '=', ' OR ', 'OR', ",`'1`,", ',a1,', '.'));
  const outcome = (bind) => {
    try {
      const bound = bind();
      const { sql, root } = bound.statement;
      const operands = findAll(root, 'operation').flatMap((each) => each.operands);
      return [
        bound.text({ start: 0, end: sql.length }),
        operands.map((each) => String(constantOf(each, bound.values))),
      ];
    } catch (error) {
      return error.message;
    }
  };
  let moved = 0;
  fc.assert(
    fc.property(fc.array(term, { maxLength: 4 }), literal, (terms, last) => {
      const sql = `SELECT k FROM t WHERE k IN (${terms.flat().join('')}${last})`;
      const plain = outcome(() => Bound.of(cache.parse(sql)));
      assert.deepEqual(
        outcome(() => cache.bindLiterals(sql)),
        plain,
      );
      if (Array.isArray(plain) && shared(sql) !== cache.parse(sql).sql) moved++;
    }),
    { seed: 17, numRuns: 5000 },
  );
  t.ok(moved > 500, `${moved} statements had literals taken out`);
});

t.test('calls that differ only in a comment at either end are one statement', async (t) => {
  const binder = new Binder();
  const [a, b] = [1, 2].map((n) =>
    binder.bind({ sql: `/* r${n} */ SELECT k FROM t WHERE k = ${n} /*trace='${n}'*/;` }),
  );
  t.equal(a.statement, b.statement);
  t.equal(b.comment, "/* r2 *//*trace='2'*/");

  const piece = fc.constantFrom(
    ...`/* */ /*! /*+ ' " \` -- # \n \0 ; +1 * / x`.split(' '),
    ' ',
    ' /* a */',
    ' /*',
    ' -- ',
  );
  const pieces = (maxLength) => fc.array(piece, { maxLength }).map((some) => some.join(''));
  const outcome = (bind) => {
    try {
      const bound = bind();
      return bound.text(bound.statement.root);
    } catch (error) {
      return error.message;
    }
  };
  let stripped = 0;
  fc.assert(
    fc.property(
      fc.oneof(pieces(2), fc.constant('/* a */')),
      pieces(6),
      fc.constantFrom('', '*/', ' -- */'),
      (before, after, end) => {
        const sql = `${before}SELECT k FROM t WHERE k = 1${after}${end}`;
        let bound;
        const plain = outcome(() => cache.bindLiterals(sql));
        assert.equal(
          outcome(() => (bound = binder.bind({ sql }))),
          plain,
        );
        if (bound && bound.statement.sql.length < shared(sql).length) stripped++;
      },
    ),
    { seed: 5, numRuns: 5000 },
  );
  t.ok(stripped > 200, `${stripped} statements had a comment taken off`);
});
