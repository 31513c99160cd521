// The shop's application: plain SQL through a plain driver. Its one argument is the port of its database.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';

const port = Number(process.argv[2]);
const db = await mysql.createConnection({ host: '127.0.0.1', port, user: 'app', password: 'secret', database: 'shop' });

async function signUpAndOrder() {
  await db.beginTransaction();
  const email = `${randomUUID()}@example.com`;
  const [customer] = await db.query("INSERT INTO customers (email, country) VALUES (?, 'DE')", [email]);
  const [order] = await db.query('INSERT INTO orders (customer_id) VALUES (?)', [customer.insertId]);
  await db.query("INSERT INTO order_lines VALUES (?, 'tea', 4.50)", [order.insertId]);
  await db.commit();
}

for (let placed = 0; ; await sleep(50)) {
  try {
    await signUpAndOrder();
    if (++placed % 20 === 0) console.log(`${placed} orders placed`);
  } catch (error) {
    // As on any MySQL server, this error asks for the transaction to be run again.
    if (error.code !== 'ER_LOCK_DEADLOCK') throw error;
    await db.rollback();
  }
}
