import { invariant } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import type { Described } from '../../../mysql/alteration.js';
import { exactDefinition, readDefinition } from '../../../mysql/definition.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { readSchema, type TableSchema } from '../../../mysql/schema.js';
import { settle } from '../../../settle.js';
import type { Source } from '../../backend/source.js';
import { maxShards } from '../../catalog/check-shard-file.js';
import { logicalConstraintName } from '../../catalog/constraint-names.js';
import { type Node, nodeAt, type Table } from '../../catalog/table.js';
import { type DdlTarget, definitionFor } from '../../plan/ddl/shard-edits.js';
import type { Job } from './job.js';

/** Lets a copy take whatever its model has, such as a zero date, ID 0, or a foreign key to a missing table. */
export const copying = {
  sql_mode: 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION',
  foreign_key_checks: '0',
};

/** Where tables need a primary key, the copy of an older one borrows this. */
const borrowedKey = 'segmint_key';

export function scratchPrefix(job: Job): string {
  return `segmint_probe_${job.id}_`;
}

/**
 * Runs trials on scratch tables, and gives their outcomes in order. Sources work side by side, unless a foreign key in
 * `sql` makes them wait for its parent: waiting for locks on two sources at once could deadlock unseen.
 */
export async function runTrials<Place extends { readonly source: string }, Outcome>(
  job: Job,
  places: readonly Place[],
  sql: string,
  trial: (place: Place) => Promise<Outcome>,
): Promise<Outcome[]> {
  await useSources(job, places);
  const refers = /REFERENCES/i.test(sql);
  const outcomes: Outcome[] = [];
  const inTurn = async (group: readonly Place[]): Promise<void> => {
    for (const place of group) outcomes[places.indexOf(place)] = await trial(place);
  };
  await settle([...groupBy(places, ({ source }) => (refers ? '' : source)).values()].map(inTurn));
  return outcomes;
}

async function useSources(job: Job, places: readonly { readonly source: string }[]): Promise<void> {
  const known = job.state.scratchSources;
  const scratchSources = [...new Set([...known, ...places.map(({ source }) => source)])];
  if (scratchSources.length > known.length) await job.save({ scratchSources });
}

/** A table beside a shard, on which MySQL shows what a statement would do. The job drops any that are left. */
export class ScratchTable implements DdlTarget {
  readonly table: Table;
  readonly shard: number;
  readonly physical: string;
  readonly suffix: string;
  definition: string | undefined;
  /** What an ALTER must do first, to have the effect that it would have on the shard. */
  firstClauses: string[] = [];
  readonly #job: Job;
  readonly #node: Node;
  readonly #source: Source;

  static async beside(job: Job, table: Table, shard: number): Promise<ScratchTable> {
    await useSources(job, [nodeAt(table, shard)]);
    return new ScratchTable(job, table, shard);
  }

  private constructor(job: Job, table: Table, shard: number) {
    this.table = table;
    this.shard = shard;
    this.physical = `${scratchPrefix(job)}${job.aliases.size}_`;
    // A shard that a reshard made may have the suffix `p` and its own number.
    this.suffix = `p${maxShards + shard}`;
    this.#job = job;
    this.#node = nodeAt(table, shard);
    this.#source = job.context.sources.get(this.#node.source);
    job.aliases.set(this.physical, table.name);
  }

  async run(sql: string): Promise<void> {
    await this.#job.run(this.#node, sql);
  }

  /** Makes it as the shard is. */
  async copyDefinition(shard: DdlTarget & { definition: string }): Promise<void> {
    const model = await exactDefinition(this.#source, shard.physical, shard.definition);
    const definition = definitionFor(this.#job.context.catalog.layout, model, shard, this);
    const create = (text: string): Promise<unknown> =>
      this.#job.run(this.#node, `CREATE TABLE ${quoteName(this.physical)} ${text}`, copying);
    await create(definition).catch((error) => {
      if (!isMysqlError(error, 'ER_TABLE_WITHOUT_PK')) throw error;
      this.firstClauses = [`DROP ${borrowedKey}`];
      return create(`(${borrowedKey} BIGINT PRIMARY KEY, ${definition.slice(1)}`);
    });
    this.definition = await readDefinition(this.#source, this.physical);
  }

  async copyRows(physical: string, { columns }: TableSchema): Promise<void> {
    const names = columns.filter(({ generated }) => !generated).map(({ name }) => name);
    const values = names.map((name) => (name === borrowedKey ? 'ROW_NUMBER() OVER ()' : quoteName(name)));
    const into = `${quoteName(this.physical)} (${names.map(quoteName).join(', ')})`;
    await this.#job.run(
      this.#node,
      `INSERT INTO ${into} SELECT ${values.join(', ')} FROM ${quoteName(physical)}`,
      copying,
    );
  }

  /** Its foreign keys read as the shard's own would. */
  async describe(): Promise<Described> {
    const { table, physical } = this;
    const [schema, definition] = await Promise.all([
      readSchema(this.#source, physical),
      readDefinition(this.#source, physical),
    ]);
    invariant(schema && definition, 'a trial leaves its table');
    const foreignKeys = schema.foreignKeys.map((key) => ({
      ...key,
      name: logicalConstraintName(table, key.name, physical),
      parent: key.parent === physical ? this.#node.table : key.parent,
    }));
    return { schema: { ...schema, foreignKeys }, definition };
  }

  drop(): Promise<void> {
    return this.run(`DROP TABLE ${quoteName(this.physical)}`);
  }
}
