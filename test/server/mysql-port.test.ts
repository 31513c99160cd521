import { connect } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import iconv from 'iconv-lite';
import t from 'tap';
import { Outbox } from '../../src/mysql/client/outbox.ts';
import { Column } from '../../src/mysql/protocol/column.ts';
import { capabilities, statuses } from '../../src/mysql/protocol/constants.ts';
import { PacketReader } from '../../src/mysql/protocol/packet-reader.ts';
import { countRows, PacketRun, payloadsOf } from '../../src/mysql/protocol/packet-run.ts';
import { PacketWriter } from '../../src/mysql/protocol/packet-writer.ts';
import { cellsOf } from '../../src/mysql/protocol/rows.ts';
import { HeldStrings } from '../../src/mysql/held-strings.ts';
import { runGenerated } from '../conformance/generated.ts';
import { collect } from '../conformance/judge.ts';
import { seeded } from '../conformance/random.ts';
import { isMariaDb } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { openRouter, startServers } from '../support/router.ts';
import { int32, packet, portHere, rawClient } from './mysql-wire.ts';

/** FUZZ_ROUNDS=5000 makes a soak of it. */
const fuzzRounds = Number(process.env.FUZZ_ROUNDS ?? 120);
const servers = await startServers(t);
const tables = { notes: { shardKey: 'k', shards: 4 }, texts: { shardKey: 'name', shards: 4 } };
const { db } = await openRouter(t, servers, tables, { ownDatabaseOnly: true });
await db.query('CREATE TABLE notes (k INT PRIMARY KEY, note LONGBLOB)');
await db.query(`INSERT INTO notes VALUES ${Array.from({ length: 500 }, (_, k) => `(${k}, REPEAT('x', 1000))`)}`);
const port = await portHere(t, db);
const errnoOf = (payload) => (payload[0] === 0xff ? payload.readUInt16LE(1) : undefined);
const noCursor = [0, 1, 0, 0, 0];
const isFree = (service) => eventually(() => service.budget.usedBytes === 0 && service.connections.size === 0);

await t.test('several statements in a call', async (t) => {
  const several = await port.connect({ multipleStatements: true });
  const [results] = await several.query("SELECT ';' AS a; UPDATE notes SET note = note WHERE k = 1; SELECT 2 AS b;");
  t.match(results, [[{ a: ';' }], { affectedRows: 1 }, [{ b: 2 }]]);
  await t.rejects(several.query('SELECT 1; SELECT nothing; DELETE FROM notes'), { errno: 1054 });
  const raw = await port.connectRaw();
  t.ok((await raw.query('DO 1; DELETE FROM notes')).errno, 'only for a client that asks');
  t.equal((await raw.ask([0x1b, 0, 0]))[0], 0xfe);
  const flags = [await raw.ask([3], 'DO 1; DO 2'), await raw.read()].map((ok) => ok[3] & statuses.moreResults);
  t.same(flags, [statuses.moreResults, 0]);
  t.same((await several.query('SELECT COUNT(*) AS n FROM notes'))[0], [{ n: 500 }]);
});

await t.test('bytes and character sets give what a server gives', async (t) => {
  const database = new URL(await servers[0].createDatabase()).pathname.slice(1);
  const server = await rawClient({ host: '127.0.0.1', port: servers[0].port, user: 'root', database });
  t.teardown(() => server.socket.destroy());
  const sides = [await port.connectRaw(), server];
  const seen = ({ errno, columns = [], rows = [] }) => ({
    errno,
    rows: rows.map((row) => row.toString('latin1')),
    columns: columns.map((payload) => {
      const { name, characterSet, columnLength } = new Column(payload, isMariaDb).facts;
      return [name, characterSet, columnLength];
    }),
  });
  const same = async (sql, step = (side) => side.query(sql), parts = ['errno', 'rows']) => {
    const [found, wanted] = (await Promise.all(sides.map(step))).map(seen);
    for (const part of parts) t.strictSame(found[part], wanted[part], `${part} of ${JSON.stringify(sql.slice(0, 90))}`);
  };
  await same(
    'CREATE TABLE texts (name VARCHAR(20) PRIMARY KEY, words TEXT, bytes BLOB, doc JSON, old TEXT CHARSET latin1)',
  );
  const random = seeded('bytes');
  const escaped = (bytes) => bytes.toString('latin1').replace(/[\\']/g, '\\$&').replaceAll('\0', '\\0');
  for (let round = 0; round < 12; round++) {
    const bytes = Buffer.from(random.times(1, 30, () => random.pick([0, 0x27, 0x5c, 0x22, 0xff, random.below(256)])));
    const literal = random.pick([`'${escaped(bytes)}'`, `_binary '${escaped(bytes)}'`, `'\xff''a' /* ' */ "\\%\xe9"`]);
    await same(`/* it's \xff */ INSERT INTO texts (name, bytes) VALUES ('${round}\xc3\xa9',${literal})`);
  }
  await same("INSERT INTO texts (name, words) VALUES ('bad', '\xff')");
  await same('SELECT name, bytes FROM texts ORDER BY name');
  // In GBK and Shift JIS, the second byte of these is a backslash.
  for (const [set, encoding, text] of [
    ['latin1', 'cp1252', 'é€'],
    ['gbk', 'gbk', '中縗'],
    ['sjis', 'sjis', '日表'],
    ['koi8r', 'koi8r', 'да'],
    ['utf8mb3', 'utf8', 'é中'],
  ]) {
    const sent = iconv.encode(text, encoding).toString('latin1');
    await same('SET NAMES utf8mb4');
    await same('DELETE FROM texts');
    await same(Buffer.from("INSERT INTO texts (name, words) VALUES ('a', 'é中😀')").toString('latin1'));
    await same(`SET NAMES ${set}`);
    await same(`INSERT INTO texts VALUES ('${sent}', '${sent}', '${sent}', '["${sent}"]', NULL)`);
    await same('a prepared insert and read', async (side) => {
      const insert = await side.prepare("INSERT INTO texts (name, words, bytes) VALUES (CONCAT('?', ?), ?, ?)");
      const value = String.fromCharCode(sent.length) + sent;
      await side.run([0x17], insert, noCursor, [0, 1, 253, 0, 253, 0, 253, 0], '\x01p', value, value);
      return side.run([0x17], await side.prepare("SELECT words, bytes, 1.5e0 FROM texts WHERE name = '?p'"), noCursor);
    });
    await same(`SELECT name AS '${sent}', words, bytes FROM texts ORDER BY HEX(name)`, undefined, ['rows', 'columns']);
    await same(`SELECT HEX(words), doc, LENGTH('${sent}'), '${sent}' FROM texts WHERE name = '${sent}'`);
    t.match((await sides[0].query(`SELECT \`${sent}\` FROM texts`)).message, sent, 'an error is converted too');
  }
  await same('SET NAMES binary');
  await same("INSERT INTO texts (name, words, old) VALUES ('b', '\xc3\xa9', '\xe9'), ('c', '', '\xc3\xa9')");
  await same("SELECT words, old, HEX(old) FROM texts WHERE name IN ('b', 'c') ORDER BY name");

  // From this length on, a call's longer strings stay in its packet.
  const padding = ' '.repeat(2 ** 20);
  const long = (sql) => same(sql, (side) => side.query(padding + sql));
  const noise = (count) => escaped(Buffer.from(random.times(count, count, () => random.below(256))));
  const [key, text, huge] = ['k'.repeat(150), "\xe2\x82\xac\\'\\%''".repeat(40), 'h'.repeat(70_000)];
  await same('SET NAMES utf8mb4');
  await same('DROP TABLE texts');
  await same('CREATE TABLE texts (name VARCHAR(200) PRIMARY KEY, words MEDIUMTEXT, bytes MEDIUMBLOB)');
  await long(`INSERT INTO texts VALUES ('${key}1', '${text}', '${noise(300)}'), ('${key}2', N'${text}', x'${'0f'.repeat(99)}'),
    ('a', "${text}", _binary'${noise(70_000)}'), ('b', '${huge}', 0x${'e1'.repeat(99)}), ('c', '${key}' 'z', '${noise(30)}' 'z'),
    ('d', /* ' */ _latin1'${'\xe9'.repeat(99)}', b'${'01'.repeat(99)}')`);
  await long(`INSERT IGNORE INTO texts VALUES ('g', 1 / 0, _binary'${noise(99)}')`);
  await same('SHOW WARNINGS');
  await same(`SELECT words FROM texts WHERE name = '${key}2'`);
  await long(`SELECT name FROM texts WHERE name = '${key}1' OR words IN ('${huge}') ORDER BY name`);
  await long(`SELECT COUNT(*) FROM texts WHERE name = 'b' AND words = '${huge}'`);
  await long(`SELECT words = '${huge}' AS e, COUNT(*) FROM texts GROUP BY words = '${huge}' ORDER BY e`);
  await long(`SELECT name /*!99999 ' */, '${key}' /*!99999 ' */ FROM texts ORDER BY name`);
  await long(`UPDATE texts SET name = '${key}3', bytes = '${noise(200)}' WHERE name = '${key}1'`);
  await long(`SET @kept = '${huge}'`);
  await same('SELECT SHA2(@kept, 256)');
  await same("SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
  await long(`INSERT INTO texts VALUES ('e', '${key}\\', '${key}\xff''\\')`);
  await same('SET NAMES gbk, sql_mode = DEFAULT');
  const endsLikeBackslash = iconv.encode('縗'.repeat(99), 'gbk').toString('latin1');
  await long(`INSERT INTO texts VALUES ('f', '${endsLikeBackslash}', '${endsLikeBackslash}')`);
  await same('SHOW WARNINGS');
  await same('SELECT name, SHA2(words, 256), SHA2(bytes, 256) FROM texts ORDER BY name');
});

await t.test('a short page lists the warnings of all the shards of a source', async (t) => {
  const client = await port.connect();
  await client.query('SELECT k / 0 FROM notes WHERE k + 0 < 4 ORDER BY k LIMIT 9');
  t.equal((await client.query('SHOW WARNINGS'))[0].length, 4);
});

await t.test('a stand-in is replaced only as a whole string, and only while its call lasts', async (t) => {
  const held = new HeldStrings();
  const standIn = held.hold(Buffer.from("'*/ `'"));
  const [[row]] = await db.query(`SELECT /* ${standIn} */ ${standIn} AS \`${standIn}\`, "${standIn}" AS quoted`);
  t.same(row, { [standIn]: '*/ `', quoted: standIn });
  held.release();
  await t.rejects(db.query(`UPDATE notes SET note = ${standIn} WHERE k = 1`), { errno: 1064 });
});

await t.test('a command in parts is framed as a whole one is, and is not overtaken', async (t) => {
  for (const more of [-1, 0, 1]) {
    const parts = ['a', '😀'.repeat(40_000), Buffer.alloc(2 ** 24 - 3 - 160_000 + more, 'b')];
    const socket = new PassThrough();
    const outbox = new Outbox(socket);
    outbox.writeCommand(3, parts);
    outbox.write(Buffer.from('next'));
    const chunks = [];
    socket.on('data', (chunk) => chunks.push(chunk));
    await eventually(() => chunks.at(-1)?.subarray(-4).toString() === 'next');
    const whole = new PacketWriter().packet(Buffer.concat([[3], ...parts].map((part) => Buffer.from(part))));
    t.ok(Buffer.concat(chunks).equals(whole.bytes('next').take()));
  }
});

await t.test('a driver follows SET NAMES, and sends a local file', async (t) => {
  const connection = await port.connect();
  await connection.query('SET NAMES latin1');
  t.same((await connection.query("SELECT HEX(CONVERT('é' USING utf8mb4)) AS h"))[0], [{ h: 'C3A9' }]);
  const sql = "LOAD DATA LOCAL INFILE 'rows' INTO TABLE notes";
  const [loaded] = await connection.query({
    sql,
    infileStreamFactory: () => Readable.from(['600\ta\n6', '01\tb\n'].map(Buffer.from)),
  });
  t.equal(loaded.affectedRows, 2);
  const raw = await port.connectRaw(capabilities.localFiles);
  t.same(await raw.ask([3], sql), Buffer.from('\xfbrows', 'latin1'));
  raw.socket.end(packet('602\tc\n'));
  await raw.closed;
  t.equal((await connection.query('DELETE FROM notes WHERE k >= 600'))[0].affectedRows, 2, 'half a file loads nothing');
  t.ok((await (await port.connectRaw()).query(sql)).errno, 'a client that offers no files is not asked');
});

await t.test('cursors, long data and the small commands', async (t) => {
  const raw = await port.connectRaw();
  const id = await raw.prepare('SELECT k, note FROM notes ORDER BY k');
  t.same(await raw.ask([0x17], id, [1, 1, 0, 0, 0]), Buffer.from([2]));
  t.ok((await raw.readToEof()).end[3] & statuses.cursorExists);
  const keys = [];
  for (let status = 0; !(status & statuses.lastRowSent);) {
    await raw.query('DO 1');
    raw.send([0x1c], id, int32(70));
    const { payloads, end } = await raw.readToEof();
    keys.push(...payloads.map((row) => row.readInt32LE(2)));
    status = end[3];
  }
  t.same(keys, [...Array(500).keys()]);
  t.equal(errnoOf(await raw.ask([0x1c], id, int32(1))), 1421);

  const length = await raw.prepare('SELECT CONCAT(LENGTH(?))');
  const runLong = async (parts) => {
    for (const part of parts) raw.send([0x18], length, [0, 0], part);
    const { errno, rows } = await raw.run([0x17], length, noCursor, [0, 1, 252, 0]);
    return errno ?? cellsOf(rows[0], 2).join();
  };
  t.equal(await runLong(Array(5).fill(Buffer.alloc(7e6))), 1105);
  t.equal(await runLong(['ab', 'cde']), '5');

  raw.send([4], 'notes\0');
  t.same(
    (await raw.readToEof()).payloads.map((each) => new Column(each, isMariaDb).facts.name),
    ['k', 'note'],
  );
  t.match(String(await raw.ask([9])), /^Uptime: \d+ {2}Threads: \d+/);
  t.same([await raw.ask([0x17, 1]), await raw.ask([0x63])].map(errnoOf), [1835, 1047]);
  const victim = await port.connectRaw();
  await raw.ask([0x0c], int32(Number(cellsOf((await victim.query('SELECT CONNECTION_ID()')).rows[0]))));
  await victim.closed;
});

await t.test('a merged result of some megabytes comes whole and in order, in a transaction too', async (t) => {
  const connection = await port.connect();
  const wanted = Array.from({ length: 490 }, (_, at) => [494 - at, 20_000]);
  for (const before of ['DO 0', 'BEGIN']) {
    await connection.query(before);
    const [rows] = await connection.query('SELECT k, REPEAT(note, 20) AS v FROM notes ORDER BY k DESC LIMIT 5, 490');
    const found = rows.map(({ k, v }) => [k, v.length]);
    t.same(found, wanted, before);
  }
  await connection.query('COMMIT');
});

await t.test('a packet of over 16 MiB goes both ways, and what is too large is refused', async (t) => {
  const connection = await port.connect();
  const text = 'y'.repeat(17e6);
  if (!isMariaDb) t.ok((await connection.query('SELECT ? AS v', [text]))[0][0].v === text);
  await t.rejects(connection.query(`SELECT 1 IN (${'1,'.repeat(6e5)}1)`), { message: /Send less at a time/ });
  const raw = await port.connectRaw();
  raw.socket.write(Buffer.concat([packet(Buffer.alloc(2 ** 25 + 9))], 2 ** 25 + 10));
  t.equal(errnoOf(await raw.read()), 1153);
});

await t.test('a client that goes wrong in a transaction is closed, and its locks are freed', async (t) => {
  const strict = await portHere(t, db, { listener: { clientTimeoutMs: 1000 } });
  const faults = {
    vanishes: (raw) => raw.socket.resetAndDestroy(),
    'vanishes in a statement': (raw) => (
      raw.send([3], 'SELECT SLEEP(100)'),
      setTimeout(() => raw.socket.destroy(), 200)
    ),
    'sends garbage': (raw) => raw.socket.write(Buffer.alloc(300, 0xa7)),
    'stops in a packet': (raw) => raw.socket.write(packet([3], 'SELECT 1').subarray(0, 7)),
    'falls silent': async (raw) => t.equal(errnoOf(await raw.read()), 4031),
    'reads nothing': (raw) => (raw.socket.pause(), raw.send([3], "SELECT REPEAT('x', 100000) FROM notes")),
  };
  const stranger = connect(strict.login.port, '127.0.0.1').resume();
  await Promise.all(
    Object.entries(faults).map(async ([name, fault], k) => {
      const raw = await strict.connectRaw();
      await raw.query('BEGIN');
      await raw.query(`UPDATE notes SET note = 'lost' WHERE k = ${k}`);
      const lock = () => db.query(`SELECT LENGTH(note) AS n FROM notes WHERE k = ${k} FOR UPDATE NOWAIT`);
      await t.rejects(lock());
      await fault(raw);
      t.equal(Number((await eventually(lock, 20_000))[0][0].n), 1000, name);
    }),
  );
  await eventually(() => stranger.closed);
  await isFree(strict.service);
  const { body } = await strict.call('GET', '/metrics');
  for (const reason of ['login_timeout', 'stalled', 'idle_transaction'])
    t.match(body, new RegExp(`reason="${reason}"} [1-9]`));
});

await t.test('the packet reader gives the same payloads however they are cut, and holds only what came', async (t) => {
  for (let round = 0; round < fuzzRounds; round++) {
    const random = seeded(`reader ${round}`);
    const payloads = random.times(1, 6, () =>
      Buffer.alloc(random.pick([0, 1, 4, 300, 5000, 70_000, 200_000]), random.below(256)),
    );
    const whole = payloads.reduce((writer, payload) => writer.packet(payload), new PacketWriter()).take();
    const stream = Buffer.concat([whole, Buffer.from([0xfe, 0xff, 0xff, 0, 1, 2, 3])]);
    const [reader, found] = [new PacketReader(2 ** 24), []];
    for (let at = 0; at < stream.length;) {
      reader.push(stream.subarray(at, (at += 1 + random.below(random.pick([3, 100, 9000])))));
      if (random.chance(70) || at >= stream.length) for (let payload; (payload = reader.next());) found.push(payload);
    }
    const isSame = found.length === payloads.length && found.every((payload, at) => payload.equals(payloads[at]));
    if (!isSame || reader.heldBytes !== 7) t.fail(`round ${round}`);
  }
  const full = 0xffffff;
  for (const length of [full - 1, full, full + 1, 2 * full, 2 * full + 5]) {
    const long = Buffer.alloc(length, 'of a length that no packet divides.');
    const stream = new PacketWriter().packets([long, Buffer.from('next')]).take();
    const [reader, found] = [new PacketReader(Infinity), []];
    for (let at = 0; at < stream.length;) {
      reader.push(stream.subarray(at, (at += 65_537)));
      for (let payload; (payload = reader.next());) found.push(payload);
      if (found.length === 0 && reader.heldBytes < at - 12) t.fail(`${length} bytes, at ${at}`);
    }
    t.ok(found[0].equals(long) && String(found[1]) === 'next' && reader.heldBytes === 0, `${length} bytes`);
    t.equal(reader.sequence, Math.floor(length / full) + 1);
  }
});

await t.test('rows that are read in runs stay the same rows, and are numbered anew', async (t) => {
  let runs = 0;
  for (let round = 0; round < fuzzRounds; round++) {
    const random = seeded(`runs ${round}`);
    const payloads = random.times(1, 400, () =>
      Buffer.alloc(random.pick([1, 1, 5, 255, 256, 300, 70_000]), random.pick([0, 1, 1, 0xfb, 0xfd, 0xfe, 0xff])),
    );
    const stream = new PacketWriter().packets(payloads).take();
    const [reader, found] = [new PacketReader(2 ** 24), []];
    for (let at = 0; at < stream.length;) {
      reader.push(stream.subarray(at, (at += 1 + random.below(random.pick([9, 900, 200_000])))));
      for (let row; (row = reader.nextRun() ?? reader.next());) found.push(row);
    }
    const inRuns = found.filter((row) => row instanceof PacketRun);
    runs += inRuns.length;
    const [again, expected] = [found, payloads].map((rows) => new PacketWriter().packet(payloads[0]).packets(rows));
    const isSame =
      again.take().equals(expected.take()) && new PacketWriter().packets(payloadsOf(found)).take().equals(stream);
    if (!isSame || countRows(found) !== payloads.length) t.fail(`round ${round}`);
    if (payloadsOf(inRuns).some(([marker]) => marker >= 0xfe))
      t.fail(`round ${round}: a run hides the end of a result`);
  }
  t.ok(runs > fuzzRounds);
});

await t.test("one shard's rows are counted, converted and cut short as a server's are", async (t) => {
  const client = await port.connect({ charset: 'latin1' });
  const keys = Array.from({ length: 125 }, (_, at) => 4 * at);
  const sql = `SELECT k, 'é' AS e, note FROM notes WHERE k IN (${keys}) ORDER BY k`;
  for (const connection of [await port.connect(), client]) {
    for (const method of ['query', 'execute']) {
      const [rows] = await connection[method](sql);
      t.same(rows.map(({ k, e }) => k + e).join(), keys.map((k) => `${k}é`).join());
      t.same((await connection.query('SELECT FOUND_ROWS() AS n'))[0], [{ n: keys.length }]);
    }
    const failing = `SELECT k, IF(k < 40, 1, (SELECT k UNION SELECT 1)) FROM notes WHERE k IN (${keys})`;
    await t.rejects(connection.query(failing), { errno: 1242 });
  }
});

await t.test('mangled logins and commands get an answer or a close, and leave nothing behind', async (t) => {
  const fuzzed = await portHere(t, db, { adminTokens: [] });
  const hello = [
    int32(0x28_8208),
    int32(2 ** 24),
    [45],
    Buffer.alloc(23),
    'app\0\x01x',
    `${fuzzed.login.database}\0`,
    'other\0',
  ];
  const commands = [
    [[3], "SELECT k, '\xff\\'' FROM notes WHERE k IN (1, 2); SELECT `k` /* \xe9 */ FROM notes LIMIT 1"],
    [[3], 'SET NAMES gbk'],
    [[3], 'BEGIN'],
    [[0x16], 'SELECT ?, ?, note FROM notes WHERE k < 90'],
    [[0x17], int32(1), [1, 1, 0, 0, 0, 0, 1, 12, 0, 253, 0, 7, 0xe8, 7, 1, 2, 3, 4, 5, 2, 0x81, 0x5c]],
    [[0x18], int32(1), [1, 0], 'more'],
    [[0x1c], int32(1), int32(3)],
    [[0x11], 'app\0\0\0\x2d\0other\0'],
    ...[0x19, 0x1a, 0x1b, 0x1f, 2, 4, 9, 0x0e].map((command) => [[command], int32(1)]),
  ];
  async function round(number) {
    const random = seeded(`commands ${number}`);
    const mangled = (bytes, percent) => {
      if (!random.chance(percent)) return bytes;
      random.times(
        1,
        3,
        () => (bytes[random.below(bytes.length)] = random.pick([0, 0xfb, 0xfe, 0xff, random.below(256)])),
      );
      return random.chance(30) ? bytes.subarray(0, random.below(bytes.length)) : bytes;
    };
    const framed = (parts, percent) => mangled(packet(mangled(packet(...parts).subarray(4), percent)), 3);
    const sent = [
      framed(hello, 20),
      packet(...commands[3]),
      ...random.times(1, 25, () => framed(random.pick(commands), 50)),
    ];
    const socket = connect(fuzzed.login.port, '127.0.0.1').on('error', () => {});
    // If a length was mangled the node waits for more, and only the end of the stream tells it that none will come.
    const timer = setTimeout(() => socket.end(), 500);
    socket.resume().write(Buffer.concat([...sent, packet([1])]));
    await new Promise((resolve) => socket.on('close', resolve));
    clearTimeout(timer);
    return socket.bytesRead;
  }
  let answeredBytes = 0;
  for (let from = 0; from < fuzzRounds; from += 30)
    for (const bytes of await Promise.all(Array.from({ length: 30 }, (_, at) => round(from + at))))
      answeredBytes += bytes;
  t.ok(answeredBytes > 500 * fuzzRounds, 'most got past the login');
  await isFree(fuzzed.service);
  t.same((await (await fuzzed.connect()).query('SELECT COUNT(*) AS n FROM notes'))[0], [{ n: 500 }]);
});

await t.test('generated statements agree with unsplit tables through the port', async (t) => {
  for (const results of await Promise.all(
    ['query', 'execute'].map((port) => collect(runGenerated(4, servers, 60, { port }))),
  )) {
    t.strictSame(
      results.filter(({ verdict }) => verdict === 'wrong' || verdict === 'refused'),
      [],
    );
    t.ok(results.filter(({ verdict }) => verdict === 'right').length > 50);
  }
});
