import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { CACHE } from '../../scripts/unpack-mysql.js';
import { eventually, freePort, launch, run, scratchFolder } from './processes.ts';

/** For each kind of server: its programs, how it makes a data folder, and the options that make it quick for tests. */
const FLAVORS = {
  mysql: {
    programs: { server: 'mysqld', client: 'mysql', dump: 'mysqldump' },
    initialize: ['mysqld', '--initialize-insecure'],
    always: ['--mysqlx=0', '--secure-file-priv=NULL', '--innodb-use-native-aio=0'],
    lean: ['--skip-log-bin', '--tls-version=', '--performance-schema=0'],
    noSync: [
      '--innodb-flush-method=nosync',
      '--innodb-doublewrite=0',
      '--innodb-log-writer-threads=0',
      '--sync-binlog=0',
    ],
    redoLog: (size) => `--innodb-redo-log-capacity=${size}`,
  },
  mariadb: {
    programs: { server: 'mariadbd', client: 'mariadb', dump: 'mariadb-dump' },
    initialize: ['mariadb-install-db', '--auth-root-authentication-method=normal', '--skip-test-db'],
    always: ['--character-set-server=utf8mb4'],
    lean: [],
    noSync: ['--debug-no-sync', '--innodb-flush-method=nosync'],
    redoLog: (size) => `--innodb-log-file-size=${size}`,
  },
};

const flavorName = process.env.SEGMINT_TEST_SERVER?.toLowerCase() || 'mysql';
const flavor = FLAVORS[flavorName];
if (!flavor) throw new Error(`SEGMINT_TEST_SERVER is ${Object.keys(FLAVORS).join(' or ')}, not "${flavorName}"`);

export const isMariaDb = flavorName === 'mariadb';
export const { programs } = flavor;

const folderOptions = (folder) => [
  '--no-defaults',
  `--datadir=${join(folder, 'data')}`,
  `--tmpdir=${folder}`,
  `--user=${userInfo().username}`,
];

let versionText;
const printedVersion = async () =>
  (await (versionText ??= run(programs.server, ['--no-defaults', '--version']))).stdout;

/** For what older releases of MySQL lack, as in `await isMysqlFrom(8, 4)`. */
export async function isMysqlFrom(major, minor = 0) {
  const [, ...own] = /Ver (\d+)\.(\d+)/.exec(await printedVersion());
  return !isMariaDb && (own[0] - major || own[1] - minor) >= 0;
}

/** Making a data folder takes seconds, so it is done once for each version of the server, and copied. */
async function emptyDataFolder() {
  const version = await printedVersion();
  const kept = join(CACHE, `data-${createHash('sha256').update(version).digest('hex').slice(0, 12)}`);
  if (existsSync(kept)) return kept;
  mkdirSync(CACHE, { recursive: true });
  const folder = mkdtempSync(join(CACHE, 'initializing-'));
  try {
    const [program, ...args] = flavor.initialize;
    await run(program, [...folderOptions(folder), flavor.redoLog('16M'), ...args]);
    // This file holds the server's UUID, and each copy must make its own.
    rmSync(join(folder, 'data', 'auto.cnf'), { force: true });
    // Another test may have been quicker.
    if (!existsSync(kept)) renameSync(join(folder, 'data'), kept);
  } finally {
    rmSync(folder, { recursive: true });
  }
  return kept;
}
let emptyData;

/**
 * Starts a MySQL of its own on loopback, or a MariaDB if SEGMINT_TEST_SERVER says so. Unless `durable`, it skips fsync:
 * a killed process still loses nothing, since the operating system keeps what was written. Unless `stock`, it has no
 * binary log, TLS or performance schema, and takes more connections.
 */
export async function startMysql({
  args = [],
  durable = false,
  stock = false,
  redoLog = '16M',
  env = {},
  port = 0,
} = {}) {
  const folder = scratchFolder();
  const dataDir = join(folder, 'data');
  port ||= await freePort();
  cpSync(await (emptyData ??= emptyDataFolder()), dataDir, { recursive: true });

  let databases = 0;
  const server = {
    port,
    dataDir,
    process: undefined,
    url: (database = '') => `mysql://root@127.0.0.1:${port}/${database}`,
    /** Runs SQL as root on a connection of its own, and returns the rows. */
    async query(sql, params = [], database = '') {
      const connection = await mysql.createConnection({
        uri: server.url(database),
        multipleStatements: true,
        supportBigNumbers: true,
        bigNumberStrings: true,
        dateStrings: true,
      });
      try {
        return (await connection.query(sql, params))[0];
      } finally {
        await connection.end();
      }
    },
    /** Creates an empty database and returns its URL. */
    async createDatabase(name = `db${++databases}`) {
      await server.query('CREATE DATABASE ??', [name]);
      return server.url(name);
    },
    async start() {
      server.process = launch(
        programs.server,
        [
          ...folderOptions(folder),
          `--port=${port}`,
          `--socket=${join(folder, 'socket')}`,
          '--bind-address=127.0.0.1',
          flavor.redoLog(redoLog),
          ...flavor.always,
          ...(stock ? [] : [...flavor.lean, '--max-connections=1000']),
          ...(durable ? [] : flavor.noSync),
          ...args,
        ],
        { env },
      );
      await eventually(() => server.process.child.exitCode !== null || server.query('SELECT 1'));
      if (server.process.child.exitCode !== null) throw new Error((await server.process.exited).stderr);
    },
    stop: (signal = 'SIGKILL') => server.process.kill(signal),
    async restart(signal = 'SIGKILL') {
      await server.stop(signal);
      await server.start();
    },
  };
  await server.start();
  return server;
}
