import mysql from 'mysql2';
import { isMariaDb } from '../support/mysql.ts';
import { generateValue } from './generate-tables.ts';

/** Makes statements whose answers are fixed, but for ties in the outermost ORDER BY and texts that compare equal. */
export function statementMaker(random, tables) {
  const { pick, chance, oneOf, times, below } = random;
  let aliases = 0;
  /** The definitions for the statement's WITH. Undefined where it can have none. */
  let ctes;
  const use = (table = chance(50) ? tables[0] : pick(tables)) => {
    const alias = `x${aliases++}`;
    const columns = table.columns.map((column) => ({ ...column, sql: `${alias}.${column.name}` }));
    return { alias, from: `${table.name} ${alias}`, columns, keys: [`${alias}.id`] };
  };
  const column = (scope, families = /^(?!opaque)/) => pick(scope.columns.filter(({ family }) => families.test(family)));
  const number = (scope) => column(scope, /number/).sql;
  const named = (scope, name) => pick(scope.columns.filter((each) => each.name === name)).sql;
  const literal = ({ values }) => mysql.escape(pick(values));
  // Under some plans, MySQL reads a quoted bound past 2^63 as a negative number.
  const bound = (subject) => literal(subject).replace(/^'(184\d{17})'$/, '$1');

  const scalar = (scope) =>
    chance(65)
      ? column(scope).sql
      : oneOf(
          () => `${named(scope, 'n')} + ${named(scope, 'id')}`,
          () => `${named(scope, 'id')} % 3`,
          () => `COALESCE(${number(scope)}, -1)`,
          () => `${named(scope, 'n')} IS NULL`,
          () => `CASE WHEN ${test(scope)} THEN 'yes' ELSE 'No' END`,
          () => `LENGTH(${column(scope, /text|collated|number/).sql})`,
          () => `LEFT(${column(scope, /text|number|time/).sql}, 4)`,
        );

  const test = (scope) => {
    const subject = chance(30)
      ? pick(scope.columns.filter(({ name }) => name === 'k'))
      : column(scope, /number|big|text|collated|time/);
    return oneOf(
      () => `${subject.sql} ${pick(['=', '<>', '<', '>=', '<=>'])} ${literal(subject)}`,
      () => `${subject.sql} ${pick(['IN', 'IN', 'NOT IN'])} (${times(1, 4, () => literal(subject)).join(', ')})`,
      () => `${subject.sql} BETWEEN ${bound(subject)} AND ${bound(subject)}`,
      () => `${column(scope, /./).sql} IS ${pick(['', 'NOT '])}NULL`,
      () => `${number(scope)} ${pick(['<', '=', '>='])} ${number(scope)}`,
    );
  };
  const correlation = (outer, inner) => {
    const [a, b] = pick([
      ['k', 'k'],
      ['k', 'k'],
      ['n', 'n'],
      ['id', 'id'],
      ['n', 'id'],
    ]);
    return `${named(outer, a)} = ${named(inner, b)}${chance(25) ? ` ${pick(['AND', 'AND', 'OR'])} ${test(pick([inner, outer]))}` : ''}`;
  };
  const subqueryTest = (scope) => {
    const inner = use(pick(tables));
    const name = pick(['k', 'n', 'id']);
    return oneOf(
      () => `${pick(['', 'NOT '])}EXISTS (SELECT 1 FROM ${inner.from} WHERE ${correlation(scope, inner)})`,
      () =>
        `${named(scope, name)} ${pick(['IN', 'NOT IN', '> ALL', '= ANY'])} (SELECT ${named(inner, name)} FROM ${inner.from}${where(inner, 0)})`,
      () =>
        `${number(scope)} > (SELECT ${pick(['AVG', 'MIN', 'COUNT'])}(${named(inner, 'n')}) FROM ${inner.from}${chance(50) ? ` WHERE ${correlation(scope, inner)}` : ''})`,
    );
  };
  const condition = (scope, depth) =>
    depth === 0 || chance(40)
      ? test(scope)
      : oneOf(
          () => `(${condition(scope, depth - 1)} OR ${condition(scope, depth - 1)})`,
          () => `${condition(scope, depth - 1)} AND ${condition(scope, depth - 1)}`,
          () => `NOT (${condition(scope, depth - 1)})`,
          () => subqueryTest(scope),
        );
  const where = (scope, depth = 2) => (chance(60) ? ` WHERE ${condition(scope, depth)}` : '');

  const derived = () => {
    const inner = use();
    const alias = `x${aliases++}`;
    const top = chance(50) ? ` ORDER BY ${orderTerm(inner)}, ${inner.keys} LIMIT ${below(12)}` : '';
    const columns = inner.columns.map((each) => ({ ...each, sql: `${alias}.${each.name}` }));
    return {
      alias,
      from: `(SELECT * FROM ${inner.from}${where(inner, 1)}${top}) ${alias}`,
      columns,
      keys: [`${alias}.id`],
    };
  };
  /** A derived table or a CTE whose rows are groups, distinct values or rows with a window, by the shard key or not. */
  const summary = (depth = 1) => {
    const inner = depth > 0 && chance(25) ? summary(depth - 1) : chance(25) ? joined(use(), use(pick(tables))) : use();
    const [k, n, id] = ['k', 'n', 'id'].map((name) => named(inner, name));
    const alias = `x${aliases++}`;
    // Which of the texts that compare equal stands for a group is open, and LEFT or LENGTH would show it.
    const key = { ...inner.columns.find(({ name }) => name === 'k'), sql: `${alias}.k` };
    const folds = key.family === 'text';
    const rows = `FROM ${inner.from}${where(inner, 1)}`;
    const over = `PARTITION BY ${pick([k, k, n])} ORDER BY ${id}`;
    const select = oneOf(
      () => `SELECT ${k} AS k, ${n} + 1 AS n, ${id} AS id ${rows}`,
      () => `SELECT ${k} AS k, ${pick(['RANK()', `SUM(${n})`, 'COUNT(*)'])} OVER (${over}) AS n, ${id} AS id ${rows}`,
      () => `SELECT ${k} AS k, DENSE_RANK() OVER w AS n, ${id} AS id ${rows} WINDOW w AS (${over})`,
      ...(folds
        ? []
        : [
            () => `SELECT DISTINCT ${k} AS k, ${n} AS n, ${n} AS id ${rows}`,
            () => `SELECT ${k} AS k, ${pick(['COUNT(*)', `AVG(${n})`])} AS n, SUM(${id}) AS id ${rows} GROUP BY ${k}`,
            () => `SELECT MIN(${k}) AS k, ${n} AS n, COUNT(DISTINCT ${k}) AS id ${rows} GROUP BY ${n}`,
          ]),
    );
    const isCte = ctes !== undefined && chance(40);
    if (isCte) ctes.push(`${alias} AS (${select})`);
    const numbers = ['n', 'id'].map((name) => ({
      name,
      family: 'number',
      values: [0, 1, 2, 3],
      sql: `${alias}.${name}`,
    }));
    return { alias, from: isCte ? alias : `(${select}) ${alias}`, columns: [key, ...numbers], keys: [`${alias}.id`] };
  };
  const joined = (scope, next) => {
    const on = scope.alias && chance(25) ? `USING (${pick(['k', 'n, k', 'id'])})` : `ON ${correlation(scope, next)}`;
    const from = `${scope.from} ${pick(['JOIN', 'JOIN', 'LEFT JOIN', 'RIGHT JOIN'])} ${next.from} ${on}`;
    return { from, columns: [...scope.columns, ...next.columns], keys: [...scope.keys, ...next.keys] };
  };
  const source = () => {
    let scope = chance(12) ? derived() : chance(15) ? summary() : use();
    for (let joins = pick([0, 0, 0, 1, 1, 2]); joins > 0; joins--)
      scope = joined(scope, chance(10) ? derived() : chance(12) ? summary() : use(pick(tables)));
    return scope;
  };

  const isDerived = ({ from }) => from.includes('(SELECT') || ctes?.length > 0;
  const direction = () => pick(['', ' DESC']);
  const orderTerm = (scope) => scalar(scope) + direction();
  const limit = () => (chance(50) ? ` LIMIT ${pick(['', '', '1, ', '4, '])}${below(9)}` : '');
  const order = (make) => (chance(75) ? ` ORDER BY ${times(1, 2, make).join(', ')}` : '') + limit();
  const exactAggregate = (scope) =>
    oneOf(
      () => 'COUNT(*)',
      () => `COUNT(DISTINCT ${named(scope, 'k')})`,
      () => `COUNT(${pick(['', 'DISTINCT '])}${scalar(scope)})`,
      () => `${pick(['SUM', 'AVG'])}(${pick(['', '', 'DISTINCT '])}${column(scope, /number|big/).sql})`,
      () => `SUM(${named(scope, 'n')} * ${named(scope, 'id')})`,
      () => `${pick(['MIN', 'MAX'])}(${named(scope, 'n')} - ${named(scope, 'id')})`,
    );
  // When MariaDB groups by an index, MIN and MAX of a BIT give its decimal digits as the bits.
  const withoutBits = ({ columns }) => ({ columns: columns.filter(({ type }) => !(isMariaDb && /^BIT/.test(type))) });
  const aggregate = (scope) =>
    oneOf(
      () => exactAggregate(scope),
      () => exactAggregate(scope),
      () =>
        `${pick(['MIN', 'MAX'])}(${pick([column(withoutBits(scope)).sql, `LEFT(${column(scope, /text|number|time/).sql}, 4)`])})`,
      () => `${pick(['SUM', 'AVG'])}(${column(scope, /float|number/).sql})`,
      () => `${pick(['BIT_OR', 'BIT_AND', 'BIT_XOR', 'VAR_POP'])}(${named(scope, 'n')})`,
      () => `GROUP_CONCAT(${pick(['', 'DISTINCT '])}${scope.keys[0]} ORDER BY ${scope.keys[0]})`,
    );
  const list = (items) => items.map((item, at) => (chance(50) ? `${item} AS c${at}` : item)).join(', ');

  const plain = (scope) => {
    const inner = use(pick(tables));
    const item = () =>
      chance(85)
        ? pick([scalar(scope), column(scope, /./).sql])
        : oneOf(
            () => `(SELECT MAX(${named(inner, 'id')}) FROM ${inner.from} WHERE ${correlation(scope, inner)})`,
            () =>
              `${pick(['RANK()', `SUM(${number(scope)})`])} OVER (PARTITION BY ${named(scope, pick(['k', 'n']))} ORDER BY ${number(scope)})`,
          );
    const items = chance(25) ? '*' : list(times(1, 3, item));
    // With a window, MariaDB can lose every row when it turns EXISTS on a derived table's column into IN.
    const filter = where(scope, items.includes(' OVER ') && isDerived(scope) ? 0 : 2);
    return {
      sql: `SELECT ${items} FROM ${scope.from}${filter}${order(() => (chance(15) && items === '*' ? 1 : orderTerm(scope)))}`,
    };
  };
  /** The first rows of one table of a join. */
  const latest = (first) => {
    const scope = joined(first, use(pick(tables)));
    const { sql } = pick(scope.columns);
    const leader = { columns: scope.columns.filter((each) => each.sql.split('.')[0] === sql.split('.')[0]) };
    const terms = times(1, 2, () => column(chance(90) ? leader : scope).sql + direction());
    const tail = `ORDER BY ${terms.join(', ')} LIMIT ${pick(['', '', '2, '])}${below(6)}`;
    return { sql: `SELECT ${list(times(1, 3, () => scalar(scope)))} FROM ${scope.from}${where(scope, 1)} ${tail}` };
  };
  const distinct = (scope) => {
    const items = times(1, 2, () => scalar(scope));
    return {
      sql: `SELECT DISTINCT ${list(items)} FROM ${scope.from}${where(scope)}${order(() => `${1 + below(items.length)}${direction()}`)}`,
      folds: true,
    };
  };
  const grouped = (scope) => {
    const groups = [...new Set(times(0, 2, () => (chance(35) ? named(scope, 'k') : scalar(scope))))];
    const total = exactAggregate(scope);
    const items = `${list([...groups, ...times(0, 2, () => aggregate(scope))].concat('COUNT(*)'))}, ${total} AS total`;
    const by =
      groups.length > 0 ? ` GROUP BY ${groups.map((group, at) => (chance(25) ? at + 1 : group)).join(', ')}` : '';
    const having = chance(35)
      ? ` HAVING ${pick(['total', exactAggregate(scope)])} ${pick(['>', '<='])} ${below(4)}`
      : '';
    // In the totals, MariaDB forgets DISTINCT when the groups are unique, can list nothing from an outer join, and
    // keeps the last value of an expression over a derived table. When MySQL sees that no row can match, it computes
    // a grouped expression from NULLs, where the totals should have NULL itself.
    const misleads =
      (!isMariaDb && groups.some((group) => /^COALESCE|^CASE|IS NULL$/.test(group))) ||
      (isDerived(scope) && groups.some((group) => !/^\w+\.\w+$/.test(group))) ||
      (/DISTINCT/.test(items + having) && groups.some((group) => group.endsWith('.id'))) ||
      (items.includes('GROUP_CONCAT') && scope.from.includes('RIGHT JOIN'));
    const rollup = by && chance(12) && !misleads;
    const tail = rollup
      ? ` WITH ROLLUP${having}`
      : having + order(() => pick([...groups, 'total', exactAggregate(scope)]) + direction());
    return { sql: `SELECT ${items} FROM ${scope.from}${where(scope)}${by}${tail}`, folds: true };
  };
  const combined = (scope) => {
    const other = source();
    const side = (each) =>
      `SELECT ${named(each, 'k')} AS k, ${named(each, 'n')} AS n FROM ${each.from}${where(each, 1)}`;
    const sql = oneOf(
      () => `${side(scope)} ${pick(['UNION', 'UNION ALL', 'INTERSECT', 'EXCEPT'])} ${side(other)}`,
      () => `WITH w AS (${side(scope)}) SELECT a.k, b.n FROM w a LEFT JOIN w b ON a.n = b.n + 1`,
      () =>
        `SELECT k, SUM(c) AS n FROM (SELECT ${named(scope, 'k')} AS k, ${number(scope)} AS g, COUNT(*) AS c FROM ${scope.from} GROUP BY 1, 2) d GROUP BY k`,
    );
    return { sql: sql + order(() => pick(['k', 'n']) + direction()), folds: true };
  };

  const write = () => {
    const table = pick(tables);
    const own = { columns: table.columns.map((each) => ({ ...each, sql: `${table.name}.${each.name}` })) };
    const other = use(pick(tables.filter((each) => each !== table)));
    const changed = pick(table.columns.slice(2));
    const set = oneOf(
      () => `${table.name}.${changed.name} = ${mysql.escape(generateValue(random, changed))}`,
      () => `${table.name}.n = ${table.name}.n + ${table.name}.id`,
    );
    const top = chance(50) ? ` ORDER BY ${orderTerm(own)}, id LIMIT ${below(8)}` : '';
    const row = (at) =>
      `(${mysql.escape([100 + at, ...table.columns.slice(1).map((each) => generateValue(random, each))])})`;
    const rest = table.columns.slice(3).map(literal);
    return oneOf(
      () => `UPDATE ${table.name} SET ${set}${where(own)}${top}`,
      () => `DELETE FROM ${table.name}${where(own)}${top}`,
      () => `UPDATE ${table.name} JOIN ${other.from} ON ${correlation(own, other)} SET ${set}${where(other, 0)}`,
      () =>
        `DELETE ${table.name} FROM ${table.name} JOIN ${other.from} ON ${correlation(own, other)}${where(other, 0)}`,
      () => `${pick(['INSERT', 'REPLACE'])} INTO ${table.name} VALUES ${times(1, 4, row).join(', ')}`,
      () =>
        `INSERT INTO ${table.name} SELECT ${other.alias}.id + ${pick([0, 100, 100])}, ${other.alias}.k, ${other.alias}.n, ${rest.join(', ')} FROM ${other.from}${where(other)}${pick(['', ` ON DUPLICATE KEY UPDATE ${table.name}.n = 9`])}`,
    );
  };

  /** Writes that give rows other shard keys or IDs, or bring IDs that other shards hold. */
  const move = () => {
    const table = pick(tables);
    const { name } = table;
    const own = { columns: table.columns.map((each) => ({ ...each, sql: `${name}.${each.name}` })) };
    const other = use(pick(tables.filter((each) => each !== table)));
    const key = table.columns[1];
    const newKey = () =>
      pick([literal(key), key.family === 'text' ? `CONCAT(${name}.k, 'x')` : `${name}.k + ${name}.id`]);
    const newId = () => `${name}.id ${pick(['+ 1', '- 1', '+ 100', '* 0 + 2'])}`;
    const set = () =>
      pick([`k = ${newKey()}`, `n = 7, k = ${newKey()}`, `id = ${newId()}`, `k = ${newKey()}, id = ${newId()}`]);
    const row = () =>
      `(${mysql.escape([1 + below(35), ...table.columns.slice(1).map((each) => generateValue(random, each))])})`;
    const rows = `INTO ${name} VALUES ${times(1, 4, row).join(', ')}`;
    const top = pick(['', ` LIMIT ${below(8)}`]);
    return oneOf(
      () =>
        `UPDATE ${name} SET ${set()}${where(own)} ORDER BY ${pick(['', `${orderTerm(own)}, `])}id${direction()}${top}`,
      () => `UPDATE ${name} SET k = ${newKey()}${where(own)}`,
      () => `UPDATE ${name} JOIN ${other.from} ON ${other.alias}.id = ${name}.n SET ${name}.k = ${other.alias}.k`,
      () => `${pick(['INSERT', 'INSERT IGNORE', 'REPLACE'])} ${rows}`,
      () => `INSERT ${rows} ON DUPLICATE KEY UPDATE ${pick(['n = VALUES(n)', 'k = VALUES(k)', set()])}`,
    );
  };

  return () => {
    aliases = 0;
    if (chance(8)) return { sql: move(), via: pick(['query', 'query', 'transaction']) };
    if (chance(15)) return { sql: write(), via: pick(['query', 'query', 'transaction']) };
    const via = pick(['query', 'query', 'query', 'execute', 'transaction', 'stream']);
    const make = pick([plain, plain, plain, latest, distinct, grouped, grouped, grouped, combined]);
    ctes = make === combined ? undefined : [];
    const made = make(source());
    return { ...made, sql: ctes?.length ? `WITH ${ctes.join(', ')} ${made.sql}` : made.sql, via };
  };
}
