import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { eventually, freePort, launch, run, scratchFolder } from './processes.ts';

/** PostgreSQL refuses to run as root, so root starts it as `nobody`. */
const owner = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : {};

/** Hands a file or folder to the user that the servers run as. */
export function giveToPostgres(path) {
  if (owner.uid) chownSync(path, owner.uid, owner.gid);
  return path;
}

/** Starts a PostgreSQL of its own on loopback, with no fsync. With `replicaOf`, it is a standby of that server. */
export async function startPostgres({ settings = {}, replicaOf = undefined } = {}) {
  const folder = giveToPostgres(scratchFolder());
  const dataDir = join(folder, 'data');
  const port = await freePort();
  const options = { ...owner, cwd: folder, env: { HOME: folder } };
  const tool = (name, ...args) => run(name, args, options);
  if (replicaOf) await tool('pg_basebackup', '-d', replicaOf.url(), '-D', dataDir, '-R', '-N', '-c', 'fast');
  else await tool('initdb', '-D', dataDir, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync');

  const allSettings = {
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: folder,
    fsync: 'off',
    shared_buffers: '16MB',
    max_connections: 200,
    ...settings,
  };
  let databases = 0;
  const server = {
    port,
    folder,
    dataDir,
    process: undefined,
    /** Runs one of PostgreSQL's programs as the server's user. */
    tool,
    url: (database = 'postgres') => `postgres://postgres@127.0.0.1:${port}/${database}`,
    /** Runs SQL as the superuser on a connection of its own, and returns the last statement's rows. */
    async query(sql, params = [], database = 'postgres') {
      const client = new pg.Client(server.url(database)).on('error', () => {});
      await client.connect();
      try {
        return [await client.query(sql, params)].flat().at(-1).rows;
      } finally {
        await client.end();
      }
    },
    /** Creates an empty database and returns its URL. */
    async createDatabase(name = `db${++databases}`) {
      await server.query(`CREATE DATABASE ${name}`);
      return server.url(name);
    },
    async start() {
      const flags = Object.entries(allSettings).map(([name, value]) => `--${name}=${value}`);
      server.process = launch('postgres', ['-D', dataDir, ...flags], options);
      await eventually(() => server.query('SELECT 1'));
    },
    /** SIGQUIT ends every process at once, with no checkpoint. Unlike SIGKILL, it leaves no shared memory behind. */
    stop: (signal = 'SIGQUIT') => server.process.kill(signal),
    async restart(signal = 'SIGQUIT') {
      await server.stop(signal);
      await server.start();
    },
  };
  await server.start();
  return server;
}

/** Starts a PgBouncer in front of `server`, in the pool mode `session` or `transaction`. */
export async function startPgBouncer(server, mode) {
  const folder = giveToPostgres(scratchFolder());
  const port = await freePort();
  const lines = [
    '[databases]',
    `* = host=127.0.0.1 port=${server.port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    `pool_mode = ${mode}`,
    'max_client_conn = 500',
    `default_pool_size = ${mode === 'session' ? 150 : 4}`,
    'server_round_robin = 1',
    'server_login_retry = 0',
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), lines.join('\n'));
  const { output, kill } = launch('pgbouncer', ['pgbouncer.ini'], { ...owner, cwd: folder });
  await eventually(() => output.stderr.includes('process up'));
  return { url: (database) => `postgres://postgres@127.0.0.1:${port}/${database}`, stop: kill };
}
