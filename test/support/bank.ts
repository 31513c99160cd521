import { setTimeout as sleep } from 'node:timers/promises';

export const accounts = 12;
export const bankTables = {
  account: { shardKey: 'id', shards: 6 },
  debit: { shardKey: 'id', shards: 3 },
  credit: { shardKey: 'id', shards: 6 },
  note: { shardKey: 'id', shards: 3 },
  rate: { broadcast: true },
};
const ids = Array.from({ length: accounts }, (_, id) => id);
const random = (end) => Math.floor(Math.random() * end);
const sum = (rows) => rows.reduce((total, { balance }) => total + Number(balance), 0);

export async function openAccounts(db) {
  for (const table of Object.keys(bankTables)) {
    await db.query(`CREATE TABLE ${table} (id INT PRIMARY KEY, balance BIGINT NOT NULL DEFAULT 0, name CHAR(2))`);
    if (table !== 'note') await db.query(`INSERT INTO ${table} (id, name) VALUES ?`, [ids.map((id) => [id, `${id}`])]);
  }
}

/** Accounts add up to 0, as do debits and credits, and a rate is the same in every copy. */
export async function moveMoney(db, goesOn) {
  const add = (tx, table, id, amount) =>
    tx.query(`UPDATE ${table} SET balance = balance + ? WHERE id = ?`, [amount, id]);
  while (goesOn()) {
    // In the order of their sources, so that few seconds are spent in deadlocks across them.
    const [from, to] = [random(accounts), random(accounts)].sort((a, b) => (a % 3) - (b % 3) || a - b);
    const [kind, amount] = [random(10), 1 + random(1000)];
    const tables = kind < 7 ? ['account', 'account'] : ['debit', 'credit'];
    const move = async (tx) => (await add(tx, tables[0], from, -amount), add(tx, tables[1], to, amount));
    await (kind === 9 ? add(db, 'rate', 0, 1) : db.transaction(move)).catch(() => {});
    await sleep(random(20));
  }
}

const total = async (db, sql = 'SELECT SUM(balance) AS balance FROM account') => sum((await db.query(sql))[0]);
const streamed = async (db, sql) => {
  const rows = [];
  for await (const row of db.stream(sql)) rows.push(row);
  return sum(rows);
};
const oneByOne = async (tx) => {
  let balance = 0;
  for (const id of ids) balance += sum((await tx.query('SELECT balance FROM account WHERE id = ?', [id]))[0]);
  return balance;
};
let notes = 0;
const within = (begin, read, writes = false) =>
  async function (db) {
    const connection = await db.getConnection();
    try {
      for (const sql of begin) await connection.query(sql);
      if (writes) await connection.query('INSERT INTO note (id) VALUES (?)', [++notes]);
      return await read(connection);
    } finally {
      await connection.query('ROLLBACK').finally(() => connection.release());
    }
  };
const readCommitted = ['SET TRANSACTION ISOLATION LEVEL READ COMMITTED', 'BEGIN'];

/** Each gives 0 unless it has seen a part of a transaction. */
export const bankReads = {
  sum: (db) => total(db),
  merge: (db) => total(db, 'SELECT balance FROM account ORDER BY id'),
  prepared: async (db) => sum((await db.execute('SELECT balance FROM account WHERE id >= ?', [0]))[0]),
  'two tables': (db) =>
    total(db, 'SELECT (SELECT SUM(balance) FROM debit) + (SELECT SUM(balance) FROM credit) AS balance'),
  join: (db) => total(db, 'SELECT d.balance + c.balance AS balance FROM debit d JOIN credit c ON d.name = c.name'),
  broadcast: (db) =>
    total(db, 'SELECT MAX(r.balance) - MIN(r.balance) AS balance FROM account JOIN rate r ON r.id = 0'),
  locking: (db) => total(db, 'SELECT SUM(balance) AS balance FROM account LOCK IN SHARE MODE'),
  stream: (db) => streamed(db, 'SELECT balance FROM account'),
  'sorted stream': (db) => streamed(db, 'SELECT balance FROM account ORDER BY name'),
  page: async (db) => sum((await db.page('SELECT balance FROM account ORDER BY id', [], { size: 100 })).rows),
  'INSERT ... SELECT': within(['BEGIN'], async (tx) => {
    const id = ++notes;
    await tx.query('INSERT INTO note (id, balance) SELECT ?, SUM(balance) FROM account', [id]);
    return total(tx, `SELECT balance FROM note WHERE id = ${id} FOR UPDATE`);
  }),
  'REPEATABLE READ': within(['BEGIN'], oneByOne),
  'REPEATABLE READ after a write': within(['BEGIN'], oneByOne, true),
  'REPEATABLE READ stream': within(['BEGIN'], (tx) => streamed(tx, 'SELECT balance FROM account')),
  'CONSISTENT SNAPSHOT': within(['START TRANSACTION WITH CONSISTENT SNAPSHOT'], oneByOne),
  'READ COMMITTED': within(readCommitted, total),
  'READ COMMITTED after a write': within(readCommitted, total, true),
  'READ COMMITTED join after a write': within(readCommitted, (tx) => bankReads.join(tx), true),
  'READ COMMITTED stream': within(readCommitted, (tx) => streamed(tx, 'SELECT balance FROM account')),
};
