import { constraintName, exactDefinition, readDefinition } from '../../mysql/definition.js';
import { partsOf, printedName, unquoted } from '../../mysql/definition-parts.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import { inRoutersZone } from '../../mysql/routers-zone.js';
import { charsetOf, type ColumnSchema, typeOf } from '../../mysql/schema.js';
import { createFences, type Job, nodeName } from '../../router/shard-io.js';
import type { Move } from '../job/move.js';
import type { Runner } from '../job/runner.js';
import { conflict } from '../job/state.js';

/** Makes the fences, the queues and the new tables. */
export async function createTables(runner: Runner, move: Move): Promise<void> {
  for (const job of move.jobs) {
    await openFences(runner, move, job);
    await createWorkTables(runner, job);
    await createTargets(runner, job);
  }
}

export async function dropWorkTables(runner: Runner, job: Job): Promise<void> {
  for (const source of job.oldSources) {
    for (const table of [job.queue.name, job.movedKeys ?? [], job.orphanList ?? []].flat()) {
      await runner.ddl(job, source, table, `DROP TABLE IF EXISTS ${table}`);
    }
  }
}

async function openFences(runner: Runner, move: Move, job: Job): Promise<void> {
  const [name, id] = [job.table.name, job.state.job].map(quoteValue);
  const fences = ['writes', 'copies', 'drains'].map((part) => `(${id}, '${part}', ${name})`);
  for (const source of move.sources) {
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
  const parts = job.format.identityColumns.map((column, at) => `${job.queue.parts[at]} ${typeOf(column)} NULL`);
  for (const source of job.oldSources) {
    const connection = await runner.on(source);
    await connection.query(`CREATE TABLE IF NOT EXISTS ${job.queue.name} (id BIGINT UNSIGNED PRIMARY KEY, shard INT NOT NULL,
      tries INT NOT NULL, problem VARCHAR(500), ${parts.join(', ')}) ENGINE = InnoDB CHARSET = utf8mb4`);
    if (job.orphanList)
      await connection.query(`CREATE TABLE IF NOT EXISTS ${job.orphanList} (${keyColumnsOf(job)}) ENGINE = InnoDB`);
    if (job.movedKeys && job.key)
      await connection.query(
        `CREATE TABLE IF NOT EXISTS ${job.movedKeys} (${spelledKey(job.key.column)}) ENGINE = InnoDB`,
      );
  }
}

/** The body of a table that has only a job's primary key. */
export function keyColumnsOf({ schema: { primaryKey } }: Job): string {
  const columns = primaryKey.map((column) => `${quoteName(column.name)} ${typeOf(column)}`);
  return `${columns.join()}, PRIMARY KEY (${primaryKey.map(({ name }) => quoteName(name)).join()})`;
}

/** Keys are listed as they are spelled, since Java's hash tells apart what a collation may not. */
function spelledKey(key: ColumnSchema): string {
  const collation = key.collation && (key.collation.endsWith('_bin') ? key.collation : `${charsetOf(key)}_bin`);
  return `segmint_key ${typeOf({ ...key, collation })} PRIMARY KEY`;
}

async function createTargets(runner: Runner, job: Job): Promise<void> {
  const model = job.oldNode(0);
  const printed = await readDefinition(job.sourceOf(model), model.table);
  if (printed === undefined) throw conflict(`The table ${nodeName(model)} does not exist`);
  const definition =
    job.state.altered?.definition ?? (await exactDefinition(job.sourceOf(model), model.table, printed));
  const inUse = await constraintsInUse(job);
  for (const shard of job.placement.filled) {
    const node = job.newNode(shard);
    const named = job.definitionOf(shard, definition).replace(constraints, (whole, lead: string, name: string) => {
      if (!inUse.has(`${node.source} ${unquoted(name)}`.toLowerCase())) return whole;
      const stem = job.after.kind === 'split' ? unquoted(name).replace(/__\d+$/, '') : unquoted(name);
      return lead + quoteName(constraintName(stem, `p${shard}`));
    });
    // The definition gives a TIMESTAMP's default in the routers' time zone.
    const create = inRoutersZone(`CREATE TABLE IF NOT EXISTS ${quoteName(node.table)} ${named}`);
    await (await runner.on(job.sourceOf(node))).query(create);
  }
}

const constraints = new RegExp(`^( {2}CONSTRAINT )(${printedName.source})`, 'gm');

/** A name must be unique in its database, where the old table stays until the cleanup. */
async function constraintsInUse(job: Job): Promise<Set<string>> {
  const names = new Set<string>();
  for (const node of job.state.from.filter(({ source }) => job.targets.some((each) => each.source === source))) {
    const { keys } = partsOf((await readDefinition(job.sourceOf(node), node.table)) ?? '');
    for (const { kind, name } of keys)
      if (kind === 'foreign key' || kind === 'check') names.add(`${node.source} ${name}`.toLowerCase());
  }
  return names;
}
