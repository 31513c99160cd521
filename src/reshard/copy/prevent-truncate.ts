import { readDefinition } from '../../mysql/definition.js';
import { quoteName } from '../../mysql/quote.js';
import type { Job, Node } from '../../router/shard-io.js';
import { Gate } from '../job/gate.js';
import type { Runner } from '../job/runner.js';
import { keyColumnsOf } from './work-tables.js';

/**
 * A pin is an empty table whose foreign key refers to an old shard. It makes the server reject a TRUNCATE or DROP of
 * that shard, which no trigger would see.
 */
function pinOf({ state }: Job, shard: number): string {
  return `segmint_${state.job}_${shard}_resharding`;
}

export function pinsOf(job: Job): Node[] {
  return job.state.from.map(({ source }, shard) => ({ source, table: pinOf(job, shard) }));
}

export async function createPins(runner: Runner, job: Job): Promise<void> {
  const model = job.oldNode(0);
  const { primaryKey, engine } = job.schema;
  const definition = await readDefinition(job.sourceOf(model), model.table);
  // No foreign key can refer to these.
  if (engine !== 'InnoDB' || /^\W*\d* ?PARTITION BY /m.test(definition ?? '')) return;
  const key = primaryKey.map(({ name }) => quoteName(name)).join(', ');
  await alterEach(
    runner,
    job,
    (pin, table) => `CREATE TABLE IF NOT EXISTS ${pin} (${keyColumnsOf(job)},
      FOREIGN KEY (${key}) REFERENCES ${table} (${key})) ENGINE = InnoDB`,
  );
}

export function dropPins(runner: Runner, job: Job): Promise<void> {
  return alterEach(runner, job, (pin) => `DROP TABLE IF EXISTS ${pin}`);
}

/** Writers of a table lock its pin too, so these wait at the gate as changes to the table would. */
async function alterEach(runner: Runner, job: Job, sqlFor: (pin: string, table: string) => string): Promise<void> {
  for (const [shard, node] of job.state.from.entries()) {
    const connection = await runner.on(job.sourceOf(node));
    const sql = sqlFor(pinOf(job, shard), quoteName(node.table));
    await runner.insist(job, `${node.source}.${node.table}`, (round) =>
      Gate.close(job, round, (gate) => gate.lockTable(connection, sql)),
    );
  }
}
