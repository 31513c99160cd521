import fc from 'fast-check';
import { isMariaDb, isMysqlFrom } from '../support/mysql.ts';

// For every column type, SQL for values that a copy through text or JavaScript might change. They are stored under
// `laxSession`, which turns a value that does not fit into the nearest one that does.

export const laxSession = "sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'";

/** A zone that skips 02:00 to 03:00 on 31 March 2024, and has 02:00 to 03:00 twice on 27 October. */
export const summerZone = {
  name: 'Summer',
  install: `INSERT INTO mysql.time_zone VALUES (9001, 'N'); INSERT INTO mysql.time_zone_name VALUES ('Summer', 9001);
    INSERT INTO mysql.time_zone_transition_type VALUES (9001, 0, 3600, 0, 'W'), (9001, 1, 7200, 1, 'S');
    INSERT INTO mysql.time_zone_transition VALUES (9001, 1711846800, 1), (9001, 1729990800, 0)`,
};

const between = (min, max) => fc.integer({ min, max });
const digits = (count, max) => between(0, max).map((number) => String(number).padStart(count, '0'));
const hex = (bytes) => `x'${Buffer.from(bytes).toString('hex')}'`;
const quoted = (text) => `_utf8mb4 ${hex(text)}`;
const bytes = (maxLength) => fc.uint8Array({ maxLength }).map(hex);
const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 6 }),
  fc.string({ unit: fc.constantFrom(...'aAé \'"\\,?$.*[]{}:\0\n😀'), maxLength: 6 }),
);
const unsigned = fc.oneof(
  fc.bigInt(0n, 2n ** 64n - 1n),
  fc.bigInt(0n, 300n),
  fc.bigInt(2n ** 64n - 4n, 2n ** 64n - 1n),
);
const signed = fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.bigInt(-300n, 300n));
const decimal = fc.stringMatching(/^-?[1-9]\d{0,34}\.\d{0,30}$|^-?\d\.\d{1,3}0$/);
const exponent = (number) => (Object.is(number, -0) ? '-0e0' : number.toExponential());
const finite = { noNaN: true, noDefaultInfinity: true };
const double = fc
  .oneof(
    fc.double(finite),
    fc.float(finite),
    between(-1e9, 1e9).map((number) => number / 1000),
    fc.constantFrom(
      -0,
      0,
      5e-324,
      -1.2345678901234568e-15,
      -1.2345678901234567e-200,
      1e-45,
      0.1,
      0.1 + 0.2,
      1234567,
      1234568,
      1e15,
      19.9,
      Number.MAX_VALUE,
    ),
  )
  .map(exponent);
const day = fc.oneof(
  fc.tuple(digits(4, 9999), digits(2, 12), digits(2, 31)).map((parts) => parts.join('-')),
  fc.stringMatching(/^(0000|2020|9999)-(00|01|02|03|12)-(00|01|29|30|31)$/),
  fc.constant('0000-00-00'),
);
const clock = (maxHours) =>
  fc
    .tuple(digits(2, maxHours), digits(2, 59), digits(2, 58), digits(6, 999_999))
    .map(([h, m, s, f]) => `${h}:${m}:${s}.${f}`);
const date = day.map((text) => `'${text}'`);
const dateTime = fc.tuple(day, fc.oneof(clock(23), fc.constant('00:00:00'))).map((parts) => `'${parts.join(' ')}'`);
const time = fc.tuple(fc.constantFrom('', '-'), fc.oneof(clock(838), clock(0))).map((parts) => `'${parts.join('')}'`);
const near = (seconds) => between(-10, 10).map((steps) => seconds + steps * 900);
const timestamp = fc.oneof(
  fc
    .tuple(
      fc.oneof(between(1, 2 ** 31 - 2), near(1711846800), near(1729990800), near(1729990800)),
      fc.constantFrom('0', '000001', '4'),
    )
    .map((parts) => `FROM_UNIXTIME(${parts.join('.')})`),
  fc.constantFrom("'0000-00-00'", 'FROM_UNIXTIME(1)', 'FROM_UNIXTIME(2147483647)'),
);
const inCharset = (charset, ...unusual) =>
  fc.oneof(
    text.map((each) => `CONVERT(${quoted(each)} USING ${charset})`),
    bytes(4),
    fc.constantFrom("''", "'a'", "'A'", "'a '", ...unusual.map((each) => `_${charset} x'${each}'`)),
  );
const point = fc.tuple(between(-89, 89), fc.double({ min: -89, max: 89, noNaN: true })).map((pair) => pair.join(' '));
const geometry = fc
  .tuple(point, point, fc.constantFrom(0, 4326))
  .chain(([a, b, srid]) =>
    fc.constantFrom(...[`POINT(${a})`, `LINESTRING(${a},${b})`].map((wkt) => `ST_GeomFromText('${wkt}', ${srid})`)),
  );

/** Members that only a column gives. `jsonColumns` makes the table. */
const columnMembers = {
  tiny: ['TINYBLOB', "x'00ff'"],
  plain: ['BLOB', "REPEAT(x'fe27', 100)"],
  medium: ['MEDIUMBLOB', "''"],
  large: ['LONGBLOB', "x'5c'"],
  fixed: ['BINARY(3)', "x'01'"],
  wider: ['BINARY(16)', "x'ff'"],
  flag: ['BIT(1)', '1'],
  bits: ['BIT(64)', "x'fffffffffffffffe'"],
  year: ['YEAR', '2020'],
  stamp: ['TIMESTAMP(3)', "'2024-10-27 02:30:00.5'"],
  skipped: ['TIMESTAMP', "'2024-03-31 02:30:00'"],
  never: ['TIMESTAMP', "'0000-00-00'"],
  price: ['DECIMAL(10,2)', '19.9'],
  place: ['POINT', 'POINT(0.1, 2)'],
};
export const jsonColumns = `CREATE TABLE json_columns (${Object.entries(columnMembers).map(([name, [type]]) => `${name} ${type}`)});
  INSERT INTO json_columns VALUES (${Object.values(columnMembers).map(([, value]) => value)})`;

const { document } = fc.letrec((tie) => ({
  document: fc.oneof({ maxDepth: 4, depthSize: 'medium' }, tie('member'), tie('array'), tie('object')),
  array: fc.array(tie('document'), { maxLength: 5 }).map((members) => `JSON_ARRAY(${members})`),
  object: fc
    .array(fc.tuple(text.map(quoted), tie('document')), { maxLength: 5 })
    .map((pairs) => `JSON_OBJECT(${pairs})`),
  member: fc
    .oneof(
      text.map(quoted),
      fc.constantFrom("'2020-01-02'", "'base64:type15:YQ=='", "'null'", 'TRUE', '12.', '0.', '0.00', '1 / 3'),
      signed.map((number) => `CAST(${number} AS SIGNED)`),
      unsigned.map((number) => `CAST(${number} AS UNSIGNED)`),
      decimal,
      double,
      bytes(80),
      date.map((sql) => `CAST(${sql} AS DATE)`),
      dateTime.map((sql) => `CAST(${sql} AS DATETIME(6))`),
      time.map((sql) => `CAST(${sql} AS TIME(6))`),
      fc.constant('NULL'),
      { weight: 3, arbitrary: fc.constantFrom(...Object.keys(columnMembers)) },
    )
    .map((sql) => `JSON_EXTRACT(JSON_ARRAY(${sql}), '$[0]')`),
}));

const members = (count) => Array.from({ length: count }, (_, at) => `'${count - at}'`);

/** Each has a `type` as in DDL, and `values`. Those that can be a whole key have `key`. */
export const valueSamples = [
  ...[
    ['TINYINT', signed],
    ['INT(6) ZEROFILL', unsigned],
    ['BIGINT', signed],
    ['BIGINT UNSIGNED', unsigned],
    ['DECIMAL(65,30)', decimal],
    ['DECIMAL(6,2) ZEROFILL', decimal],
    ['FLOAT', double],
    ['FLOAT(12,3)', double],
    ['DOUBLE', double],
    ['DOUBLE(30,9)', double],
    ['BIT(9)', between(0, 511)],
    ['BIT(64)', unsigned],
    ['YEAR', fc.oneof(between(1901, 2155), fc.constantFrom(0, 2000))],
    ["ENUM('2', '0', '', 'a,b', '1')", between(0, 5)],
    [`SET(${members(5)})`, between(0, 31)],
    [`SET(${members(64)})`, unsigned],
    ['DATE', date],
    ['DATETIME', dateTime],
    ['DATETIME(6)', dateTime],
    ['TIME', time],
    ['TIME(6)', time],
    ['TIMESTAMP', timestamp],
    ['TIMESTAMP(6)', timestamp],
    ['VARCHAR(9) CHARSET utf8mb4', inCharset('utf8mb4')],
    ['CHAR(9) COLLATE utf8mb3_bin', inCharset('utf8mb3')],
    ['VARCHAR(9) COLLATE latin1_german2_ci', inCharset('latin1', '81', 'e4')],
    ['VARCHAR(9) CHARSET ascii', inCharset('ascii')],
    ['VARCHAR(9) CHARSET sjis', inCharset('sjis', '5c', '815f', '955c')],
    ['VARCHAR(9) CHARSET cp932', inCharset('cp932', '8790', '81e0', 'ed40', 'fa5c')],
    ['VARCHAR(9) CHARSET gbk', inCharset('gbk', 'bf5c', 'a140')],
    ['CHAR(9) CHARSET utf16', inCharset('utf16')],
    ['VARCHAR(9) CHARSET utf32', inCharset('utf32')],
    ['VARCHAR(9) CHARSET ucs2', inCharset('ucs2', 'd800')],
    ['BINARY(3)', bytes(3)],
    ['VARBINARY(9)', fc.oneof(bytes(9), fc.constantFrom("'a'", "'a '", "'a\\0'"))],
    ...(isMariaDb
      ? [
          ['YEAR(2)', between(1901, 2155)],
          ['UUID', fc.uuid({ version: [1, 4, 7] }).map((each) => `'${each}'`)],
          ['INET4', fc.ipV4().map((each) => `'${each}'`)],
          ['INET6', fc.oneof(fc.ipV6(), fc.constantFrom('::ffff:1.2.3.4', '::1.2.3.4')).map((each) => `'${each}'`)],
        ]
      : []),
  ].map(([type, values]) => ({ type, values, key: true })),
  ...[
    ['TEXT CHARSET cp932', inCharset('cp932', '8790')],
    ['LONGTEXT CHARSET utf8mb4', inCharset('utf8mb4')],
    ['BLOB', bytes(300)],
    ['GEOMETRY', geometry],
    ...(isMariaDb
      ? [['JSON', fc.json().map((each) => quoted(` ${each}`))]]
      : [['JSON', document.map((sql) => `(SELECT ${sql} FROM json_columns)`)]]),
    ...(!(await isMysqlFrom(9))
      ? []
      : [
          [
            'VECTOR(3)',
            fc
              .array(fc.float(finite), { minLength: 1, maxLength: 3 })
              .map((each) => hex(new Float32Array(each).buffer)),
          ],
        ]),
  ].map(([type, values]) => ({ type, values, key: false })),
];

/** SQL that shows all that is stored in a column, by other means than the codec's. */
export function storedSql(type, column) {
  if (/^(FLOAT|DOUBLE)/.test(type)) return `CONCAT(JSON_ARRAY(CAST(${column} AS DOUBLE)), ' ', ATAN2(${column}, -1))`;
  if (/^(ENUM|SET|BIT)/.test(type)) return `CONCAT(HEX(CONCAT(${column})), ' ', ${column} | 0)`;
  if (type === 'YEAR(2)') return `CONCAT(CAST(${column} AS DATE))`;
  if (type.startsWith('TIMESTAMP')) return `CONCAT_WS(' ', ${column} IS NULL, UNIX_TIMESTAMP(${column}))`;
  if (type !== 'JSON' || isMariaDb) return `HEX(CAST(${column} AS BINARY))`;
  const types = (path) =>
    `(SELECT JSON_ARRAYAGG(JSON_TYPE(v)) FROM JSON_TABLE(${column}, '${path}' COLUMNS (v JSON PATH '$')) AS m)`;
  return `CONCAT_WS(' ', ${column}, JSON_TYPE(${column}), ${types('$**.*')}, ${types('$**[*]')})`;
}
