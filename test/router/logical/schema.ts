import t from 'tap';
import { isMariaDb } from '../../support/mysql.ts';
import { refusal } from '../../support/router.ts';
import { openPair } from './support.ts';

const tables = {
  users: { shardKey: 'id', shards: 4 },
  orders: { shardKey: 'user_id', shards: 4 },
  countries: { broadcast: true },
  far: { nodes: ['b.far_away'] },
  unmade: { shardKey: 'id', shards: 2 },
};
const schema = [
  "CREATE TABLE countries (code CHAR(2) PRIMARY KEY, name VARCHAR(20) DEFAULT 'users_0' COMMENT 'it''s 😀')",
  'CREATE TABLE users (id INT PRIMARY KEY, age INT, address_1 TEXT, CONSTRAINT positive CHECK (age > 0), CHECK (age < 200), KEY by_age (age))',
  `CREATE TABLE orders (user_id INT, n INT, code CHAR(2), total DECIMAL(8, 2) NOT NULL DEFAULT 0, PRIMARY KEY (user_id, n),
    FOREIGN KEY (user_id) REFERENCES users (id), CONSTRAINT shipped_to FOREIGN KEY (code) REFERENCES countries (code))`,
  "CREATE TABLE far (id INT AUTO_INCREMENT PRIMARY KEY, kind ENUM('a', 'b'), CONSTRAINT small CHECK (id2 < 9), id2 INT UNIQUE)",
  'CREATE TABLE notes (id INT PRIMARY KEY, body TEXT)',
  "INSERT INTO countries VALUES ('fr', 'France')",
  'INSERT INTO users (id, age) VALUES (1, 10), (2, 20), (3, 30), (4, 40), (5, 50)',
  "INSERT INTO orders VALUES (1, 1, 'fr', 5), (2, 1, NULL, 7), (3, 1, 'fr', 9)",
  "INSERT INTO far (kind) VALUES ('a'), ('b')",
];
const changing = ['CREATE_TIME', 'UPDATE_TIME', 'Create_time', 'Update_time', 'CARDINALITY', 'Cardinality'];
const sizes = [
  'TABLE_ROWS',
  'AVG_ROW_LENGTH',
  'DATA_LENGTH',
  'INDEX_LENGTH',
  'Rows',
  'Avg_row_length',
  'Data_length',
  'Index_length',
];

export function testSchema(server) {
  t.test('callers see one database of logical tables', async (t) => {
    const { db, direct, unsplit, database, physical, same, both, open } = await openPair(t, server, tables);
    await both(...schema);
    await direct.a("CREATE TABLE segmint_tokens (hash TEXT); INSERT INTO segmint_tokens VALUES ('secret')");
    const without = [...changing, ...sizes];

    for (const [table, column] of Object.entries({
      TABLES: 'TABLE_SCHEMA',
      COLUMNS: 'TABLE_SCHEMA',
      STATISTICS: 'TABLE_SCHEMA',
      KEY_COLUMN_USAGE: 'TABLE_SCHEMA',
      TABLE_CONSTRAINTS: 'TABLE_SCHEMA',
      REFERENTIAL_CONSTRAINTS: 'CONSTRAINT_SCHEMA',
      CHECK_CONSTRAINTS: 'CONSTRAINT_SCHEMA',
      PARTITIONS: 'TABLE_SCHEMA',
      SCHEMATA: 'SCHEMA_NAME',
      VIEWS: 'TABLE_SCHEMA',
      TRIGGERS: 'TRIGGER_SCHEMA',
      ROUTINES: 'ROUTINE_SCHEMA',
      PARAMETERS: 'SPECIFIC_SCHEMA',
      EVENTS: 'EVENT_SCHEMA',
    }))
      await same(`SELECT * FROM information_schema.${table} WHERE ${column} = DATABASE()`, { without, sorted: true });
    for (const method of ['query', 'execute']) {
      await same(
        `SELECT table_name, c.column_name, Data_Type, (is_nullable), CONCAT(column_type, ''), column_key = 'PRI' FROM information_schema.columns c
        WHERE table_schema = ? AND table_name IN (?, ?) ORDER BY table_name, ordinal_position`,
        { params: [database, 'far', 'orders'], method },
      );
      await same('SELECT table_name FROM information_schema.tables WHERE table_schema = ? ORDER BY 1 LIMIT ?', {
        params: [database, method === 'query' ? 2 : '2'],
        method,
      });
      await same('SHOW COLUMNS FROM users WHERE Field = ?', { params: ['age'], method });
    }
    for (const sql of [
      `SELECT k.constraint_name, k.table_name, k.referenced_table_name, r.delete_rule FROM information_schema.key_column_usage k
        JOIN information_schema.referential_constraints r USING (constraint_schema, constraint_name)
        WHERE k.table_schema = SCHEMA() ORDER BY 1`,
      `SELECT information_schema.tables.table_name, (SELECT COUNT(*) FROM INFORMATION_SCHEMA.COLUMNS
        WHERE table_name = tables.table_name AND table_schema = DATABASE()) FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY 1`,
      "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'USERS_0'",
      "SELECT COUNT(*) FROM information_schema.columns WHERE table_schema = 'information_schema' AND table_name = 'TABLES'",
      'SELECT id FROM users WHERE id IN (SELECT ordinal_position FROM information_schema.columns WHERE table_schema = DATABASE()) ORDER BY id',
      'SELECT * FROM information_schema.nothing',
      'SELECT DATABASE(), schema(), CONCAT(DATABASE(), id), COERCIBILITY(DATABASE()) FROM users WHERE id = 1',
      `SELECT ${database}.notes.id, ${database}.users.age FROM ${database}.users LEFT JOIN \`${database}\`.notes USING (id) ORDER BY 2`,
      `INSERT INTO ${database}.notes VALUES (1, DATABASE())`,
      'SELECT * FROM notes',
      `ALTER TABLE ${database}.notes ADD seen INT`,
      'SHOW TABLES',
      `SHOW FULL TABLES FROM ${database} LIKE '%r%'`,
      `SHOW FULL TABLES WHERE Table_type = 'BASE TABLE' AND Tables_in_${database} <> 'far'`,
      "SHOW TABLE STATUS LIKE 'far'",
      'SHOW TABLE STATUS',
      `SHOW DATABASES LIKE '${database}'`,
      `SHOW CREATE DATABASE IF NOT EXISTS ${database}`,
      'SHOW TRIGGERS',
      'SHOW EVENTS',
      `SHOW FUNCTION STATUS WHERE Db = '${database}'`,
      "SHOW FIELDS IN users LIKE 'A%'",
      'DESC users age',
      'SHOW CREATE VIEW users',
      'SHOW COLUMNS FROM information_schema.engines',
      ...['users', 'orders', 'countries', 'far', 'notes', 'unmade', 'nothing'].flatMap((table) => [
        `SHOW CREATE TABLE ${table}`,
        `SHOW FULL COLUMNS FROM ${table} FROM ${database}`,
        `SHOW INDEX FROM ${database}.${table}`,
        `DESCRIBE ${table}`,
      ]),
      'ANALYZE TABLE users, far, notes, nothing',
      'CHECK TABLE orders, countries QUICK',
      'OPTIMIZE TABLE users',
      'CHECKSUM TABLE users, orders, countries, far, nothing',
      'EXPLAIN FORMAT=TRADITIONAL SELECT * FROM users WHERE id = 3',
      'INSERT INTO users (id) VALUES (3)',
      'INSERT INTO users (id, age) VALUES (7, 0)',
      'INSERT INTO users (id, age) VALUES (7, 200)',
      "INSERT INTO users (id, age) VALUES (7, 'users_1')",
      'INSERT INTO orders (user_id, n) VALUES (9, 1)',
      "INSERT INTO orders (user_id, n, code) VALUES (3, 2, 'xx')",
      'INSERT INTO far (id2) VALUES (10)',
      'DELETE FROM users WHERE id = 3',
      'DELETE FROM users WHERE id = 3 AND users.nope',
      'SELECT users_1 FROM users WHERE id = 1',
      'SELECT nope(id) FROM users WHERE id = 1',
      'SELECT * FROM unmade',
      'DROP TABLE unmade',
      `CREATE DATABASE ${database}`,
      `CREATE DATABASE IF NOT EXISTS ${database}`,
    ])
      await same(sql, { without });

    await db.query('ANALYZE TABLE users');
    const counted =
      "SELECT table_rows, data_length FROM information_schema.tables WHERE table_name = 'users' AND table_schema = DATABASE()";
    const [[found], [one]] = [
      (await db.query({ sql: counted, rowsAsArray: true }))[0],
      (await unsplit.query({ sql: counted, rowsAsArray: true }))[0],
    ];
    t.same(Object.values(found).map(Number), [5, one[1] * 4], 'sizes are summed');
    t.same((await db.query('SHOW DATABASES'))[0].flatMap(Object.values), [database, 'information_schema']);
    const typed =
      'SELECT table_name, ordinal_position, character_maximum_length, is_nullable, COLLATION(column_name) FROM information_schema.columns WHERE table_schema = DATABASE() LIMIT 1';
    const typesOn = async (pool) =>
      pool
        .query(typed)
        .then(([[row], fields]) => [Object.values(row)[4], ...fields.map(({ columnType }) => columnType)]);
    t.same(await typesOn(db), await typesOn(unsplit), 'types and collations');

    for (const sql of [
      'SELECT id, u.age AS years FROM users u WHERE id = 1',
      'SELECT * FROM far',
      'SELECT * FROM notes',
      'SELECT n FROM orders',
    ])
      for (const method of ['query', 'execute']) {
        const origins = async (pool) =>
          (await pool[method](sql))[1].map((field) => [field.schema, field.table, field.orgTable, field.orgName]);
        t.same(await origins(db), await origins(unsplit), `the columns of ${sql}`);
      }

    await both("ALTER TABLE far ADD since TIMESTAMP DEFAULT '2020-01-01 00:00:00'");
    const inZone = async (pool, zone) => {
      const connection = await pool.getConnection();
      await connection.query('SET time_zone = ?', [zone]);
      const [rows] = await connection.query('SHOW CREATE TABLE far');
      await connection.query('SET time_zone = DEFAULT');
      connection.release();
      return rows;
    };
    t.same(await inZone(db, '+05:00'), await inZone(unsplit, '+05:00'), "a default is in the session's time zone");
    await same('SHOW CREATE TABLE far');

    await t.test('what is hidden looks as if it did not exist', async (t) => {
      for (const name of ['users_0', 'users_1', 'far_away', 'segmint_layouts', 'segmint_tokens', 'SEGMINT_TOKENS'])
        for (const sql of [
          `SELECT * FROM ${name}`,
          `SELECT (SELECT COUNT(*) FROM ${database}.${name}) FROM users`,
          `UPDATE notes, ${name} SET body = ''`,
          `DELETE FROM ${name}`,
          `DROP TABLE ${name}`,
          `DROP TABLE IF EXISTS ${name}`,
          `TRUNCATE ${name}`,
          `ALTER TABLE ${name} ADD x INT`,
          `CREATE INDEX i ON ${name} (id)`,
          `RENAME TABLE ${name} TO mine`,
          `CREATE TABLE mine LIKE ${name}`,
          `CREATE TABLE mine SELECT * FROM notes a, (${name} b)`,
          `CREATE VIEW mine AS SELECT 1 FROM ${name}`,
          `CREATE VIEW mine AS SELECT 1 FROM users, ${name}`,
          `CREATE TRIGGER mine BEFORE INSERT ON ${name} FOR EACH ROW DO 1`,
          `CREATE VIEW mine AS SELECT 1 FROM notes JOIN notes n ON 1, ${name}`,
          `SHOW CREATE TABLE ${name}`,
          `SHOW COLLATION WHERE EXISTS (SELECT 1 FROM ${name})`,
          `SHOW TABLES WHERE EXISTS (SELECT 1 FROM ${name})`,
          `EXPLAIN SELECT * FROM ${name}`,
          `CHECKSUM TABLE ${name}`,
        ])
          await same(sql);
      const connection = await db.getConnection();
      for (const sql of [
        'SET @a = (SELECT 1 FROM segmint_tokens)',
        'DO (SELECT 1 FROM users_0)',
        "PREPARE s FROM 'SELECT * FROM segmint_tokens'",
      ])
        await t.rejects(connection.query(sql), { errno: 1146 }, sql);
      connection.release();
      t.same(await direct.a('SELECT hash FROM segmint_tokens'), [{ hash: 'secret' }]);
      for (const each of physical)
        for (const sql of [
          `SELECT * FROM ${each}.users_1`,
          `SELECT * FROM ${each}.notes`,
          `DROP TABLE ${each}.users_1`,
          `SHOW TABLES FROM ${each}`,
        ])
          await t.rejects(
            db.query(sql),
            { message: new RegExp(`^Unknown (database|table) '${each}|^Table '${each}.\\w+' doesn't exist`) },
            sql,
          );
      for (const sql of [
        'CREATE TABLE users_1 (a INT)',
        'CREATE TABLE Segmint_x (a INT)',
        'RENAME TABLE notes TO users_2',
        'ALTER TABLE notes RENAME segmint_x',
        'CREATE VIEW segmint_x AS SELECT 1',
      ])
        await t.rejects(db.query(sql), { errno: 1103, message: /can't be used/ }, sql);
      for (const sql of [
        'SELECT * FROM mysql.innodb_table_stats',
        'SELECT * FROM sys.x$schema_table_statistics',
        'CREATE DATABASE other',
        'CREATE TABLE mine SELECT * FROM mysql.user',
      ])
        await t.rejects(db.query(sql), { errno: 1044 }, sql);
      for (const sql of [
        'SHOW BINLOG EVENTS',
        'SHOW VARIABLES WHERE EXISTS (SELECT 1 FROM segmint_tokens)',
        'SHOW ENGINE INNODB STATUS',
        'WITH segmint_tokens AS (SELECT 1) SELECT * FROM segmint_tokens',
        'EXPLAIN ANALYZE SELECT * FROM users',
      ])
        await t.rejects(db.query(sql), refusal(), sql);
      const [all] = await db.query(
        "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = 'information_schema'",
      );
      for (const { name } of all.filter(
        ({ name }) => !/PLUGINS|VARIABLES|STATUS|SPATIAL_REF|KEYWORDS|COLLATION/.test(name),
      )) {
        const shown = JSON.stringify((await db.query(`SELECT * FROM information_schema.${name}`))[0])
          .replaceAll(`users_0'"`, '')
          .replaceAll('"COLUMN_DEFAULT":"users_0', '');
        t.notMatch(shown, new RegExp(`segmint|users_\\d|far_away|__\\d|\\b(${physical.join('|')})\\b`), name);
      }

      const other = new URL(await server.createDatabase()).pathname.slice(1);
      await server.query('CREATE TABLE plain (a INT); CREATE TABLE segmint_tokens (a INT)', [], other);
      await t.resolves(db.query(`SELECT * FROM ${other}.plain`), 'a program may read its other databases');
      await t.rejects(db.query(`SELECT * FROM ${other}.segmint_tokens`), { errno: 1146 });
      const confined = await open({ ownDatabaseOnly: true });
      for (const sql of [
        `SELECT * FROM ${other}.plain`,
        `DROP TABLE ${other}.plain`,
        'CREATE USER x',
        "SELECT `load_file`('/no/such/file')",
        "CREATE VIEW mine AS SELECT LOAD_FILE('/no/such/file')",
        'CREATE TABLE mine (a INT) ENGINE = FEDERATED',
        isMariaDb ? 'CREATE SEQUENCE s' : 'CREATE ROLE r',
      ])
        await t.rejects(confined.query(sql), { errno: 1044 }, sql);
    });
  });
}
