import { existsSync } from 'node:fs';
import { messageOf } from '../errors.js';
import { Database } from './core/database.js';
import type { Dialect, Finding, Session } from './dialects/dialect.js';
import { pendingMigrations } from './core/migrate.js';
import { DEAD_AFTER_MS, SILENT_AFTER_MS } from './core/timing.js';
import { openDialect, sqlitePath } from './dialects/open-dialect.js';
import { Store, type StoreOptions } from './store.js';
import { tagTables } from './core/tag-table.js';
import { headroomMend, WARN_AT_USED } from './tags/headroom.js';
import type { Tag } from './tags/tag-settings.js';

const CHECK_THE_URL = 'Check SEGMINT_DATABASE_URL, and that the server is up and the database exists';
/** Each table, with a column to try a write on. */
const TABLES = {
  segmint_store: 'stamp',
  segmint_tags: 'step',
  segmint_nodes: 'beat',
  segmint_workers: 'holder',
  segmint_tokens: 'label',
  segmint_epochs: 'cause',
  segmint_witnesses: 'generation',
  segmint_usage: 'used_ms',
  segmint_advances: 'tag',
  segmint_numberings: 'day_zone',
  segmint_secrets: 'secret',
  segmint_history: 'samples',
};

const ok = (check: string, detail: string): Finding => ({ check, status: 'ok', detail });
const failed = (check: string, detail: string, mend: string): Finding => ({ check, status: 'failed', detail, mend });
const hasFailed = (findings: Finding[]): boolean => findings.some(({ status }) => status === 'failed');

/** Checks all that a node needs of its store, as far as it can get. It migrates nothing and moves no counter. */
export async function diagnose(databaseUrl: string, options: StoreOptions): Promise<Finding[]> {
  // Opening a mistyped path would make an empty store there.
  const path = sqlitePath(databaseUrl);
  if (path && !existsSync(path)) return [failed('connection', `There is no file ${path}`, CHECK_THE_URL)];
  const database = new Database(await openDialect(databaseUrl));
  return check(database, options).finally(() => database.close());
}

async function check(database: Database, options: StoreOptions): Promise<Finding[]> {
  const { dialect } = database;
  let writable: Finding;
  try {
    writable = await database.run((sql) => checkWritable(dialect, sql));
  } catch (error) {
    return [failed('connection', messageOf(error), CHECK_THE_URL)];
  }
  const findings = await database.run(async (sql) => [
    ok('connection', dialect.location),
    writable,
    ...(await dialect.checkDurability(sql)),
    await checkSchema(database, sql),
  ]);
  if (hasFailed(findings)) return findings;
  findings.push(await database.run((sql) => checkRights(dialect, sql, TABLES)));
  if (hasFailed(findings)) return findings;

  let store: Store;
  try {
    store = await Store.open(dialect, options);
    // A node can't lease without this, which needs keys on the tables and, on Oracle, rights of its own.
    await database.run((sql) => store.record.incarnation(sql));
  } catch (error) {
    const mend = 'Check SEGMINT_DATABASE_URL, SEGMINT_TAG_TABLE and the grants, or finish the move or restore';
    return [...findings, failed('store', messageOf(error), mend)];
  }
  const foreign = tagTables[store.record.opened.tagTable];
  if (foreign) findings.push(await database.run((sql) => checkRights(dialect, sql, { [foreign.name]: 'step' })));
  if (hasFailed(findings)) return findings;
  return [...findings, await checkNodes(store), ...(await store.tags.list()).map(checkHeadroom)];
}

async function checkWritable({ readOnlySql }: Dialect, sql: Session): Promise<Finding> {
  const [row] = await sql.rows(`SELECT ${readOnlySql} AS read_only`);
  if (Number(row!.read_only) === 0) return ok('read-only', 'the server takes writes');
  return failed('read-only', 'the server is read-only', 'Point the URL at the primary, or promote this server');
}

async function checkSchema(database: Database, sql: Session): Promise<Finding> {
  const pending = await pendingMigrations(database, sql);
  if (pending.length === 0) return ok('schema', 'up to date');
  const versions = pending.map(({ version }) => version).join(', ');
  return failed(
    'schema',
    `migrations not applied, or not readable: ${versions}`,
    'Run "segmint migrate" as a user with DDL rights',
  );
}

async function checkRights(dialect: Dialect, sql: Session, tables: Record<string, string>): Promise<Finding> {
  const problems: string[] = [];
  for (const [table, column] of Object.entries(tables)) {
    const trials = [
      `UPDATE ${table} SET ${column} = ${column} WHERE 1 = 0`,
      `INSERT INTO ${table} SELECT * FROM ${table} WHERE 1 = 0`,
      ...(table in TABLES ? [`DELETE FROM ${table} WHERE 1 = 0`] : []),
    ];
    for (const trial of trials) {
      await sql.change(trial).catch((error: unknown) => {
        if (!['denied', 'missing-table', 'refused'].includes(dialect.kindOf(error))) throw error;
        problems.push(messageOf(error));
      });
    }
  }
  const names = Object.keys(tables).join(', ');
  if (problems.length === 0) return ok('rights', `this user can write ${names}`);
  return failed('rights', [...new Set(problems)].join('; '), `Grant SELECT, INSERT, UPDATE and DELETE on ${names}`);
}

async function checkNodes(store: Store): Promise<Finding> {
  const nodes = await store.nodes.list();
  const silent = nodes.filter(({ silentMs }) => silentMs > SILENT_AFTER_MS).map(({ id }) => id);
  if (silent.length === 0) return ok('nodes', `${nodes.length} running`);
  const mend = `"segmint tag advance" waits for a node until it has been silent for ${DEAD_AFTER_MS / 60_000} minutes. To go on sooner without a dead one, add --forget <node>`;
  return { check: 'nodes', status: 'warning', detail: `silent: ${silent.join(', ')}`, mend };
}

function checkHeadroom(described: Tag): Finding {
  const { tag, max, counter, used, daily } = described;
  const detail = `tag "${tag}" has ${counter > max ? 0 : max + 1n - counter} IDs left${daily ? ' today' : ''} (${(used * 100).toFixed(1)}% used)`;
  if (used < WARN_AT_USED) return ok('headroom', detail);
  return { check: 'headroom', status: counter > max ? 'failed' : 'warning', detail, mend: headroomMend(described) };
}
