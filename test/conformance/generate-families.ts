import mysql from 'mysql2';

const upTo = (count) => Array.from({ length: count }, (_, at) => at + 1);

/** What of the root its children refer to. Seeds in a row take each in turn. */
const rootKeys = [
  { columns: { id: 'INT' }, values: upTo(6).map((id) => [id]) },
  { columns: { code: 'VARCHAR(8)' }, values: ['a', 'b', 'c', 'd', 'e', 'A', 'B'].map((code) => [code]) },
  { columns: { k: 'INT', no: 'INT' }, values: upTo(6).map((no) => [no % 5, no]) },
  { columns: { code: 'VARCHAR(8)', no: 'INT' }, values: [...'abcdeA'].map((code, at) => [code, (at % 5) + 1]) },
  { columns: { k: 'INT' }, values: upTo(6).map((k) => [k % 6]), unique: 'k' },
];

/**
 * A root `ta` with children `tb` and `tc`, a grandchild `td` under `tc`, whose key has its foreign key in it, and `te`,
 * which is split like the root.
 */
export function generateFamily(random, seed) {
  const { columns: referred, values, unique } = rootKeys[(seed - 1) % rootKeys.length];
  const names = Object.keys(referred);
  const link = names.map((name) => `a_${name}`);
  const linkColumns = (nullable) =>
    names.map((name, at) => ({
      name: link[at],
      type: referred[name],
      values: values.map((value) => value[at]),
      nullable,
    }));
  const int = (name, count, more = {}) => ({ name, type: 'INT', values: upTo(count), ...more });
  const rule = (nullable) => random.pick(['CASCADE', 'CASCADE', 'RESTRICT', ...(nullable ? ['SET NULL'] : [])]);
  const foreignKey = (own, parent, theirs, nullable) =>
    `FOREIGN KEY (${own}) REFERENCES ${parent} (${theirs}) ON DELETE ${rule(nullable)} ON UPDATE ${rule(nullable)}`;
  const [n, rank] = [int('n', 3, { nullable: true }), int('rank_', 9, { nullable: true })];
  const first = values.slice(0, 4);
  const tables = [
    {
      name: 'ta',
      columns: [
        int('id', 6),
        { ...int('k', 6), values: [0, 1, 2, 3, 4, 5] },
        int('no', 6),
        { name: 'code', type: 'VARCHAR(8)', values: [...'abcdeAB'] },
        n,
      ],
      keys: ['PRIMARY KEY (id)', ...(names[0] === 'id' ? [] : [`UNIQUE (${unique ?? names})`])],
      rows: upTo(4).map((id) => [id, id, id, 'abcd'[id - 1], id % 3]),
      order: 'id',
    },
    {
      name: 'tb',
      columns: [int('id', 9), ...linkColumns(true), n, rank],
      keys: ['PRIMARY KEY (id)', 'UNIQUE (rank_)', foreignKey(link, 'ta', names, true)],
      rows: [...first, first[0], names.map(() => null)].map((value, at) => [at + 1, ...value, at % 3, at + 1]),
      order: 'id',
      joins: { table: 'ta', on: link.map((name, at) => [name, names[at]]) },
    },
    {
      name: 'tc',
      columns: [...linkColumns(false), int('line', 3), n],
      keys: [`PRIMARY KEY (${link}, line)`, foreignKey(link, 'ta', names, false)],
      rows: [...first.slice(0, 3).map((value) => [...value, 1, 1]), [...first[0], 2, 2]],
      order: `${link}, line`,
      joins: { table: 'ta', on: link.map((name, at) => [name, names[at]]) },
    },
    {
      name: 'td',
      columns: [int('id', 9), ...linkColumns(true), int('line', 2, { nullable: true }), n, rank],
      keys: ['PRIMARY KEY (id)', 'UNIQUE (rank_)', foreignKey([...link, 'line'], 'tc', [...link, 'line'], true)],
      rows: [...first.slice(0, 2), first[0]].map((value, at) => [at + 1, ...value, 1, at, at + 1]),
      order: 'id',
      joins: { table: 'tc', on: [...link, 'line'].map((name) => [name, name]) },
    },
    { name: 'te', columns: [int('k', 5), n], keys: ['PRIMARY KEY (k)'], rows: upTo(3).map((k) => [k, k]), order: 'k' },
  ];
  const fixture = { ddl: [], tables: {}, probes: [] };
  for (const { name, columns, keys, rows, joins } of tables) {
    const definitions = columns.map((column) => `${column.name} ${column.type} ${column.nullable ? '' : 'NOT '}NULL`);
    if (name === 'ta' || name === 'tb') definitions[0] += ' AUTO_INCREMENT';
    fixture.ddl.push(`CREATE TABLE ${name} (${[...definitions, ...keys].join(', ')})`);
    fixture.tables[name] = { columns: columns.map((column) => column.name), rows };
    // A row that is not with its parent drops out of the join, and one whose entry is stale out of the lookup.
    if (joins)
      fixture.probes.push(`SELECT COUNT(*) FROM ${name} x JOIN ${joins.table} y ON ${joining(joins, 'x', 'y')}`);
    for (const some of columns.includes(rank) ? ['1, 4, 7', '2, 5, 8', '3, 6, 9'] : [])
      fixture.probes.push(`SELECT COUNT(*) FROM ${name} WHERE rank_ IN (${some})`);
  }
  const split = { shardKey: 'k', shards: random.pick([3, 4, 5]) };
  const rules = { ta: split, tb: { parent: 'ta' }, tc: { parent: 'ta' }, td: { parent: 'tc' }, te: split };
  return { fixture, rules, tables };
}

function joining({ on }, child, parent) {
  return on.map(([own, theirs]) => `${child}.${own} = ${parent}.${theirs}`).join(' AND ');
}

/** Makes statements that move parents, give children others, and read along the keys. */
export function familyStatementMaker(random, tables) {
  const { pick, chance, oneOf, times } = random;
  const [root, , , grandchild] = tables;
  const value = (column) => (column.nullable && chance(12) ? 'NULL' : mysql.escape(pick(column.values)));
  /** The columns of a link mostly take the values of one parent. */
  const valuesOf = (columns) => {
    const at = random.below(5);
    return columns.map((column) =>
      /^a_/.test(column.name) && chance(90) ? mysql.escape(column.values[at]) : value(column),
    );
  };
  const linkOf = ({ columns, joins }) => columns.filter(({ name }) => joins?.on.some(([own]) => own === name));
  const equations = (columns, prefix = '') =>
    valuesOf(columns).map((sql, at) => `${prefix}${columns[at].name} = ${sql}`);
  const someColumns = (table) => (table.joins && chance(60) ? linkOf(table) : [pick(table.columns)]);
  const test = (table, prefix = '') => {
    const column = pick(table.columns);
    const equal = () => `(${equations(someColumns(table), prefix).join(' AND ')})`;
    return oneOf(
      equal,
      equal,
      () => `(${equal()} OR ${equal()})`,
      () => `${prefix}${column.name} IN (${times(1, 3, () => value(column))})`,
      () => 'TRUE',
    );
  };

  const write = () => {
    const table = pick([root, ...tables.slice(0, 4)]);
    const { name, columns, order } = table;
    const rows = `INTO ${name} VALUES ${times(1, 3, () => `(${valuesOf(columns)})`)}`;
    const copied = (some) => some.map((column) => `${column.name} = VALUES(${column.name})`);
    const assignment = () =>
      table === root && chance(50) ? pick(['k = k + 1', 'k = 5 - k', 'k = 0']) : equations(someColumns(table));
    const ordered = ` WHERE ${test(table)} ORDER BY ${order}${pick(['', '', ' LIMIT 2'])}`;
    const link = linkOf(tables[1]).map((column) => column.name);
    return oneOf(
      () => `${pick(['INSERT', 'INSERT IGNORE', 'REPLACE'])} ${rows}`,
      () => `INSERT ${rows} ON DUPLICATE KEY UPDATE ${pick(['n = n + 1', copied(columns), copied(columns.slice(1))])}`,
      () => `UPDATE ${pick(['', '', 'IGNORE '])}${name} SET ${assignment()}${ordered}`,
      () => `UPDATE ${name} SET ${assignment()}${ordered}`,
      () => `DELETE FROM ${name}${ordered}`,
      () =>
        `${pick(['INSERT', 'INSERT IGNORE', 'REPLACE'])} INTO tb (id, ${link}) SELECT id + ${pick([0, 2, 20])}, ${tables[1].joins.on.map(([, theirs]) => theirs)} FROM ta WHERE ${test(root)} ORDER BY id`,
      () => `UPDATE tb x JOIN ta y ON ${joining(tables[1].joins, 'x', 'y')} SET x.n = y.k WHERE ${test(root, 'y.')}`,
    );
  };

  const read = () => {
    const child = pick(tables.slice(1, 4));
    const parent = tables.find(({ name }) => name === child.joins.table);
    const on = joining(child.joins, 'x', 'y');
    const where = `WHERE ${pick([test(child, 'x.'), test(parent, 'y.')])}`;
    const [[own, theirs]] = child.joins.on;
    const join = pick(['JOIN', 'LEFT JOIN', 'RIGHT JOIN']);
    const linked = child.joins.on.map(([name]) => name);
    const siblings = linkOf(tables[1]).map(({ name }) => name);
    return oneOf(
      () =>
        `SELECT ${pick(['*', '*', 'COUNT(*)'])} FROM ${child.name} WHERE ${test(child)}${pick(['', '', ' FOR UPDATE'])}`,
      () => `SELECT x.*, y.n FROM ${child.name} x ${join} ${parent.name} y ON ${on} ${where}`,
      () =>
        `SELECT y.n, COUNT(*), SUM(x.n) FROM ${child.name} x ${join} ${parent.name} y ON x.${own} = y.${theirs} ${where} GROUP BY y.n`,
      () => `SELECT COUNT(*), SUM(n) FROM ${child.name} GROUP BY ${linked}`,
      () =>
        `SELECT * FROM ${parent.name} y WHERE ${pick(['', 'NOT '])}EXISTS (SELECT 1 FROM ${child.name} x WHERE ${on} AND ${test(child, 'x.')})`,
      () =>
        `SELECT y.n, (SELECT SUM(x.n) FROM ${child.name} x WHERE ${on}) s FROM ${parent.name} y WHERE ${test(parent, 'y.')}`,
      () =>
        `SELECT * FROM ${parent.name} WHERE ${theirs} ${pick(['', 'NOT '])}IN (SELECT ${own} FROM ${child.name} WHERE ${test(child)})`,
      () =>
        `SELECT * FROM ${child.name} WHERE ${own} ${pick(['', 'NOT '])}IN (SELECT ${theirs} FROM ${parent.name} WHERE ${test(parent)})`,
      () => `SELECT tb.id, tc.line FROM tb ${join} tc USING (${siblings})`,
      () => `SELECT COUNT(*) FROM tb NATURAL JOIN td`,
      () =>
        `SELECT y.n, x.total FROM ${parent.name} y ${join} (SELECT ${linked}, SUM(n) total FROM ${child.name} GROUP BY ${linked}) x ON ${on}`,
      () =>
        `SELECT SUM(x.n) s FROM ${child.name} x ${join} ${parent.name} y ON ${on} GROUP BY ${child.joins.on.map(([, name]) => `y.${name}`)} HAVING COUNT(*) < 2`,
      () => `SELECT n, COUNT(*) OVER (PARTITION BY ${pick([own, linked])}) c FROM ${child.name}`,
      () =>
        `SELECT z.id, x.line, y.id a, te.n FROM td z ${join} tc x ON ${joining(grandchild.joins, 'z', 'x')} JOIN ta y ON ${joining(tables[2].joins, 'x', 'y')} ${join} te ON te.k = y.k WHERE ${pick([test(root, 'y.'), test(tables[4], 'te.')])}`,
    );
  };
  // Naming every table has the judge compare and restore them all, since a write may cascade.
  return () => ({
    sql: chance(65) ? `${write()} /* ta tb tc td */` : read(),
    via: pick(['query', 'query', 'transaction']),
  });
}
