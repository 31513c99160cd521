// A shop's schema, and its application: writers on the MySQL port whose every change is also made in an unsplit copy.
import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../src/waiting.ts';
import { seeded } from '../conformance/random.ts';

export const shopTables = ['country', 'customers', 'orders', 'order_lines', 'payments', 'audit'];

export const shopSchema = `
  CREATE TABLE country (code CHAR(2) PRIMARY KEY, name VARCHAR(40) NOT NULL UNIQUE);
  CREATE TABLE customers (
    id BIGINT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(60) NOT NULL UNIQUE, region INT NOT NULL, country CHAR(2),
    profile JSON, tier VARCHAR(10) AS (JSON_UNQUOTE(JSON_EXTRACT(profile, '$.tier'))) VIRTUAL,
    CONSTRAINT lives_in FOREIGN KEY (country) REFERENCES country (code) ON UPDATE CASCADE ON DELETE SET NULL);
  CREATE TABLE orders (
    id BIGINT PRIMARY KEY, customer_id BIGINT NOT NULL, order_no VARCHAR(20) NOT NULL UNIQUE, placed DATETIME(3) NOT NULL,
    CONSTRAINT placed_by FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE);
  CREATE TABLE order_lines (
    order_id BIGINT NOT NULL, line INT NOT NULL, quantity INT NOT NULL, price DECIMAL(8, 2) NOT NULL,
    amount DECIMAL(12, 2) AS (quantity * price) STORED, step INT NOT NULL DEFAULT 0, PRIMARY KEY (order_id, line),
    CONSTRAINT some_goods CHECK (quantity > 0), FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
  CREATE TABLE payments (
    id BIGINT PRIMARY KEY, order_id BIGINT NOT NULL, reference VARCHAR(20) NOT NULL UNIQUE, detail JSON,
    CONSTRAINT pays_for FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
  CREATE TABLE audit (id BIGINT PRIMARY KEY, note VARCHAR(20) NOT NULL);
  CREATE VIEW order_totals AS SELECT o.id, c.email, SUM(l.amount) AS total
    FROM customers c JOIN orders o ON o.customer_id = c.id JOIN order_lines l ON l.order_id = o.id GROUP BY o.id, c.email`;

/** A lost connection, a deadlock, a lock wait, or a source that is out of reach. An application tries these again. */
const isPassing = ({ fatal, errno }) => fatal || !(errno > 0) || [1205, 1213, 1429].includes(errno);

/** Runs statements, as a transaction if there are several. Gives their counts or rows, or the number of the error. */
async function outcomeOf(connection, statements) {
  const results = [];
  try {
    for (const sql of statements.length > 1 ? ['BEGIN', ...statements, 'COMMIT'] : statements) {
      const [result] = await connection.query({ sql, timeout: 60_000 });
      results.push(Array.isArray(result) ? result : result.affectedRows);
    }
    return results;
  } catch (error) {
    if (isPassing(error)) throw error;
    await connection.query('ROLLBACK');
    return Object.defineProperty({ errno: error.errno }, 'message', { value: error.message });
  }
}

/**
 * Each writer has its own countries and customers, so the order among writers does not matter. Every change has the same
 * effect when it is made twice, so one whose answer was lost is simply sent again.
 */
export class Writer {
  /** Where the port and the copy answered differently. */
  disagreements = [];
  steps = 0;
  #serial;
  #connection;

  /** `connect` gives a connection to any node that is up. */
  constructor(number, seed, connect, copy) {
    Object.assign(this, { number, connect, copy, random: seeded(seed * 10 + number) });
    this.#serial = number * 1e6;
  }

  /** One change of each kind, and each broken rule. */
  async everyKind() {
    for (const kind of new Set(KINDS)) await this.step(kind);
  }

  async step(kind = this.random.pick(KINDS)) {
    await this[kind](++this.#serial);
    this.steps++;
  }

  addCountry(n) {
    return this.#both(`INSERT INTO country VALUES ('${this.#code()}', 'land ${n}')`);
  }

  async recodeCountry() {
    await this.#both(`UPDATE country SET code = '${this.#code()}' WHERE code = '${await this.#country()}'`);
  }

  async dropCountry() {
    await this.#both(`DELETE FROM country WHERE code = '${await this.#country()}'`);
  }

  /** The only change that leaves its ID to the database, so the copy is given the ID that the row got. */
  async addCustomer(n) {
    const email = `${this.number}-${n}@shop`;
    const values = `'${email}', ${this.random.below(50)}, NULLIF('${await this.#country()}', '--'), '{"tier": "new", "n": ${n}}'`;
    const { outcome, isSure } = await this.#port([
      `INSERT INTO customers (email, region, country, profile) VALUES (${values})`,
    ]);
    const [found] = (await this.#port([`SELECT id FROM customers WHERE email = '${email}'`])).outcome[0] ?? [];
    if (!found || (isSure && outcome.errno)) this.disagreements.push({ email, outcome, message: outcome.message });
    else
      await this.copy.query(
        `INSERT INTO customers (id, email, region, country, profile) VALUES (${found.id}, ${values})`,
      );
  }

  async editCustomer(n) {
    const change = this.random.pick([
      `email = '${this.number}-${n}@shop'`,
      `profile = JSON_SET(profile, '$.tier', 't${n % 7}', '$.name', 'Zoë')`,
      `country = '${this.#code()}'`,
    ]);
    await this.#both(`UPDATE customers SET ${change} WHERE id = ${await this.#customer()}`);
  }

  async moveCustomer() {
    await this.#both(`UPDATE customers SET region = ${this.random.below(50)} WHERE id = ${await this.#customer()}`);
  }

  async dropCustomer() {
    await this.#both(`DELETE FROM customers WHERE id = ${await this.#customer()}`);
  }

  async placeOrder(n) {
    await this.#both(
      `INSERT INTO orders VALUES (${n}, ${await this.#customer()}, 'no-${n}', '2024-02-29 12:00:00.${n % 1000}')`,
      `INSERT INTO order_lines (order_id, line, quantity, price) VALUES (${n}, 1, 2, 9.99), (${n}, 2, ${1 + (n % 5)}, 0.5)`,
      `INSERT INTO payments VALUES (${n}, ${n}, 'pay-${n}', '{"by": "card"}')`,
      `INSERT INTO audit VALUES (${n}, 'placed')`,
    );
  }

  async addGoods(n) {
    await this.#both(
      `UPDATE order_lines SET quantity = quantity + 1, step = ${n} WHERE order_id = ${await this.#order()} AND step < ${n}`,
    );
  }

  async moveOrder() {
    await this.#both(`UPDATE orders SET customer_id = ${await this.#customer()} WHERE id = ${await this.#order()}`);
  }

  async movePayment(n) {
    await this.#both(
      `UPDATE payments SET order_id = ${await this.#order()} WHERE id = ${await this.#order()}`,
      `UPDATE orders SET order_no = 'no-${n}' WHERE id = ${await this.#order()}`,
    );
  }

  async dropOrder() {
    await this.#both(`DELETE FROM orders WHERE id = ${await this.#order()}`);
  }

  async repeatEmail() {
    const email = await this.#any(`SELECT email FROM customers WHERE email LIKE '${this.number}-%'`, `${this.number}-`);
    await this.#both(`UPDATE customers SET email = '${email}' WHERE id = ${await this.#customer()}`);
  }

  orphanOrder(n) {
    return this.#both(
      `INSERT INTO audit VALUES (${n}, 'lost')`,
      `INSERT INTO orders VALUES (${n}, -1, 'no-${n}', '2024-01-01')`,
    );
  }

  orphanLine(n) {
    return this.#both(`INSERT INTO order_lines (order_id, line, quantity, price) VALUES (${n}, 1, 1, 1)`);
  }

  async noGoods() {
    await this.#both(`UPDATE order_lines SET quantity = 0 WHERE order_id = ${await this.#order()}`);
  }

  async readTotal() {
    await this.#both(`SELECT * FROM order_totals WHERE id = ${await this.#order()}`);
  }

  async readOrders() {
    await this.#both(`SELECT o.id, p.reference FROM orders o LEFT JOIN payments p ON p.order_id = o.id
      WHERE o.customer_id = ${await this.#customer()} ORDER BY 1, 2`);
  }

  #code() {
    return `${this.number}${this.random.below(6)}`;
  }

  #country() {
    return this.#any(`SELECT code FROM country WHERE code LIKE '${this.number}_'`, '--');
  }

  #customer() {
    return this.#any(`SELECT id FROM customers WHERE email LIKE '${this.number}-%'`, -1);
  }

  #order() {
    return this.#any(`SELECT id FROM orders WHERE id DIV 1000000 = ${this.number}`, -1);
  }

  async #any(sql, otherwise) {
    const [rows] = await this.copy.query({ sql: `${sql} ORDER BY 1`, rowsAsArray: true });
    return rows.length > 0 ? this.random.pick(rows)[0] : otherwise;
  }

  async #both(...statements) {
    const { outcome, isSure } = await this.#port(statements);
    const wanted = await outcomeOf(this.copy, statements);
    if (isSure && !isDeepStrictEqual(outcome, wanted))
      this.disagreements.push({ statements, outcome, message: outcome.message, wanted });
  }

  /** `isSure` unless an earlier try may have taken effect. */
  async #port(statements) {
    const giveUpAtMs = Date.now() + 90_000;
    for (let isSure = true; ; await sleep(50)) {
      try {
        this.#connection ??= await this.connect();
        return { outcome: await outcomeOf(this.#connection, statements), isSure };
      } catch (error) {
        if (Date.now() > giveUpAtMs) throw new Error(`${statements} keeps failing: ${error.message}`, { cause: error });
        if (this.#connection && ![1205, 1213].includes(error.errno)) isSure = false;
        this.close();
      }
    }
  }

  close() {
    this.#connection?.destroy();
    this.#connection = undefined;
  }
}

/** Those that add rows are named more than once, so that the shop grows. */
const KINDS = `addCountry addCountry addCustomer addCustomer addCustomer placeOrder placeOrder placeOrder placeOrder
  editCustomer editCustomer moveCustomer addGoods moveOrder movePayment readTotal readOrders repeatEmail orphanOrder
  orphanLine noGoods recodeCountry dropCountry dropOrder dropCustomer`.split(/\s+/);
