import { createHash } from 'node:crypto';
import { hasCode, SegmintError } from '../../errors.js';
import { readDefinition, shapeOf } from '../../mysql/definition.js';
import { quoteValue } from '../../mysql/quote.js';
import { readSchema, type TableSchema } from '../../mysql/schema.js';
import { type Job, moveIdOf, type Node, nodeName, refuse } from '../../router/shard-io.js';
import { listTriggers, placementGuard, type Triggers } from '../copy/triggers.js';
import type { Move } from '../job/move.js';
import { conflict } from '../job/state.js';

/** Something was changed past the routers, so the copies can no longer be taken as verified. */
export class Tampered extends SegmintError {
  constructor(message: string) {
    super('SEGMINT_CONFLICT', message);
  }
}

/** Throws `Tampered` if somebody has changed what the job relies on. */
export async function checkIntact(move: Move, triggers: Triggers): Promise<void> {
  try {
    for (const job of move.jobs) {
      for (const alike of job.state.altered ? [job.state.from, job.targets] : [job.nodes])
        await checkDefinitions(job, alike);
      await checkColumns(job);
      await checkAttachments(job, job.nodes);
      await checkTriggers(move, job, triggers);
    }
  } catch (error) {
    throw hasCode(error, 'SEGMINT_CONFLICT', 'SEGMINT_UNSUPPORTED_SQL') ? new Tampered(error.message) : error;
  }
}

/** Altering every table alike keeps them equal, but not the queue, nor what a running copier knows. */
async function checkColumns(job: Job): Promise<void> {
  const node = job.oldNode(0);
  const schema = await readSchema(job.sourceOf(node), node.table);
  if (!schema || digestColumns(schema) !== job.state.columnsDigest)
    throw conflict(`The columns of ${nodeName(node)} have changed since the reshard began. Roll back and start again`);
}

async function checkTriggers(move: Move, job: Job, triggers: Triggers): Promise<void> {
  for (const [shard, node] of job.state.from.entries()) {
    const present = await listTriggers(job.sourceOf(node), node);
    const lost = [...triggers(job, shard, move).keys()].find((name) => !present.includes(name));
    if (lost)
      throw conflict(
        `The trigger ${lost} on ${nodeName(node)} is gone, so writes may have been missed. Roll back and start again`,
      );
  }
}

export async function checkAttachments(job: Job, nodes: readonly Node[]): Promise<void> {
  const [found] = await findAttachments(job, nodes);
  if (found) refuse(`resharding ${job.table.name} with ${found}`);
}

/** A foreign key can't follow a table that is not in the move, and an application's trigger would fire for every copy. */
export async function findAttachments(job: Job, nodes: readonly Node[]): Promise<string[]> {
  const all: string[] = [];
  for (const source of job.sources(nodes)) {
    const tables = nodes.filter((node) => node.source === source.name).map(({ table }) => quoteValue(table));
    // Another table's trigger would go on writing to the shard that a row has left.
    const named = tables.map((table) => `LOCATE(CONCAT('\`', ${table}, '\`'), action_statement)`);
    const among = (schema: string, table: string): string =>
      `${schema} = DATABASE() AND ${table} IN (${tables.join(',')})`;
    const notOwn = (name: string): string => `LOCATE('segmint_${job.state.job}_', ${name}) <> 1`;
    const members = job.members.flatMap(({ reshard }) =>
      reshard?.whole ? [...reshard.from, ...reshard.to.nodes] : [],
    );
    const moving = ['', ...members.filter((node) => node.source === source.name).map(({ table }) => table)];
    const moves = (schema: string, table: string): string => `${schema} = DATABASE()
      AND (${table} IN (${moving.map(quoteValue).join()}) OR LOCATE('segmint_old_${moveIdOf(job.state)}', ${table}) = 1)`;
    const found = await source.control<{ what: string }[]>(
      `SELECT CONCAT('the foreign key ', constraint_name, ' from ', table_name, ' to ', referenced_table_name) AS what
        FROM information_schema.referential_constraints
        WHERE (${among('constraint_schema', 'table_name')}
          OR ${among('unique_constraint_schema', 'referenced_table_name')} AND ${notOwn('table_name')})
          AND NOT (${moves('constraint_schema', 'table_name')} AND ${moves('unique_constraint_schema', 'referenced_table_name')})
      UNION ALL SELECT CONCAT('the trigger ', trigger_name, ' on ', event_object_table) FROM information_schema.triggers
        WHERE ${among('event_object_schema', 'event_object_table')} AND ${notOwn('trigger_name')}
          AND LOCATE('${placementGuard}', trigger_name) <> 1
      UNION ALL SELECT CONCAT('the trigger ', trigger_name, ', which uses its shards') FROM information_schema.triggers
        WHERE trigger_schema = DATABASE() AND LOCATE('segmint_', trigger_name) <> 1 AND (${named.join(' OR ')})
      UNION ALL SELECT CONCAT('the ', LOWER(table_type), ' ', table_name) FROM information_schema.tables
        WHERE ${among('table_schema', 'table_name')} AND table_type <> 'BASE TABLE'`,
    );
    all.push(...found.map(({ what }) => what));
  }
  return all;
}

export async function checkDefinitions(job: Job, nodes: readonly Node[]): Promise<void> {
  let model: { node: Node; shape: string } | undefined;
  for (const node of nodes) {
    const definition = await readDefinition(job.sourceOf(node), node.table);
    if (definition === undefined) throw conflict(`The table ${nodeName(node)} does not exist`);
    model ??= { node, shape: shapeOf(definition) };
    if (model.shape !== shapeOf(definition)) {
      throw conflict(`The definition of ${nodeName(node)} differs from that of ${nodeName(model.node)}`);
    }
  }
}

/** Stands for all that the queue and the copiers take from a definition. */
export function digestColumns({ columns, primaryKey }: TableSchema): string {
  const types = columns.map(({ name, columnType, collation, nullable, generated }) => [
    name,
    columnType,
    collation,
    nullable,
    generated,
  ]);
  return createHash('sha256')
    .update(JSON.stringify([types, primaryKey.map(({ name }) => name)]))
    .digest('hex')
    .slice(0, 16);
}
