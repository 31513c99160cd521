// One router of a chaos run. It races the others for a few values, and prints a line for each statement.
import { createRouter } from '../../../src/router/index.ts';
import { seeded } from '../../conformance/random.ts';

const { config, seed } = JSON.parse(process.argv[2]);
const { pick, below, chance } = seeded(seed);
const db = await createRouter({ config, onWarning: () => {}, crossSourceLockWaitSeconds: 1 });
const email = () => `'${pick(['e', 'E'])}${below(12)}'`;
const row = () => `(${below(8)}, ${below(3)}, ${email()}, ${below(4)})`;
const write = () =>
  pick([
    `INSERT INTO u VALUES ${row()}`,
    `INSERT IGNORE INTO u VALUES ${row()}, ${row()}`,
    `REPLACE INTO u VALUES ${row()}`,
    `INSERT INTO u VALUES ${row()} ON DUPLICATE KEY UPDATE coupon = VALUES(coupon), email = VALUES(email)`,
    `INSERT INTO u VALUES ${row()} ON DUPLICATE KEY UPDATE k = VALUES(k)`,
    `UPDATE u SET email = ${email()} WHERE k = ${below(8)} AND no = ${below(3)}`,
    `UPDATE u SET k = ${below(8)} WHERE email = ${email()}`,
    `DELETE FROM u WHERE email = ${email()}`,
    `DELETE FROM u WHERE k = ${below(8)} AND no = ${below(3)}`,
  ]);

/** In one snapshot, a key must find just the rows that a scan of every shard does. */
async function compare(connection) {
  const value = email();
  const rowsOf = async (where) => JSON.stringify((await connection.query(`SELECT * FROM u WHERE ${where}`))[0]);
  const [scanned, found] = [await rowsOf(`CONCAT(email) = ${value}`), await rowsOf(`email = ${value}`)];
  if (found !== scanned || JSON.parse(found).length > 1) console.log(`wrong ${value}: ${found}, not ${scanned}`);
}

async function transact() {
  const connection = await db.getConnection();
  try {
    const reads = chance(40);
    await connection.query(
      `SET TRANSACTION ISOLATION LEVEL ${reads || chance(50) ? 'REPEATABLE READ' : 'READ COMMITTED'}`,
    );
    await connection.beginTransaction();
    if (reads) await compare(connection);
    for (const sql of reads ? [] : [write(), write()])
      await connection.query(sql).catch((error) => error.errno === 1062 || Promise.reject(error));
    await (chance(80) ? connection.commit() : connection.rollback());
  } finally {
    await connection.rollback().catch(() => {});
    connection.release();
  }
}

for (;;) {
  await (chance(25) ? transact() : db.query(write())).then(
    () => console.log('done'),
    async ({ code, message }) => {
      const isExpected = /DUP_ENTRY|DEADLOCK|LOCK_WAIT|UNAVAILABLE|CONFLICT|XA/.test(code);
      console.log(isExpected ? code : `wrong ${code}: ${message}`);
      if (code === 'SEGMINT_UNAVAILABLE') await new Promise((resolve) => setTimeout(resolve, 50));
    },
  );
}
