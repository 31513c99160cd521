import { randomBytes } from 'node:crypto';
import { invariant } from '../../../errors.js';
import { exactDefinition, readDefinition, shapeOf, withConstraintsFor } from '../../../mysql/definition.js';
import { isMysqlError, mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { holdsRows, readSchema } from '../../../mysql/schema.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';
import { checkTable } from '../../catalog/check-table.js';
import { buildTable, type Layout } from '../../catalog/layout.js';
import { type Node, nodeAt, type Table } from '../../catalog/table.js';
import { shardEdits } from '../../plan/ddl/shard-edits.js';
import { refuse } from '../../refuse.js';
import type { Bound } from '../../sql/bound.js';
import type { Ddl } from '../../sql/parse-ddl.js';
import type { Admin } from '../../sql/parse.js';
import { combine, header } from '../header.js';
import { namingShards } from '../naming-shards.js';
import { checkAlteration } from './check-alteration.js';
import { fenceDropped, outwaitDropped } from './dropped-layouts.js';
import { type DdlContext, ddlHooks } from './hooks.js';

/** What a statement would make of a table. */
interface Outcome {
  readonly table: Table;
  readonly shape: string;
}

/**
 * Applies one statement to every shard of one table. It is first tried on an empty copy, so that MySQL says what it
 * would make, and shards that already look like that are skipped: a statement that failed midway can be run again.
 */
export class TableDdl {
  readonly #cluster: DdlContext;
  readonly #layout: Layout;
  readonly #bound: Bound<Admin>;
  readonly #ddl: Ddl;
  readonly #table: Table;
  #likeDefinition: string | undefined;
  #after: Table | undefined;

  constructor(
    cluster: DdlContext,
    layout: Layout,
    { bound, ddl, table }: { bound: Bound<Admin>; ddl: Ddl; table: Table },
  ) {
    this.#cluster = cluster;
    this.#layout = layout;
    this.#bound = bound;
    this.#ddl = ddl;
    this.#table = table;
  }

  async run(options: RowOptions | undefined): Promise<Answer> {
    const { action, lenient } = this.#ddl;
    const { name, nodes, version } = this.#table;
    const { catalog, sources } = this.#cluster;
    const definitions = await Promise.all(
      nodes.map((node) =>
        readDefinition(this.#source(node), node.table).catch((error) => Promise.reject(namingShards(error, [node]))),
      ),
    );
    let shards = nodes.map((_, shard) => shard);
    if (action === 'create') shards = await this.#toCreate(definitions);
    else if (action === 'drop') shards = shards.filter((shard) => definitions[shard] !== undefined);
    else if (definitions.includes(undefined)) {
      if (lenient) return header();
      throw mysqlError('ER_NO_SUCH_TABLE', `Table '${name}' doesn't exist, or lacks some of its shards`);
    } else if (action === 'alter') shards = await this.#toAlter(definitions as string[]);

    const results: Answer[] = [];
    const change =
      action === 'maintain' || action === 'describe' || shards.length === 0
        ? undefined
        : { action, name, newName: name, renamedColumns: [] };
    const hooks = change ? ddlHooks.map((hook) => ({ hook, change })) : [];
    const before = action === 'create' ? undefined : this.#table;
    const after = action === 'truncate' ? before : this.#after;
    const fields = {};
    try {
      for (const { hook, change } of hooks)
        Object.assign(fields, await hook.prepare?.({ ...change, before, after }, this.#cluster));
      // The first shard goes last, since routers read the table's definition from it.
      for (const shard of shards.toReversed()) {
        const node = nodeAt(this.#table, shard);
        results.unshift(
          await this.#source(node)
            .query(this.#sql(shard, node.table, shard), options)
            .catch((error) => Promise.reject(namingShards(error, [node]))),
        );
      }
      if (action === 'drop' && version > 0) {
        await fenceDropped(sources, this.#table);
        await catalog.records.remove(name);
      }
    } catch (error) {
      for (const { hook, change } of hooks) await hook.finish?.(change, 'undone', this.#cluster);
      throw error;
    } finally {
      if ((action === 'alter' || action === 'create') && version > 0) await catalog.records.touch(name);
    }
    if (action === 'drop' && shards.length === 0 && !lenient)
      throw mysqlError('ER_BAD_TABLE_ERROR', `Unknown table '${name}'`);
    if (action === 'create') await catalog.refresh({ thorough: true });
    const record = Object.keys(fields).length > 0 && (await catalog.records.readAll()).get(name);
    if (record) await catalog.records.replace({ ...record, ...fields });
    for (const { hook, change } of hooks) await hook.finish?.(change, 'applied', this.#cluster);
    return combine(results);
  }

  async #toCreate(definitions: (string | undefined)[]): Promise<number[]> {
    const { like, lenient } = this.#ddl;
    const missing = definitions.flatMap((definition, shard) => (definition === undefined ? [shard] : []));
    const exists = mysqlError('ER_TABLE_EXISTS_ERROR', `Table '${this.#table.name}' already exists`);
    if (missing.length === 0) return lenient ? [] : Promise.reject(exists);
    if (like) {
      const node = nodeAt(await this.#layout.table(like.name.value), 0);
      const definition = like.schema
        ? refuse('CREATE TABLE ... LIKE a qualified name')
        : await readDefinition(this.#source(node), node.table);
      if (!definition) throw mysqlError('ER_NO_SUCH_TABLE', `Table '${like.name.value}' doesn't exist`);
      const model = await exactDefinition(this.#source(node), node.table, definition);
      this.#likeDefinition = model.replace(/,\n {2}CONSTRAINT `[^`]*` FOREIGN KEY .*?(?=,?\n)/g, '');
    }
    const { nodes } = this.#table;
    const outcomes: Outcome[] = [];
    for (const source of new Set(nodes.map((node) => node.source))) {
      const shard = nodes.findIndex((node) => node.source === source);
      outcomes.push(await this.#tryOut(shard, undefined));
    }
    const shapes = new Set(outcomes.map(({ shape }) => shape));
    const collations = new Set([...shapes].map((shape) => /^\).*?(CHARSET=\w+( COLLATE=\w+)?)/m.exec(shape)?.[1]));
    if (collations.size > 1)
      refuse(`${this.#table.name} on sources with different default collations; name one with COLLATE`);
    if (definitions.some((definition) => definition !== undefined && !shapes.has(shapeOf(definition)))) throw exists;
    const copies = this.#table.kind === 'broadcast' ? nodes.filter((_, copy) => !missing.includes(copy)) : [];
    for (const node of copies) {
      if (await holdsRows(this.#source(node), node.table))
        refuse(`empty copies of ${this.#table.name}, which holds rows on ${node.source}`);
    }
    if (outcomes[0]) await outwaitDropped(this.#cluster.sources, outcomes[0].table);
    return missing;
  }

  async #toAlter(definitions: string[]): Promise<number[]> {
    const shapes = definitions.map(shapeOf);
    const outcomes = new Map<string, { after?: string; error?: unknown }>();
    for (const shape of new Set(shapes)) {
      const shard = shapes.indexOf(shape);
      outcomes.set(
        shape,
        await this.#tryOut(shard, definitions[shard]).then(
          (outcome) => ({ after: outcome.shape }),
          (error) => ({ error }),
        ),
      );
    }
    const isDone = (shape: string): boolean =>
      [...outcomes].some(([before, { after }]) => before !== shape && after === shape);
    for (const [shape, { error }] of outcomes) if (error && !isDone(shape)) throw error;
    return shapes.flatMap((shape, shard) => (isDone(shape) ? [] : [shard]));
  }

  /** Runs the statement on a scratch table beside a shard, and refuses an outcome that is not safe. */
  async #tryOut(shard: number, definition: string | undefined): Promise<Outcome> {
    const table = this.#table;
    const node = nodeAt(table, shard);
    const source = this.#source(node);
    const suffix = randomBytes(6).toString('hex');
    const probe = `segmint_probe_${suffix}`;
    try {
      const model = definition && (await exactDefinition(source, node.table, definition));
      const first = model ? await this.#createProbe(source, probe, withConstraintsFor(model, suffix)) : '';
      await source.query(this.#sql(shard, probe, suffix).replace(quoteName(probe), `$&${first}`));
      const [schema, made] = [await readSchema(source, probe), await readDefinition(source, probe)];
      invariant(schema && made, 'a trial leaves its table');
      const foreignKeys = schema.foreignKeys.map((key) => ({
        ...key,
        name: key.name.replace(`__${suffix}`, '').replace(probe, table.name),
        parent: key.parent === probe ? node.table : key.parent,
      }));
      const outcome = buildTable(table, { ...schema, foreignKeys }, source);
      if (definition) await checkAlteration(this.#cluster.sources, table, outcome, this.#ddl.removed);
      checkTable(
        outcome,
        [...this.#layout.tables.values()].filter(({ name }) => name !== table.name),
        source.name,
      );
      this.#after = outcome;
      return { table: outcome, shape: shapeOf(made) };
    } catch (error) {
      if (error instanceof Error) error.message = error.message.replaceAll(probe, table.name);
      throw error;
    } finally {
      await source.control(`DROP TABLE IF EXISTS ${probe}`);
    }
  }

  /** Gives what the ALTER must do first: where tables need a primary key, a copy of an older table borrows one. */
  async #createProbe(source: Source, probe: string, definition: string): Promise<string> {
    try {
      await source.control(`CREATE TABLE ${probe} ${definition}`);
      return '';
    } catch (error) {
      if (!isMysqlError(error, 'ER_TABLE_WITHOUT_PK') || this.#bound.statement.root.tokens[0]?.key !== 'ALTER')
        throw error;
      await source.control(`CREATE TABLE ${probe} (segmint_key INT PRIMARY KEY, ${definition.slice(1)}`);
      return ' DROP segmint_key,';
    }
  }

  #sql(shard: number, physical: string, suffix: string | number): string {
    if (this.#likeDefinition)
      return `CREATE TABLE ${quoteName(physical)} ${withConstraintsFor(this.#likeDefinition, suffix)}`;
    return this.#bound.text(
      this.#bound.statement.root,
      shardEdits(this.#ddl, this.#layout, { table: this.#table, shard, physical, suffix }),
    );
  }

  #source(node: Node): Source {
    return this.#cluster.sources.get(node.source);
  }
}
