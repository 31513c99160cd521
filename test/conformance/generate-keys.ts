import mysql from 'mysql2';
import { columnTypes, generateValue } from './generate-tables.ts';

const indexable = columnTypes.filter(({ family }) => family !== 'opaque');
const small = (count) => Array.from({ length: count }, (_, value) => value);

/** Tables with unique keys that lack the shard key, on columns of any type. A few seeds in a row use them all. */
export function generateKeyedTables(random, seed) {
  const key = random.pick([
    { type: 'INT', values: [-3, 0, 1, 2, 3, 4] },
    { type: 'VARCHAR(10)', values: ['a', 'A', 'b', 'c', 'dd'] },
  ]);
  const fixture = { ddl: [], tables: {} };
  const rules = {};
  const tables = ['ta', 'tb', 'tc'].map((name, index) => {
    const typeAt = (at) => indexable[(seed * 9 + index * 3 + at) % indexable.length];
    const columns = [
      { name: 'id', type: 'INT', values: small(9).slice(1) },
      { name: 'k', ...key },
      { name: 'n', type: 'INT', values: small(4), nullable: true },
      { name: 'rank_', type: 'INT', values: small(12), nullable: true },
      ...['a', 'b', 'c'].map((each, at) => ({ name: each, ...typeAt(at), nullable: true })),
    ];
    const part = ({ name, type }) => (/TEXT|BLOB|300/.test(type) ? `${name}(${1 + random.below(2)})` : name);
    const [a, b, c] = columns.slice(4).map(part);
    const definitions = columns.map((column) => `${column.name} ${column.type} ${column.nullable ? '' : 'NOT '}NULL`);
    if (index === 0) definitions[0] += ' AUTO_INCREMENT';
    const keys = [
      `PRIMARY KEY (${index === 2 ? 'id, k' : 'id'})`,
      `UNIQUE (${a})`,
      `UNIQUE (${b}, ${c})`,
      'UNIQUE (rank_)',
    ];
    fixture.ddl.push(`CREATE TABLE ${name} (${[...definitions, ...keys].join(', ')})`);
    fixture.tables[name] = { columns: columns.map((column) => column.name), rows: [] };
    for (const id of [1, 2, 3, 4]) {
      const values = [columns[4], columns[5]].map((column) => (id === 1 ? column.values[0] : null));
      fixture.tables[name].rows.push([
        id,
        random.pick(key.values),
        id % 3,
        id,
        ...values,
        random.pick(columns[6].values),
      ]);
    }
    rules[name] = { shardKey: 'k', shards: random.pick([2, 3, 5]), lookups: random.pick([[], ['id'], ['n', 'id']]) };
    return { name, columns };
  });
  return { fixture, rules, tables };
}

/** Makes statements that crowd on a few values of those keys. */
export function keyedStatementMaker(random, tables) {
  const { pick, chance, oneOf, times } = random;
  return () => {
    const { name, columns } = pick(tables);
    const other = pick(tables.filter((table) => table.name !== name));
    const value = (column) => mysql.escape(generateValue(random, column));
    const sparse = (column) => (column.nullable && chance(40) ? 'NULL' : value(column));
    const rows = `INTO ${name} VALUES ${times(1, 4, () => `(${columns.map(sparse).join(', ')})`).join(', ')}`;
    const comparable = columns.filter(({ family }) => /number|big|text|collated|time/.test(family ?? 'number'));
    const test = () => {
      const column = pick(comparable);
      const list = times(1, 3, () => mysql.escape(pick(column.values)));
      return chance(50) ? `${column.name} = ${list[0]}` : `${column.name} IN (${list.join(', ')})`;
    };
    const where = ` WHERE ${pick([test(), test(), `${test()} AND ${test()}`, `${test()} OR ${test()}`, 'TRUE'])}`;
    const assignment = (column = pick(columns.slice(1))) =>
      pick([
        `${column.name} = ${value(column)}`,
        `${column.name} = ${value(column)}`,
        'rank_ = rank_ + 1',
        'n = n + 1',
      ]);
    const copied = (some) => some.map((column) => `${column.name} = VALUES(${column.name})`).join(', ');
    const onDuplicate = () =>
      ` ON DUPLICATE KEY UPDATE ${pick([assignment(), copied([pick(columns)]), copied(columns), copied(columns.slice(2))])}`;
    const order = ` ORDER BY ${pick(['id, k', 'id DESC, k', 'rank_ DESC, id, k'])}${pick(['', ' LIMIT 2'])}`;
    const selected = `INTO ${name} (id, k, rank_) SELECT id + ${pick([0, 1, 20])}, k, rank_ + ${pick([0, 1, 20])} FROM ${other.name} ORDER BY id, k`;
    const sql = oneOf(
      () => `${pick(['INSERT', 'INSERT IGNORE', 'REPLACE'])} ${rows}`,
      () => `${pick(['INSERT IGNORE', 'REPLACE'])} ${rows}`,
      () => `INSERT ${rows}${onDuplicate()}`,
      () => `INSERT ${rows}${onDuplicate()}`,
      () => `${pick(['INSERT', 'INSERT IGNORE', 'REPLACE'])} ${selected}`,
      () => `UPDATE ${pick(['', '', 'IGNORE '])}${name} SET ${assignment()}${where}${order}`,
      () => `DELETE FROM ${name}${where}${pick(['', order])}`,
      () => `DELETE ${name} FROM ${name} JOIN ${other.name} x ON x.rank_ = ${name}.id WHERE x.n = ${random.below(3)}`,
      () => `SELECT ${pick(['*', '*', 'COUNT(*)'])} FROM ${name}${where}${pick(['', '', ' FOR UPDATE'])}`,
    );
    return { sql, via: pick(['query', 'query', 'transaction']) };
  };
}
