import t from 'tap';
import { startReshard } from '../../../src/reshard/index.ts';
import { statementEnd } from '../../../src/router/sql/stored-code.ts';
import { tokenize } from '../../../src/router/sql/tokenize.ts';
import { refusal } from '../../support/router.ts';
import { openPair } from './support.ts';

const tables = {
  film: { shardKey: 'film_id', shards: 4, id: { column: 'film_id', tag: 'film' } },
  film_text: { shardKey: 'film_id', shards: 4 },
  log: { shardKey: 'film_id', shards: 4, id: { column: 'id', tag: 'log' } },
  odd: { shardKey: 'film_id', shards: 2 },
  later: { shardKey: 'film_id', shards: 2 },
  crew: { shardKey: 'film_id', shards: 4, lookups: ['agent'] },
  rates: { broadcast: true },
  far: { nodes: ['b.far_away'] },
};
const schema = [
  'CREATE TABLE film (film_id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(40), price INT, end INT)',
  'CREATE TABLE film_text (film_id INT PRIMARY KEY, title VARCHAR(40), changes INT DEFAULT 0)',
  'CREATE TABLE log (id INT AUTO_INCREMENT PRIMARY KEY, film_id INT)',
  'CREATE TABLE crew (film_id INT PRIMARY KEY, email VARCHAR(20) UNIQUE, agent INT, roles INT)',
  'CREATE TABLE odd (film_id INT PRIMARY KEY)',
  'CREATE TABLE rates (id INT PRIMARY KEY, rate INT)',
  'CREATE TABLE far (id INT PRIMARY KEY)',
  'CREATE TABLE notes (id INT PRIMARY KEY, body TEXT)',
  'INSERT INTO rates VALUES (1, 3)',
  'INSERT INTO far VALUES (7)',
];

t.test('a stored body ends where MySQL ends it', async (t) => {
  for (const sql of [
    'CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.end = CASE WHEN 1 THEN IF(1, 2, 3) ELSE REPEAT("a", 2) END',
    'CREATE DEFINER=`a`@`b` TRIGGER g AFTER UPDATE ON t FOR EACH ROW FOLLOWS h IF CASE 1 WHEN 1 THEN 2 END THEN DO 1; ELSEIF 2 THEN DO 2; ELSE DO 3; END IF',
    "CREATE DEFINER=a@b PROCEDURE p(a DECIMAL(3, 1)) COMMENT 'x;' READS SQL DATA l: BEGIN DECLARE EXIT HANDLER FOR SQLSTATE '23000', NOT FOUND BEGIN END; m: LOOP LEAVE m; END LOOP m; END l",
    'CREATE DEFINER=CURRENT_USER() FUNCTION f() RETURNS VARCHAR(3) CHARSET latin1 BEGIN REPEAT SELECT begin, end INTO a, b FROM t; UNTIL a END REPEAT; CASE a WHEN 1 THEN RETURN 1; ELSE WHILE 0 DO DO 1; END WHILE; END CASE; END',
    'CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO BEGIN DROP TABLE IF EXISTS t; END',
    'CREATE PROCEDURE p() SELECT 1',
    'DROP TRIGGER g',
  ]) {
    const tokens = tokenize(`${sql}; SELECT 1; SELECT 2`);
    t.equal(tokens[statementEnd(tokens)].start, sql.length, sql);
  }
});

export function testCode(server) {
  t.test('the router runs a procedure that no one source could', async (t) => {
    const { db, unsplit, direct, both } = await openPair(t, server, { jar: { shardKey: 'k', shards: 2 } });
    await both(
      'CREATE TABLE jar (k INT PRIMARY KEY, coins INT, label VARCHAR(20))',
      `CREATE PROCEDURE fill(most INT, OUT total DECIMAL(5, 1)) BEGIN
        DECLARE k, coins TINYINT DEFAULT 0;
        DECLARE since DATE DEFAULT '2020-01-31';
        jars: WHILE k < most DO
          SET k = k + 1, coins = k * 1.5;
          IF k = 2 THEN ITERATE jars; ELSEIF k > 4 THEN LEAVE jars; END IF;
          INSERT INTO jar (k, coins, label) VALUES (k, coins, CONCAT('it''s ', since + k));
        END WHILE jars;
        SELECT AVG(jar.coins), COUNT(*) INTO total, k FROM jar;
        SELECT jar.k AS n, k, coins + 1, label FROM jar ORDER BY k, n DESC LIMIT 1, most;
        SET coins = most;
      END`,
      `CREATE PROCEDURE move(amount INT) BEGIN
        DECLARE short CONDITION FOR SQLSTATE '45000';
        DECLARE why TEXT DEFAULT CONCAT('not ', amount);
        DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
        START TRANSACTION;
        UPDATE jar SET coins = coins + IF(k = 3, -amount, amount) WHERE k > 2;
        SELECT ROW_COUNT();
        IF (SELECT MIN(coins) FROM jar) < 0 THEN SIGNAL short SET MESSAGE_TEXT = why; END IF;
        COMMIT;
      END`,
      'CREATE PROCEDURE twice(INOUT n INT) SET n = n * 2',
      `CREATE PROCEDURE walk() BEGIN
        DECLARE done, n, seen INT DEFAULT 0;
        DECLARE word TEXT;
        DECLARE jars CURSOR FOR SELECT k, label FROM jar ORDER BY k;
        DECLARE CONTINUE HANDLER FOR NOT FOUND SET done = done + 1;
        DECLARE CONTINUE HANDLER FOR SQLEXCEPTION SELECT 'outer', n;
        OPEN jars;
        REPEAT
          FETCH jars INTO n, word;
          CASE n WHEN 1 THEN SET seen = seen + 1; WHEN 4 THEN CALL twice(seen); END CASE;
        UNTIL done END REPEAT;
        BEGIN
          DECLARE n CHAR(2) DEFAULT 'in';
          DECLARE EXIT HANDLER FOR 1062 BEGIN SELECT n; INSERT INTO jar (k) VALUES (1); END;
          INSERT INTO jar (k) VALUES (1);
          SELECT 'unreached';
        END;
        WHILE (SELECT k FROM jar) DO SELECT 'unreached'; END WHILE;
        SELECT k INTO n FROM jar WHERE k = 9;
        SELECT done, n, seen, word;
      END`,
      `CREATE FUNCTION has_column(name TEXT) RETURNS BOOL READS SQL DATA
        RETURN EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() AND column_name = name)`,
      `CREATE PROCEDURE widen(name TEXT)
        IF has_column('coins') AND NOT has_column(name) THEN
          SET @ddl = CONCAT('ALTER TABLE jar ADD ', name, ' INT'); PREPARE ddl FROM @ddl; EXECUTE ddl;
        END IF`,
      `CREATE PROCEDURE hides() BEGIN
        DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
        START TRANSACTION; DELETE FROM jar; SELECT DEFAULT(coins) FROM jar; COMMIT;
      END`,
      `CREATE PROCEDURE stumble() BEGIN
        DECLARE n, m, near INT DEFAULT 9;
        DECLARE price NUMERIC(5, 2) DEFAULT 1;
        DECLARE half CURSOR FOR SELECT 2.5e0;
        DECLARE EXIT HANDLER FOR 1644 SELECT n, m, near, CONCAT(price * price) AS square;
        DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
        DECLARE CONTINUE HANDLER FOR NOT FOUND SELECT 'none';
        SET n = 'abc';
        SET SESSION unique_checks = 1, m = 'abc' + 1;
        OPEN half; FETCH half INTO near;
        PREPARE seek FROM 'SELECT k INTO @k FROM jar WHERE k = 99'; EXECUTE seek;
        BEGIN
          DECLARE k INT DEFAULT (SELECT coins FROM jar);
          DECLARE CONTINUE HANDLER FOR 1062 SIGNAL SQLSTATE '45000';
          SELECT k AS hidden FROM jar;
          INSERT INTO jar (k) VALUES (1);
        END;
        DELETE FROM jar;
      END`,
      `CREATE PROCEDURE warned() BEGIN
        DECLARE first, repeats, missing INT DEFAULT 0;
        DECLARE CONTINUE HANDLER FOR SQLEXCEPTION SELECT 'failed';
        DECLARE CONTINUE HANDLER FOR 1062 SET repeats = repeats + 1;
        DECLARE CONTINUE HANDLER FOR SQLSTATE '42S02' SET missing = missing + 1;
        INSERT IGNORE INTO jar (k) VALUES (1), (4);
        INSERT IGNORE INTO jar (k) VALUES (1);
        DROP TABLE IF EXISTS nowhere;
        SELECT 1 / 0;
        SELECT k INTO first FROM jar ORDER BY k DESC;
        SELECT k FROM jar ORDER BY k INTO @first;
        SELECT first, @first + 0, repeats, missing;
      END`,
      'CREATE PROCEDURE undone() BEGIN SET autocommit = 0; DELETE FROM jar; ROLLBACK; SET autocommit = 1; END',
      'CREATE PROCEDURE spin() forever: LOOP ITERATE forever; DELETE FROM jar; END LOOP',
    );
    const [routed, plain] = [await db.getConnection(), await unsplit.getConnection()];
    // An integer variable comes as a BIGINT.
    const asText = (_, value) => (typeof value === 'number' ? String(value) : value);
    const outcome = (connection, sql, params) =>
      connection[params ? 'execute' : 'query'](sql, params).then(
        ([all]) =>
          Array.isArray(all)
            ? JSON.stringify(
                all.filter((each) => !('affectedRows' in each)),
                asText,
              )
            : [],
        ({ errno, message }) => (errno === 1644 ? message : errno),
      );
    for (const [sql, params] of [
      ['CALL fill(200, @total)'],
      ['DELETE FROM jar'],
      ['CALL fill(9, @total)'],
      ['CALL fill(9)'],
      ['CALL fill(9, 9)'],
      ['CALL move(?)', [2]],
      ['CALL move(99)'],
      ['CALL walk'],
      ['CALL stumble'],
      ['CALL warned'],
      ['CALL undone'],
      ["SET sql_mode = 'ANSI_QUOTES'"],
      [`CREATE PROCEDURE quoted() BEGIN PREPARE s FROM 'SELECT SUM("k") AS n FROM jar'; EXECUTE s; END`],
      ['SET sql_mode = DEFAULT'],
      ['CALL quoted'],
      ["PREPARE wipe FROM 'DELETE FROM jar'"],
      ...['SET autocommit = 0', 'EXECUTE wipe', 'ROLLBACK', 'SET autocommit = 1'].map((sql) => [sql]),
      ["CALL widen('lid')"],
      ["CALL widen('lid')"],
      ['CREATE PROCEDURE wrong() BEGIN DELETE FROM jar; LEAVE nowhere; END'],
      ['SELECT *, @total + 0 FROM jar ORDER BY k'],
      ['CREATE PROCEDURE relay() CALL widen("lid")'],
      ['DROP PROCEDURE widen'],
      ['CREATE PROCEDURE widen(name TEXT) SELECT name'],
      ['CALL relay()'],
    ])
      t.strictSame(await outcome(routed, sql, params), await outcome(plain, sql, params), sql);

    await t.rejects(routed.query('CALL hides()'), refusal(/DEFAULT/), 'no handler hides a refusal');
    t.same((await routed.query('SELECT k FROM jar'))[0].length, 3, 'and its transaction is rolled back');
    const [[{ id }]] = await routed.query('SELECT CONNECTION_ID() AS id');
    const stopped = t.rejects(routed.query('CALL spin()'), { errno: 1317 });
    await db.query('DO SLEEP(0.1)');
    await db.query(`KILL QUERY ${id}`);
    await stopped;
    await t.rejects(db.query("SELECT has_column('k')"), /outside a procedure/);
    await t.rejects(direct.a('CALL walk()'), /without a router/);
    await t.rejects(db.query('CALL walk()'), refusal(/getConnection/));
    for (const connection of [routed, plain]) connection.release();
  });

  t.test('triggers and routines', async (t) => {
    const { db, unsplit, direct, database, same, both } = await openPair(t, server, tables);
    await both(
      ...schema,
      'CREATE FUNCTION shout(s TEXT) RETURNS TEXT DETERMINISTIC RETURN UPPER(s)',
      `CREATE FUNCTION priced(n INT) RETURNS INT READS SQL DATA BEGIN DECLARE r INT; SELECT rate INTO r FROM ${database}.rates WHERE id = 1; RETURN n * r; END`,
      'CREATE FUNCTION noted() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM notes)',
      'CREATE TRIGGER `tidy` BEFORE INSERT ON `film` FOR EACH ROW SET NEW.title = shout(NEW.title), NEW.price = priced(NEW.price)',
      'CREATE TRIGGER `first` BEFORE INSERT ON `film` FOR EACH ROW PRECEDES tidy SET NEW.title = CONCAT(NEW.title, DATABASE())',
      'CREATE TRIGGER `ins` AFTER INSERT ON `film` FOR EACH ROW BEGIN INSERT INTO film_text (film_id, title) VALUES (new.film_id, new.title); END',
      `CREATE TRIGGER \`upd\` AFTER UPDATE ON \`film\` FOR EACH ROW BEGIN
        IF old.title != new.title AND EXISTS (SELECT 1 FROM film_text t WHERE t.film_id = OLD.film_id) THEN
          UPDATE film_text SET title = new.title, film_id = new.film_id, changes = film_text.changes + 1 WHERE film_id = old.film_id;
        END IF;
        IF NEW.price < 0 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'film_1 is no price'; END IF;
      END`,
      'CREATE TRIGGER `del` AFTER DELETE ON `film` FOR EACH ROW DELETE FROM film_text WHERE film_id = old.film_id',
      'CREATE TRIGGER `capped` BEFORE UPDATE ON `rates` FOR EACH ROW SET NEW.rate = LEAST(NEW.rate, 5)',
      'CREATE TRIGGER `counted` BEFORE INSERT ON `notes` FOR EACH ROW SET NEW.body = (SELECT MAX(rate) FROM rates)',
    );
    const without = ['Created', 'CREATED', 'Modified', 'LAST_ALTERED'];
    for (const sql of [
      "INSERT INTO film (title, price) VALUES ('a', 1), ('b', 2), ('c', 3), ('d', 4), ('e', 5)",
      "UPDATE film SET title = 'new' WHERE price > 6",
      'UPDATE film SET price = 9 - price',
      'DELETE FROM film WHERE film_id IN (1, 4)',
      'UPDATE rates SET rate = 9',
      'INSERT INTO notes (id) VALUES (1)',
      'SELECT * FROM film',
      'SELECT * FROM film_text',
      'SELECT * FROM notes',
      `SELECT shout(title), ${database}.priced(price) FROM film WHERE film_id = 3`,
      'SELECT film_id, noted() FROM film',
      'SHOW TRIGGERS',
      "SHOW TRIGGERS LIKE 'film'",
      'SELECT * FROM information_schema.triggers WHERE trigger_schema = DATABASE()',
      'SELECT * FROM information_schema.routines WHERE routine_schema = DATABASE() AND routine_name <> "priced"',
      'SELECT * FROM information_schema.parameters WHERE specific_schema = DATABASE()',
      ...['tidy', 'upd', 'del', 'capped', 'counted', 'nothing'].map((name) => `SHOW CREATE TRIGGER ${name}`),
      'SHOW CREATE FUNCTION priced',
      'SHOW FUNCTION STATUS WHERE Db = DATABASE()',
      'CREATE FUNCTION shout() RETURNS INT RETURN 1',
      'CREATE TRIGGER wrong BEFORE INSERT ON film FOR EACH ROW SET NEW.nope = 1',
      'DROP TRIGGER first',
      'DROP TRIGGER first',
      'DROP TRIGGER IF EXISTS first',
    ])
      await same(sql, { without, sorted: true });
    await t.rejects(db.query('CREATE TRIGGER tidy BEFORE INSERT ON odd FOR EACH ROW DO 1'), { errno: 1359 });
    await t.rejects(db.query('SELECT noted() FROM film WHERE film_id = 3'), {
      message: /function noted on source b, since notes is on a/,
    });

    await t.rejects(db.query('UPDATE film SET film_id = 6 WHERE film_id = 3'), {
      message: /trigger upd uses other rows/,
    });
    await both('DROP TRIGGER upd');
    for (const sql of [
      'UPDATE film SET film_id = 6 WHERE film_id = 3',
      'SELECT * FROM film',
      'SELECT * FROM film_text',
    ])
      await same(sql, { sorted: true });

    const shouted = 'SELECT shout(title) AS title FROM film ORDER BY 1';
    t.same(await db.transaction(async (inside) => (await inside.query(shouted))[0]), (await db.query(shouted))[0]);
    await t.rejects(startReshard(db, 'film_text', { shards: 8 }), { message: /trigger \w+, which uses its shards/ });

    await t.test('CALL', async (t) => {
      await both(
        `CREATE PROCEDURE report(n INT, word TEXT) BEGIN
          SET n = n + 10; INSERT INTO notes (id) VALUES (n); SELECT id, word FROM notes; SELECT rate, DATABASE() AS db FROM rates;
        END`,
        'CREATE PROCEDURE distant() BEGIN INSERT INTO far SELECT MAX(far.id) + 1 FROM far; SELECT * FROM far; END',
        'CREATE PROCEDURE scratch() BEGIN CREATE TEMPORARY TABLE kept (a INT); SELECT * FROM kept; END',
        'CREATE PROCEDURE commits() BEGIN START TRANSACTION; DELETE FROM notes WHERE id = 1; COMMIT; END',
        'CREATE PROCEDURE unfinished() BEGIN START TRANSACTION; DELETE FROM notes; END',
      );
      const results = (pool, sql, params, method = 'query') =>
        pool[method](sql, params).then(
          ([all]) => (Array.isArray(all) ? all.slice(0, -1) : []),
          ({ message }) => message,
        );
      for (const [sql, params, method] of [
        ['CALL report(?, ?)', [1, "it's"]],
        [`CALL ${database}.report(?, ?)`, [2, 'x'], 'execute'],
        ["CALL report(2, 'again')"],
        ['CALL distant'],
        ['CALL commits()'],
        ['CALL nothing()'],
      ])
        t.strictSame(await results(db, sql, params, method), await results(unsplit, sql, params, method), sql);
      await both(
        'CREATE PROCEDURE doubled(INOUT n INT) SET n = n * 2, @seen = n',
        'CREATE TRIGGER signed BEFORE UPDATE ON film FOR EACH ROW SET NEW.end = @who',
      );
      const inSession = async (pool) => {
        const connection = await pool.getConnection();
        for (const sql of ['SET @n = 4, @who = 7', 'CALL doubled(@n)', 'UPDATE film SET price = 1'])
          await connection.query(sql);
        const [rows] = await connection.query('SELECT @n + 0, @seen + 0, SUM(end) FROM film');
        connection.release();
        return rows;
      };
      t.same(await inSession(db), await inSession(unsplit), "stored code shares the session's variables");
      for (let turn = 0; turn < 3; turn++)
        t.same(await results(db, 'CALL scratch()'), [[]], 'no temporary table stays');
      const undone = db.transaction(async (inside) => {
        await inside.query('CALL distant()');
        await inside.query("CALL report(5, '')");
        await inside.query('CALL commits()');
      });
      await t.rejects(undone, refusal(/commits in a transaction/));
      await t.rejects(db.query('CALL unfinished()'), refusal(/left a transaction open/));
      for (const table of ['notes', 'far']) await same(`SELECT * FROM ${table}`);
      await direct.a("CREATE PROCEDURE older() BEGIN PREPARE s FROM 'SELECT * FROM segmint_layouts'; EXECUTE s; END");
      await t.rejects(
        db.transaction((inside) => inside.query('CALL older()')),
        /segmint_layouts/,
      );
      await t.rejects(db.query("CALL report((SELECT COUNT(*) FROM film_0), '')"), refusal(/film_0/));
      await t.rejects(db.query("CALL sys.execute_prepared_stmt('DO 1')"), { errno: 1049 });
    });

    const onFilm = (body) => `CREATE TRIGGER bad BEFORE INSERT ON film FOR EACH ROW ${body}`;
    for (const [sql, message] of [
      [onFilm('SET NEW.price = 1, NEW.`film_id` = 2'), /sets film_id/],
      ['CREATE TRIGGER bad BEFORE INSERT ON log FOR EACH ROW SET NEW.id = 1', /sets id/],
      [onFilm('INSERT INTO log (film_id) VALUES (NEW.film_id)'), /IDs only a router can give/],
      [onFilm('INSERT INTO film_text (film_id) VALUES (NEW.film_id + 1)'), /other shards/],
      [onFilm('SET NEW.price = (SELECT COUNT(*) FROM film_text)'), /other shards/],
      [onFilm('DELETE FROM film_text WHERE film_id = NEW.film_id OR changes'), /other shards/],
      [onFilm('BEGIN DECLARE film_id INT; DELETE FROM film_text WHERE film_id = NEW.film_id; END'), /other shards/],
      [onFilm('UPDATE film_text SET film_id = 1 WHERE film_id = NEW.film_id'), /changes the shard key/],
      ["CREATE TRIGGER bad BEFORE UPDATE ON crew FOR EACH ROW SET NEW.email = ''", /sets email/],
      [onFilm('UPDATE crew SET agent = 1 WHERE film_id = NEW.film_id'), /key that spans the shards/],
      [onFilm('INSERT INTO crew (film_id) VALUES (NEW.film_id)'), /key that spans the shards/],
      [onFilm('DELETE FROM crew WHERE film_id = NEW.film_id'), /key that spans the shards/],
      [onFilm('DELETE FROM odd WHERE film_id = NEW.film_id'), /not placed alike/],
      [onFilm('DELETE FROM notes'), /only on source a/],
      [onFilm('SET NEW.price = noted()'), /only on source a/],
      [onFilm('UPDATE rates SET rate = 1'), /one copy/],
      [onFilm('SET @sum = 1'), /@sum/],
      ['CREATE FUNCTION bad() RETURNS INT BEGIN DECLARE a INT; SELECT 1, 2 INTO a, @b; RETURN a; END', /@b/],
      ['CREATE TRIGGER bad BEFORE INSERT ON rates FOR EACH ROW SET NEW.rate = RAND()', /differ between the copies/],
      ['CREATE TRIGGER bad BEFORE INSERT ON notes FOR EACH ROW DELETE FROM film', /split table film/],
      [
        'CREATE FUNCTION bad() RETURNS INT RETURN (SELECT 1 FROM notes, (film))',
        /function bad, which uses the split table film/,
      ],
      ['CREATE FUNCTION bad() RETURNS INT RETURN (SELECT 1 FROM notes JOIN far)', /different sources/],
      ['CREATE PROCEDURE bad() SELECT * FROM film_0', /film_0/],
      ['CREATE PROCEDURE bad() DELETE FROM `segmint_layouts`', /segmint_layouts/],
      ["CREATE EVENT bad ON SCHEDULE EVERY 1 DAY DO BEGIN PREPARE s FROM 'SELECT 1'; EXECUTE s; END", /dynamic SQL/],
      ['CREATE EVENT bad ON SCHEDULE EVERY 1 DAY DO SHOW TABLES', /SHOW/],
      ['CREATE EVENT bad ON SCHEDULE EVERY 1 DAY DO SET foreign_key_checks = 0', /sets foreign_key_checks/],
      ['CREATE PROCEDURE bad(f FLOAT) DELETE FROM film', /type FLOAT/],
      ['CREATE PROCEDURE bad() BEGIN DELETE FROM film; GET DIAGNOSTICS @n = NUMBER; END', /GET DIAGNOSTICS/],
      ['CREATE EVENT bad ON SCHEDULE EVERY 1 DAY DO TRUNCATE rates', /listed table rates/],
    ])
      await t.rejects(db.query(sql), refusal(message), sql);
    await t.rejects(
      db.query('CREATE FUNCTION bad() RETURNS INT RETURN (SELECT 1 FROM information_schema.tables, notes)'),
      {
        errno: 1044,
      },
    );

    await db.query(
      'CREATE TRIGGER roles AFTER INSERT ON film FOR EACH ROW UPDATE crew SET roles = roles + 1 WHERE film_id = NEW.film_id',
    );
    await t.rejects(db.query('ALTER TABLE crew ADD UNIQUE (roles)'), refusal(/trigger roles/));
    await t.rejects(
      db.query('CREATE TRIGGER bad AFTER DELETE ON rates FOR EACH ROW DO NOW()'),
      refusal(/NOW could differ/),
    );
    await db.query('CREATE TRIGGER stamped BEFORE INSERT ON rates FOR EACH ROW SET NEW.rate = MICROSECOND(NOW(6))');
    await db.query('INSERT INTO rates (id) VALUES (2)');
    t.same(await direct.a('SELECT * FROM rates'), await direct.b('SELECT * FROM rates'), 'the copies read one clock');

    await db.query('CREATE TRIGGER early AFTER INSERT ON film FOR EACH ROW INSERT INTO later VALUES (NEW.film_id)');
    await t.rejects(
      db.query('CREATE TABLE later (film_id INT PRIMARY KEY)'),
      refusal(/trigger early.*not placed alike/),
    );

    await both('DROP FUNCTION noted');
    for (const source of [direct.a, direct.b]) {
      t.same(await source("SHOW FUNCTION STATUS WHERE Db = DATABASE() AND Name IN ('noted', 'bad')"), []);
      t.same(await source("SHOW TRIGGERS WHERE `Trigger` RLIKE '^(first|wrong|bad)'"), []);
    }
  });
}
