import { join } from 'node:path';
import { programs } from './mysql.ts';
import { need, run, scratchFolder } from './processes.ts';

export const clientOptions = ({ port }) => ['--no-defaults', '--host=127.0.0.1', `--port=${port}`, '--user=root'];

/** Dumps a database, and gives the step that loads the dump into this server or another. */
export async function dump(server, database, ...args) {
  const file = join(scratchFolder(), 'dump.sql');
  await run(programs.dump, [...clientOptions(server), `--result-file=${file}`, database, ...args]);
  return (target = server) =>
    run('sh', ['-c', '"$@" < "$0"', file, need(programs.client), ...clientOptions(target), database]);
}
