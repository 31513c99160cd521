import fc from 'fast-check';
import mysql from 'mysql2/promise';
import t from 'tap';
import { flavorOf } from '../../src/mysql/flavor.ts';
import { codecOf, exactSession, literalOf, typeOfField } from '../../src/mysql/values/index.ts';
import { isMariaDb, startMysql } from '../support/mysql.ts';
import { jsonColumns, laxSession, storedSql, summerZone, valueSamples } from './value-samples.ts';

const seed = Number(process.env.SEED ?? 1);
const server = await startMysql();
const uri = await server.createDatabase();
await server.query(summerZone.install);

async function connect(settings) {
  const connection = await mysql.createConnection({ uri, multipleStatements: true });
  await connection.query(`SET ${settings}`);
  const raw = async (sql) => (await connection.query({ sql, rowsAsArray: true, typeCast: false }))[0];
  const text = async (sql) => (await raw(sql)).map((row) => row.map((bytes) => bytes?.toString() ?? null));
  return { connection, raw, text, column: async (sql) => (await text(sql)).flat() };
}
const lax = await connect(laxSession);
const exact = await connect(exactSession);
const caller = await connect(`sql_mode = 'TRADITIONAL,ONLY_FULL_GROUP_BY', time_zone = '${summerZone.name}'`);
t.teardown(async () => {
  for (const { connection } of [lax, exact, caller]) await connection.end();
  await server.stop();
});
const flavor = flavorOf((await lax.column('SELECT @@version'))[0]);
await lax.raw(jsonColumns);

/** Makes the table `original`, with these values in `v`, and an empty `copy`. Gives the codec and what it selects. */
async function store(type, values, key = false) {
  await lax.raw(`DROP TABLE IF EXISTS original, copy;
    CREATE TABLE original (id INT PRIMARY KEY, v ${type} NULL, other INT INVISIBLE ${key ? ', KEY (v)' : ''}); CREATE TABLE copy LIKE original;
    INSERT IGNORE INTO original VALUES ${values.map((sql, id) => `(${id}, ${sql})`)}`);
  const [[dataType, columnType, collation]] = await lax.text(`SELECT data_type, column_type, collation_name
    FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'original' AND column_name = 'v'`);
  const codec = codecOf({ dataType, columnType, collation });
  // As from several shards: a sorted UNION keeps its values in a table, whose columns may be too narrow.
  const halves = [0, 1].map((half) => `SELECT ${codec.select('v')}, id FROM original WHERE id % 2 = ${half}`);
  const selected = (await caller.raw(`${halves.join(' UNION ALL ')} ORDER BY id`)).map(([bytes]) => bytes);
  const stored = (table) => lax.column(`SELECT ${storedSql(type, 'v')} FROM ${table} ORDER BY id`);
  return { codec, selected, stored };
}

const holds = { '=': (n) => n === 0, '<': (n) => n < 0, '<=': (n) => n <= 0, '>': (n) => n > 0, '>=': (n) => n >= 0 };

for (const { type, values, key } of valueSamples) {
  await t.test(type.slice(0, 40), async (t) => {
    const samples = fc.sample(values, { seed, numRuns: type === 'JSON' ? 300 : 60 });
    const { codec, selected, stored } = await store(type, [...samples, 'NULL'], key);
    const wanted = await stored('original');
    t.equal(selected.length, samples.length + 1);
    t.ok(selected.every((bytes) => bytes === null || (codec.accepts(bytes) && bytes.length <= codec.maxBytes)));

    // Each value is stored with no more arranged than it says that it needs.
    for (const [id, bytes] of selected.entries()) {
      const needs = bytes ? codec.needs(bytes, flavor) : [];
      await (needs.some((need) => need !== 'ignore') ? exact : caller).raw(
        `INSERT ${needs.includes('ignore') ? 'IGNORE' : ''} INTO copy VALUES (${id}, ${literalOf(codec, bytes, flavor)})`,
      );
    }
    t.strictSame(await stored('copy'), wanted, 'literals store the same values');

    const digests = (table) => exact.column(`SELECT ${codec.digest('v')} FROM ${table} ORDER BY id`);
    const classes = (list) => list.map((each) => list.indexOf(each));
    t.strictSame(await digests('copy'), await digests('original'));
    t.strictSame(classes(await digests('original')), classes(wanted), 'digests differ where values do');

    if (codec.render) {
      const literals = await exact.column(`SELECT ${codec.render('v')} FROM original ORDER BY id`);
      t.notMatch(literals.join(' '), ',');
      await exact.raw(
        `DELETE FROM copy; INSERT IGNORE INTO copy VALUES ${literals.map((sql, id) => `(${id}, ${sql})`)}`,
      );
      t.strictSame(await stored('copy'), wanted, 'so do the literals that the server writes');
    }
    if (!key) return;

    // A value's rank is its place in the server's own order. A TIMESTAMP's is that of its instant.
    const sorted = type.startsWith("SET('64") ? 'v | 0' : 'v';
    const ranks = (await lax.column(`SELECT DENSE_RANK() OVER (ORDER BY ${sorted}) FROM original ORDER BY id`)).map(
      Number,
    );
    const ids = [...selected.keys()].filter((id) => selected[id] !== null);
    if (codec.order) {
      const keys = (await caller.column(`SELECT ${codec.order.sql('v')} FROM original ORDER BY id`)).map(
        (text) => text !== null && codec.order.parse(text),
      );
      t.ok(
        ids.every((a) => ids.every((b) => keys[a] < keys[b] === ranks[a] < ranks[b])),
        'Node sorts alike',
      );
    }
    const keys = await exact.column(`SELECT ${codec.renderKey('v')} FROM original ORDER BY id`);
    const named = ids.map((id) => `id = ${id} AND ${codec.subject?.('v') ?? 'v'} = ${keys[id]}`);
    const found = await lax.column(`SELECT COUNT(*) FROM original WHERE ${named.join(' OR ')}`);
    t.strictSame(found, [String(ids.length)], 'the keys that the server writes find their rows');
    const wrong = [];
    const check = async (condition, matches) => {
      const selects = ['FORCE', 'IGNORE'].map(
        (use) => `(SELECT GROUP_CONCAT(id ORDER BY id) FROM original ${use} INDEX (v) WHERE ${condition})`,
      );
      const found = await caller.column(`SELECT ${selects}`);
      const expected = ids.filter(matches).join() || null;
      if (found.some((each) => each !== expected)) wrong.push({ condition, found, expected });
      // In a strict write, a warning would be an error.
      await caller.raw(`UPDATE copy SET id = id WHERE ${condition}`);
    };
    for (const id of ids.slice(0, 25)) {
      for (const [operator, test] of Object.entries(holds))
        await check(codec.compare('v', operator, selected[id]), (other) => test(ranks[other] - ranks[id]));
      const some = ids.slice(id, id + 3);
      const condition = codec.oneOf(
        'v',
        some.map((each) => selected[each]),
      );
      await check(condition, (other) => some.some((each) => ranks[each] === ranks[other]));
    }
    t.strictSame(wrong.slice(0, 3), [], 'conditions find the right rows, with an index and without');

    if (/^(YEAR\(2|SET\('64)/.test(type)) return;
    // For a common value the server may prefer to scan.
    const count = (id) => ranks.filter((rank) => rank === ranks[id]).length;
    const [first, second] = ids.toSorted((a, b) => count(a) - count(b)).map((id) => selected[id]);
    const conditions = [codec.compare('v', '=', first), codec.oneOf('v', [first, second])];
    if (!/^(ENUM|SET)/.test(type)) conditions.push(codec.compare('v', '<=', first));
    for (const condition of conditions) {
      const traditional = isMariaDb ? '' : 'FORMAT = TRADITIONAL';
      const [[plan]] = await caller.connection.query(
        `EXPLAIN ${traditional} SELECT other FROM original FORCE INDEX (v) WHERE ${condition}`,
      );
      t.match(plan.type, /^(ref|range)$/, `an index serves ${condition.slice(0, 60)}`);
    }
  });
}

const typedJson = "JSON_OBJECT('d', DATE '2020-01-02', 'p', 19.90, 'b', (SELECT plain FROM json_columns), 'long', @)";
for (const [type, value] of [
  ['LONGBLOB', "REPEAT(x'fe00', 50000)"],
  ['MEDIUMTEXT CHARSET cp932', "REPEAT(_cp932 x'8790', 50000)"],
  ['JSON', "JSON_ARRAY(REPEAT('é', 50000))"],
  ...(isMariaDb
    ? []
    : [
        [
          'JSON',
          typedJson.replace(
            '@',
            "JSON_ARRAY(REPEAT('a?', 50000), 1.0, REPEAT(x'ff', 70000), JSON_ARRAY(REPEAT('b', 50000), 2.0))",
          ),
        ],
      ]),
]) {
  await t.test(`a large ${type} travels as parameters`, async (t) => {
    const { codec, selected, stored } = await store(type, [value]);
    const parameters = [];
    const sql = codec.literal(selected[0], flavor, parameters);
    t.ok(sql.length < 2000);
    await caller.connection.execute(`INSERT INTO copy VALUES (0, ${sql})`, parameters);
    t.ok((await stored('copy'))[0] === (await stored('original'))[0]);
  });
}

await t.test('bytes that no server gave do not become SQL', async (t) => {
  const forged = Buffer.from("1' OR '1");
  for (const dataType of ['int', 'double', 'enum', 'date', 'time', 'timestamp', 'uuid']) {
    const codec = codecOf({ dataType, columnType: dataType, collation: null });
    t.notOk(codec.accepts(forged));
    t.throws(() => codec.literal(forged, flavor));
    t.throws(() => codec.compare('v', '=', forged));
  }
});

await t.test("an expression's literal has the expression's type and value", async (t) => {
  for (const sql of ['1.50', '1e0 / 3', "DATE '2020-01-02'", "TIME '-1:02:03.4'", "'é😀'", "x'00ff'", '~0']) {
    const [, [field]] = await caller.connection.query(`SELECT ${sql}`);
    const codec = codecOf(typeOfField(field));
    const [[bytes]] = await caller.raw(`SELECT ${codec.select(`(${sql})`)}`);
    const [[row], [again]] = await caller.connection.query(`SELECT ${codec.literal(bytes, flavor)} AS v, ${sql} AS w`);
    t.strictSame([row.v, typeOfField(again)], [row.w, typeOfField(field)], sql);
  }
});

await t.test("MySQL's JSON", { skip: isMariaDb && 'MariaDB stores JSON as text' }, async (t) => {
  await t.test('a plain document travels as its text', async (t) => {
    const text = '{"a": [1, -2, 1.5, 4294967296, "2020-01-02", null, true]}';
    const { codec, selected } = await store('JSON', [`'${text}'`]);
    t.equal(codec.literal(selected[0], flavor), `CAST('${text}' AS JSON)`);
  });

  await t.test('digests tell apart documents that print alike', async (t) => {
    const members = ["DATE '2020-01-02'", "'2020-01-02'", '1.5', '1.5e0', '1', '1.', 'CAST(1 AS UNSIGNED)'];
    const { codec } = await store(
      'JSON',
      members.map((sql) => `JSON_ARRAY(${sql})`),
    );
    t.strictSame(await exact.column(`SELECT COUNT(DISTINCT ${codec.digest('v')}) FROM original`), ['7']);
  });

  await t.test('the deepest document, and a literal that grows no faster than a wide one', async (t) => {
    const deep = `${'JSON_ARRAY(0.10, '.repeat(99)}DATE '2020-01-02'${')'.repeat(99)}`;
    const wide = `JSON_OBJECT(REPEAT('k', 10000), (SELECT JSON_ARRAYAGG(IF(n % 2, JSON_ARRAY(price, tiny), JSON_ARRAY(0)))
      FROM json_columns, JSON_TABLE('[${Array(500).fill(0)}]', '$[*]' COLUMNS (n FOR ORDINALITY)) AS numbers))`;
    const { codec, selected, stored } = await store('JSON', [deep, wide]);
    const literals = selected.map((bytes) => codec.literal(bytes, flavor));
    t.ok(literals[1].length < 100_000);
    await caller.raw(`INSERT INTO copy VALUES ${literals.map((sql, id) => `(${id}, ${sql})`)}`);
    t.ok(String(await stored('copy')) === String(await stored('original')));
  });

  await t.test('a member that the session cannot store is an error, never another value', async (t) => {
    const members = ['skipped', 'never', "CAST('2020-06-00' AS DATE)", "CAST('2020-02-30' AS DATETIME)"];
    const { codec, selected } = await store(
      'JSON',
      members.map((sql) => `(SELECT JSON_ARRAY(${sql}) FROM json_columns)`),
    );
    for (const bytes of selected) await t.rejects(caller.raw(`SELECT ${codec.literal(bytes, flavor)}`));
  });
});
