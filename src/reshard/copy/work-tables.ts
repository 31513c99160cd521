import { exactDefinition, readDefinition } from '../../mysql/definition.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import { inRoutersZone } from '../../mysql/routers-zone.js';
import { charsetOf, typeOf } from '../../mysql/schema.js';
import { createFences, type Job, nodeName } from '../../router/shard-io.js';
import type { Runner } from '../job/runner.js';
import { conflict } from '../job/state.js';

/** Makes the fences, the queues and the new tables. */
export async function createTables(runner: Runner, job: Job): Promise<void> {
  await openFences(runner, job);
  await createWorkTables(runner, job);
  await createTargets(runner, job);
}

export async function dropWorkTables(runner: Runner, job: Job): Promise<void> {
  for (const source of job.oldSources) {
    for (const table of [job.queue.name, job.movedKeys ?? []].flat()) {
      await runner.ddl(job, source, table, `DROP TABLE IF EXISTS ${table}`);
    }
  }
}

async function openFences(runner: Runner, job: Job): Promise<void> {
  const [name, id] = [job.table.name, job.state.job].map(quoteValue);
  const fences = ['writes', 'copies', 'drains'].map((part) => `(${id}, '${part}', ${name})`);
  for (const source of job.sources()) {
    const connection = await runner.on(source);
    await connection.query(
      `${createFences}; INSERT IGNORE INTO segmint_fences (job, part, name) VALUES ${fences.join(',')}`,
    );
    // Open ones that a rollback could not reach would let a paused copier of that job write this job's tables.
    const abandoned = await connection.query<[string][]>(
      `SELECT DISTINCT job FROM segmint_fences WHERE name = ${name} AND job <> ${id} AND closed_at = 0`,
    );
    for (const [other] of abandoned)
      await connection.query(`DELETE FROM segmint_fences WHERE job = ${quoteValue(other)}`);
  }
}

async function createWorkTables(runner: Runner, job: Job): Promise<void> {
  // Keys are listed as they are spelled, since Java's hash tells apart what a collation may not.
  const key = job.key.column;
  const collation = key.collation && (key.collation.endsWith('_bin') ? key.collation : `${charsetOf(key)}_bin`);
  const parts = job.format.identityColumns.map((column, at) => `${job.queue.parts[at]} ${typeOf(column)} NULL`);
  const keyColumn = `segmint_key ${typeOf({ ...key, collation })} PRIMARY KEY`;
  for (const source of job.oldSources) {
    const connection = await runner.on(source);
    await connection.query(`CREATE TABLE IF NOT EXISTS ${job.queue.name} (id BIGINT UNSIGNED PRIMARY KEY, shard INT NOT NULL,
      tries INT NOT NULL, problem VARCHAR(500), ${parts.join(', ')}) ENGINE = InnoDB CHARSET = utf8mb4`);
    if (job.movedKeys)
      await connection.query(`CREATE TABLE IF NOT EXISTS ${job.movedKeys} (${keyColumn}) ENGINE = InnoDB`);
  }
}

async function createTargets(runner: Runner, job: Job): Promise<void> {
  const model = job.oldNode(0);
  const printed = await readDefinition(job.sourceOf(model), model.table);
  if (printed === undefined) throw conflict(`The table ${nodeName(model)} does not exist`);
  const definition = await exactDefinition(job.sourceOf(model), model.table, printed);
  for (const [at, node] of job.targets.entries()) {
    const create = `CREATE TABLE IF NOT EXISTS ${quoteName(node.table)} ${job.definitionOf(job.kept + at, definition)}`;
    // The definition gives a TIMESTAMP's default in the routers' time zone.
    await (await runner.on(job.sourceOf(node))).query(inRoutersZone(create));
  }
}
