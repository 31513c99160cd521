import { readdirSync, readFileSync } from 'node:fs';
import Sqlite from 'libsql';
import { additionSql } from '../../src/store/dialects/dialect.ts';

const TABLES = [
  'store',
  'tags',
  'nodes',
  'workers',
  'epochs',
  'witnesses',
  'usage',
  'advances',
  'numberings',
  'secrets',
].map((name) => `segmint_${name}`);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// One for all seeds, since preparing statements is most of a short run.
const sqlite = new Sqlite(':memory:');
const migrations = new URL('../../sql/sqlite/', import.meta.url);
for (const name of readdirSync(migrations).sort()) {
  sqlite.exec(
    `${readFileSync(new URL(name, migrations), 'utf8')}; INSERT INTO segmint_migrations VALUES (${parseInt(name)})`,
  );
}
sqlite.exec('CREATE TABLE clock (ms INTEGER); INSERT INTO clock VALUES (0); PRAGMA journal_mode = OFF');

/** For each table, the results read since it was last written. Most reads repeat, and SQLite is most of a seed's time. */
const results = new Map();
const statements = new Map();
function prepared(sql) {
  let statement = statements.get(sql);
  if (statement) return statement;
  const table = /segmint_\w+/.exec(sql)?.[0];
  if (!table && sql.includes('FROM')) throw missingTable;
  if (!results.has(table)) results.set(table, new Map());
  statement = {
    id: statements.size,
    table,
    compiled: sqlite.prepare(sql).safeIntegers(true),
    results: results.get(table),
    readsClock: sql.includes('FROM clock'),
    isJoin: sql.includes('(SELECT node_id'),
    isOneRow: /segmint_store s$|WHERE (tag|node_id|worker) (= \?|IN \(\?\))$|epochs WHERE generation/.test(sql),
  };
  statements.set(sql, statement);
  return statement;
}
const setClock = sqlite.prepare('UPDATE clock SET ms = ?');
let clockMs = 0;
const missingTable = new Error('no such table');

/** A database that runs the store's real SQL, and is slow, goes down, loses replies and forgets. */
export class FakeDatabase {
  up = true;
  faultRate = 0;
  clockOffsetMs = 0;
  /** The highest that each tag's counter has ever been. */
  reached = new Map();
  #server = 0;
  #boot = 0;
  #tablesMade = 0;
  /** As InnoDB keeps it, for segmint_epochs. */
  #lastWrite = 'wiped';
  #clockMs;
  #startMs;

  constructor(monotonicMs, startMs) {
    this.#clockMs = monotonicMs;
    this.#startMs = startMs;
    for (const table of TABLES) this.change(`DELETE FROM ${table}`);
  }

  nowMs() {
    return Math.floor(this.#startMs + this.#clockMs() + this.clockOffsetMs);
  }

  rows(sql, parameters = []) {
    const { id, compiled, results, readsClock, isOneRow, isJoin } = prepared(sql);
    const key = parameters.length > 0 ? `${id} ${parameters}` : id;
    let rows = isJoin ? undefined : results.get(key);
    if (!rows)
      results.set(key, (rows = isOneRow ? [compiled.get(parameters)].filter(Boolean) : compiled.all(parameters)));
    if (readsClock) for (const row of rows) row.now_ms = this.nowMs();
    return rows;
  }

  change(sql, parameters = []) {
    const { table, compiled, results, readsClock } = prepared(sql);
    if (readsClock && clockMs !== this.nowMs()) setClock.run([BigInt((clockMs = this.nowMs()))]);
    const changed = Number(compiled.run(parameters).changes);
    if (changed > 0) results.clear();
    if (changed > 0 && table === 'segmint_epochs') this.#lastWrite = this.nowMs();
    return changed;
  }

  add(addition) {
    const [sql, parameters] = additionSql(addition);
    const { compiled, results } = prepared(`${sql} RETURNING max_id`);
    results.clear();
    return compiled.all(parameters)[0]?.max_id;
  }

  snapshot() {
    return Object.fromEntries(TABLES.map((table) => [table, this.rows(`SELECT * FROM ${table}`)]));
  }

  /** Also breaks every connection. */
  reboot() {
    this.#boot++;
    this.#lastWrite = 'wiped';
  }

  /** As OPTIMIZE or ALTER does. Connections live on. */
  rebuild() {
    this.#tablesMade++;
    this.#lastWrite = 'wiped';
  }

  /** Moves to a copy on another server. Returns what moves back to this one, as it was left. */
  switchAway() {
    const [left, ...identity] = [this.snapshot(), this.#server, this.#boot, this.#tablesMade, this.#lastWrite];
    this.#server++;
    this.reboot();
    return () => {
      this.putRows(left);
      [this.#server, this.#boot, this.#tablesMade, this.#lastWrite] = identity;
    };
  }

  /** As from a dump. */
  restore(snapshot) {
    this.rebuild();
    this.putRows(snapshot);
  }

  /** As from a dump of rows alone, or with `leavesNoSign`, as when a snapshot of the whole machine is resumed. */
  putRows(snapshot, { leavesNoSign = false } = {}) {
    for (const { tag, mark_id: mark } of this.rows('SELECT * FROM segmint_tags')) {
      if (mark > (this.reached.get(tag) ?? 0n)) this.reached.set(tag, mark);
    }
    for (const [table, rows] of Object.entries(snapshot)) {
      if (rows === this.rows(`SELECT * FROM ${table}`)) continue;
      this.change(`DELETE FROM ${table}`);
      for (const row of rows)
        this.change(`INSERT INTO ${table} VALUES (${Object.keys(row).map(() => '?')})`, Object.values(row));
    }
    if (!snapshot.segmint_epochs) return;
    const generation = snapshot.segmint_store[0].generation;
    const written = snapshot.segmint_epochs.find((row) => row.generation === generation)?.written_ms;
    this.#lastWrite = leavesNoSign ? Number(written) : this.nowMs();
  }

  /**
   * The dialect of one node, whose `dead` and `cutOffUntilMs` it obeys. It sets the node's `beat`, the last that it was
   * told is stored, and `leasedMs`, when it last wrote to a tag or a worker.
   */
  dialectFor(node) {
    const delay = () => {
      if (this.#clockMs() < node.cutOffUntilMs) return sleep(node.cutOffUntilMs - this.#clockMs());
      if (Math.random() < this.faultRate) return sleep(Math.random() * (Math.random() < 0.9 ? 20 : 3000));
    };
    const connect = (boot) => {
      const run = (execute) => {
        if (node.dead || !this.up || boot !== this.#boot) throw new Error('connection lost');
        const result = execute();
        if (Math.random() < this.faultRate / 4) throw new Error('reply lost');
        return result;
      };
      const send = async (execute) => {
        const { signal } = connection;
        signal.throwIfAborted();
        // A statement that was sent may still run after its sender has given up.
        const there = delay();
        if (there) await there;
        const result = run(execute);
        const back = delay();
        if (back) await back;
        signal.throwIfAborted();
        return result;
      };
      const write = (sql, parameters) => {
        if (/^\w+ (INTO )?segmint_(tags|workers)/.test(sql)) node.leasedMs = this.#clockMs();
        return this.change(sql, parameters);
      };
      const connection = {
        boot,
        send,
        rows: (sql, parameters) => send(() => this.rows(sql, parameters)),
        change(sql, parameters) {
          const changing = send(() => write(sql, parameters));
          const beatAt = sql.startsWith('UPDATE segmint_nodes')
            ? 0
            : sql.startsWith('INSERT INTO segmint_nodes')
              ? 3
              : -1;
          if (beatAt >= 0)
            changing.then(
              (changed) => changed && (node.beat = parameters[beatAt]),
              () => {},
            );
          return changing;
        },
        add: (addition) => send(() => ((node.leasedMs = this.#clockMs()), this.add(addition))),
      };
      return connection;
    };
    const idle = [];
    return {
      name: 'sqlite',
      location: 'simulation',
      nowMsSql: '(SELECT ms FROM clock)',
      readOnlySql: '0',
      session: async (signal, work) => {
        const kept = idle.pop();
        const connection = kept?.boot === this.#boot ? kept : connect(this.#boot);
        connection.signal = signal;
        const result = await work(connection);
        if (!signal.aborted) idle.push(connection);
        return result;
      },
      incarnation: (sql) => sql.send(() => `${this.#server} ${this.#boot} ${this.#tablesMade}`),
      lineage: (sql) => sql.send(() => `${this.#server} ${this.#tablesMade}`),
      lastWrite: (sql) => sql.send(() => this.#lastWrite),
      kindOf: (error) =>
        error === missingTable ? 'missing-table' : error.message.includes('UNIQUE') ? 'duplicate' : 'other',
      close: async () => {},
    };
  }
}
