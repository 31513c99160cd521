import { isMariaDb } from '../support/mysql.ts';

const words = ['', 'a', 'A', 'a ', 'á', 'ab', 'Ab', 'b', 'B', 'z', "o'k", 'a\\b', '10', '9'];
const wide = [...words, '订单', '😀'];
const bytes = [[], [0], [97], [65], [97, 0], [97, 32], [255, 254], [39, 92]].map((each) => Buffer.from(each));
const times = [
  '2020-01-01 00:00:00',
  '2020-01-01 00:00:00.000001',
  '2020-01-01 00:00:00.5',
  '2021-06-30 23:59:59',
  '1999-12-31 12:00:00',
];

/** Each is a family, a type, and values that crowd together or lie at its edges. */
export const columnTypes = [
  ['number', 'TINYINT', [-128, -1, 0, 1, 2, 127]],
  ['number', 'TINYINT(1)', [0, 1]],
  ['number', 'SMALLINT UNSIGNED', [0, 1, 2, 3, 65535]],
  ['number', 'MEDIUMINT', [-5, 0, 1, 7]],
  ['number', 'INT', [-2147483648, -1, 0, 1, 2, 3, 10]],
  ['other', 'INT(5) ZEROFILL', [0, 1, 42]],
  ['big', 'BIGINT', ['-9223372036854775808', '9007199254740993', '9007199254740992', 0, 1]],
  ['big', 'BIGINT UNSIGNED', ['18446744073709551615', '18446744073709551614', 0, 1]],
  ['number', 'DECIMAL(10,2)', ['-0.01', '0.00', '0.10', '1.00', '2.35', '99999999.99']],
  ['big', 'DECIMAL(40,20)', ['0.00000000000000000001', '1.00000000000000000001', '1', '-12345678901234567890.5']],
  ['float', 'FLOAT', [1234567, 1234568, 0.1, -2.5, 0]],
  ['float', 'DOUBLE', [0.1, 0.30000000000000004, 0.3, -1.5, 1e3]],
  ['float', 'DOUBLE(8,2)', [0.25, 1.5, -3.75]],
  ['other', 'BIT(1)', [0, 1]],
  ['other', 'BIT(12)', [0, 1, 255, 256, 4095]],
  ['other', 'YEAR', [0, 1901, 2020, 2155]],
  ['time', 'DATE', ['2020-01-01', '2020-02-29', '1000-01-01', '9999-12-31', '2021-06-30']],
  ['time', 'DATETIME', [times[0], times[3], times[4]]],
  ['time', 'DATETIME(6)', times],
  ['time', 'TIMESTAMP(6)', times],
  ['other', 'TIME(3)', ['-838:59:59', '-01:00:00', '-00:00:00.5', '00:00:00', '09:00:00', '100:00:00']],
  ['text', 'CHAR(4)', words],
  ['text', 'VARCHAR(20)', wide],
  ['text', 'VARCHAR(300)', wide],
  ['text', 'TEXT', wide],
  ['collated', 'VARCHAR(20) COLLATE utf8mb4_bin', wide],
  ['collated', 'VARCHAR(20) COLLATE utf8mb4_unicode_ci', words],
  ['collated', `VARCHAR(20) COLLATE ${isMariaDb ? 'utf8mb4_general_nopad_ci' : 'utf8mb4_0900_as_ci'}`, words],
  ['collated', 'VARCHAR(20) COLLATE latin1_swedish_ci', words],
  ['collated', 'VARCHAR(20) COLLATE utf16_general_ci', words],
  ['collated', 'MEDIUMTEXT COLLATE utf8mb4_bin', wide],
  ['other', 'BINARY(3)', bytes],
  ['other', 'VARBINARY(8)', bytes],
  ['other', 'BLOB', bytes],
  ['other', "ENUM('z', 'a', 'm', '1')", ['z', 'a', 'm']],
  ['other', "SET('z', 'a', 'm')", ['', 'z', 'a', 'z,a', 'a,m']],
  ['opaque', 'JSON', ['{"a": 1}', '[1, "é"]', 'null', '"😀"']],
  ['opaque', 'POINT', [1, 2].map((x) => ({ toSqlString: () => `POINT(${x}, 0.1)` }))],
  ...(isMariaDb
    ? [
        ['other', 'UUID', ['123e4567-e89b-12d3-a456-426655440000', '023e4567-e89b-12d3-a456-526655440000']],
        ['other', 'INET6', ['::1', '2001:db8::ff', '::ffff:1.2.3.4']],
      ]
    : [
        ['collated', 'VARCHAR(20) COLLATE utf8mb4_0900_bin', wide],
        ['collated', 'CHAR(4) COLLATE utf8mb4_general_ci', words],
      ]),
].map(([family, type, values]) => ({ family, type, values }));

const keyTypes = [
  { family: 'number', type: 'INT', values: [-3, 0, 1, 2, 3, 4, 8, 12] },
  { family: 'number', type: 'BIGINT', values: [0, 1, 2, 6, 7] },
  { family: 'text', type: 'VARCHAR(10)', values: ['a', 'A', 'a ', 'b', 'B', 'c', 'dd', 'á'] },
];

/** Four tables, each with a unique `id`, a key `k`, a small number `n` and columns of any type. Some have no rows. */
export function generateTables(random, seed) {
  const key = random.pick(keyTypes);
  const shards = random.pick([2, 3, 4, 7]);
  const fixture = { ddl: [], tables: {} };
  const rules = {};
  const tables = ['ta', 'tb', 'tc', 'td'].map((name, index) => {
    // Any two seeds in a row use every type between them.
    const typeAt = (at) => columnTypes[((seed * 20 + index * 5 + at) * 7) % columnTypes.length];
    const columns = [
      { name: 'id', family: 'number', type: 'INT', values: [1, 2, 3, 5, 8, 13] },
      { name: 'k', ...key },
      { name: 'n', family: 'number', type: 'INT', values: [0, 1, 2, 3, 4], nullable: true },
      ...random.times(5, 5, (at) => ({ name: `${name[1]}${at}`, ...typeAt(at), nullable: random.chance(70) })),
    ];
    const definitions = columns.map(
      (column) => `${column.name} ${column.type} ${column.nullable ? 'NULL' : 'NOT NULL'}`,
    );
    const isNumbered = (seed + index) % 2 === 0;
    if (isNumbered) definitions[0] += ' AUTO_INCREMENT';
    const primaryKey = isNumbered ? 'id' : 'id, k';
    fixture.ddl.push(`CREATE TABLE ${name} (${definitions.join(', ')}, PRIMARY KEY (${primaryKey}), KEY (k, n))`);
    const count = index === 0 ? 30 : random.pick([0, 2, 12, 12, 25]);
    const rows = random.times(count, count, (at) => [
      at + 1,
      ...columns.slice(1).map((column) => generateValue(random, column)),
    ]);
    fixture.tables[name] = { columns: columns.map((column) => column.name), rows };
    const rule =
      index < 2
        ? { shardKey: 'k', shards }
        : random.pick([{ shardKey: 'id', shards: 3 }, { shardKey: 'k', shards: 5 }, { broadcast: true }, undefined]);
    if (rule) rules[name] = rule;
    return { name, columns };
  });
  return { fixture, rules, tables };
}

export function generateValue(random, { nullable, values }) {
  return nullable && random.chance(20) ? null : random.pick(values);
}
