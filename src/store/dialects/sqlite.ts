import { randomUUID } from 'node:crypto';
import { appendFileSync, mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import Sqlite from 'libsql';
import { messageOf, SegmintError } from '../../errors.js';
import {
  additionSql,
  type Dialect,
  type ErrorKind,
  type Finding,
  type LastWrite,
  type Parameter,
  type Row,
  type Session,
} from './dialect.js';
import { readNote, writeNote } from './sqlite-note.js';

export class SqliteDialect implements Dialect {
  readonly name = 'sqlite';
  readonly location: string;
  readonly nowMsSql = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";
  readonly readOnlySql = '0';
  readonly #path: string;
  #witnessPath = '';
  #database!: Sqlite.Database;
  #inode = 0;
  readonly #statements = new Map<string, Sqlite.Statement>();
  readonly #session: Session = {
    rows: async (sql, parameters) => this.#rows(sql, parameters),
    change: async (sql, parameters) =>
      /^(INSERT|UPDATE|DELETE)\b/.test(sql)
        ? this.#write(() => this.#change(sql, parameters))
        : this.#change(sql, parameters),
    add: async (addition) => {
      const [sql, parameters] = additionSql(addition);
      return this.#write(() => this.#rows(`${sql} RETURNING max_id`, parameters)[0]?.max_id as bigint | undefined);
    },
  };

  constructor(path: string) {
    if (path === ':memory:') throw new SegmintError('SEGMINT_BAD_CONFIG', 'A store in memory would repeat its IDs');
    this.#path = resolve(path);
    this.location = `sqlite:${this.#path}`;
    try {
      mkdirSync(dirname(this.#path), { recursive: true });
      this.#open();
    } catch (cause) {
      throw new SegmintError('SEGMINT_BAD_CONFIG', `Can't open ${this.location}: ${messageOf(cause)}`, { cause });
    }
  }

  async session<T>(_signal: AbortSignal, work: (sql: Session) => Promise<T>): Promise<T> {
    // A backup was moved into its place.
    if (statSync(this.#path).ino !== this.#inode) {
      void this.close();
      this.#open();
    }
    return work(this.#session);
  }

  /**
   * A file has no boot to go by. So each write changes a witness file and records that in the database: an older
   * database no longer matches the witness, and a restored witness has a new change time, which no copy can set.
   */
  async incarnation(): Promise<string> {
    return this.#database.transaction(() => this.#witnessed() ?? this.#moveWitness()).exclusive();
  }

  /** A file that was moved or given to another owner is the same file. `lastWrite` tells that from a restore. */
  async lineage(): Promise<string> {
    return '';
  }

  async lastWrite(_sql: Session, storeId: string): Promise<LastWrite> {
    return readNote(storeId);
  }

  noteWrite(storeId: string, atMs: number): void {
    writeNote(storeId, atMs);
  }

  kindOf(error: unknown): ErrorKind {
    const message = messageOf(error);
    if (/UNIQUE constraint failed|duplicate column/.test(message)) return 'duplicate';
    if (/no such table/.test(message)) return 'missing-table';
    return /not a database/.test(message) ? 'refused' : 'other';
  }

  async checkDurability(): Promise<Finding[]> {
    return [{ check: 'durability', status: 'ok', detail: 'Segmint opens the file with synchronous = FULL' }];
  }

  async close(): Promise<void> {
    this.#statements.clear();
    this.#database.close();
  }

  #open(): void {
    this.#database = new Sqlite(this.#path);
    // With no write-ahead log the one file is whole after each commit, so a plain copy of it is a backup.
    this.#database.exec('PRAGMA busy_timeout = 1000; PRAGMA synchronous = FULL; PRAGMA journal_mode = TRUNCATE');
    this.#inode = statSync(this.#path).ino;
    this.#witnessPath = `${realpathSync(this.#path)}-witness`;
  }

  /** `statement` returns something falsy if it changed no row. */
  #write<T>(statement: () => T): T {
    const write = (): T => {
      const changed = statement();
      if (changed) this.#moveWitness(this.#witnessed());
      return changed;
    };
    // Readers are waited out first. A commit that one blocked would leave the witness moved, which looks like a restore.
    return this.#database.transaction(write).exclusive();
  }

  #readWitness(): string {
    appendFileSync(this.#witnessPath, '');
    return `${statSync(this.#witnessPath, { bigint: true }).ctimeNs} ${readFileSync(this.#witnessPath, 'utf8')}`;
  }

  /** The recorded incarnation, if the witness bears it out. */
  #witnessed(): string | undefined {
    const [row] = this.#rows('SELECT witness, incarnation FROM segmint_witness');
    return row?.witness === this.#readWitness() ? String(row.incarnation) : undefined;
  }

  #moveWitness(incarnation: string = randomUUID()): string {
    writeFileSync(this.#witnessPath, randomUUID());
    this.#change('REPLACE INTO segmint_witness VALUES (1, ?, ?)', [this.#readWitness(), incarnation]);
    return incarnation;
  }

  #rows(sql: string, parameters: readonly Parameter[] = []): Row[] {
    return this.#prepare(sql).all(parameters) as Row[];
  }

  #change(sql: string, parameters: readonly Parameter[] = []): number {
    return Number(this.#prepare(sql).run(parameters).changes);
  }

  #prepare(sql: string): Sqlite.Statement {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql).safeIntegers(true);
    this.#statements.set(sql, statement);
    return statement;
  }
}
