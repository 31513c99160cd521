import { readdirSync, readFileSync } from 'node:fs';
import { messageOf, SegmintError } from '../../errors.js';
import type { Database } from './database.js';
import type { Session } from '../dialects/dialect.js';

interface Migration {
  readonly version: number;
  readonly file: URL;
}

/** Refuses a schema that a later release made. */
export async function pendingMigrations(database: Database, sql: Session): Promise<Migration[]> {
  const { dialect } = database;
  const folder = new URL(`../../../sql/${dialect.name}/`, import.meta.url);
  const migrations = readdirSync(folder)
    .sort()
    .map((name) => ({ version: parseInt(name, 10), file: new URL(name, folder) }));
  const rows = (await database.rowsIfPresent(sql, 'SELECT version FROM segmint_migrations')) ?? [];
  const applied = Math.max(0, ...rows.map((row) => Number(row.version)));
  if (applied > migrations.at(-1)!.version) {
    const message = `${dialect.location} has schema version ${applied}, from a later release. Upgrade Segmint`;
    throw new SegmintError('SEGMINT_BAD_CONFIG', message);
  }
  return migrations.filter(({ version }) => version > applied);
}

function readStatements(file: URL): string[] {
  const statements = readFileSync(file, 'utf8').replace(/--.*/g, '').split(';');
  return statements.map((statement) => statement.trim()).filter(Boolean);
}

/** Takes no lock, since every statement is safe to repeat. A current schema gets no DDL. Returns the versions run. */
export async function migrate(database: Database): Promise<number[]> {
  const { dialect } = database;
  const pending = await database.run((sql) => pendingMigrations(database, sql));
  const explainDenial = (cause: unknown): never => {
    if (dialect.kindOf(cause) !== 'denied') throw cause;
    const message =
      `The schema of ${dialect.location} is missing or out of date, and this user can't change it ` +
      `(${messageOf(cause)}). Run "segmint migrate" as a user who can`;
    throw new SegmintError('SEGMINT_BAD_CONFIG', message, { cause });
  };
  for (const { version, file } of pending) {
    for (const statement of readStatements(file)) {
      await database.run((sql) => database.create(sql, statement).catch(explainDenial));
    }
    await database.run((sql) => database.insert(sql, 'segmint_migrations', { version }));
  }
  return pending.map(({ version }) => version);
}
