import { hasCode } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { again, retry } from '../../../retry.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import { readJournal } from '../../catalog/ddl-journal.js';
import { nodeName, type Table } from '../../catalog/table.js';
import { shardSql, type TableStatement } from '../../plan/ddl/shard-edits.js';
import { refuse } from '../../refuse.js';
import type { TableRef } from '../../sql/ast.js';
import { addWarnings, header } from '../header.js';
import { AlterTable } from './alter-table.js';
import { alreadyExists, type Blueprint, blueprintFrom, createTable } from './create-table.js';
import { dropTables, truncateTable } from './drop-tables.js';
import { copyToLayout, createFromQuery } from './fill-table.js';
import type { DdlContext } from './hooks.js';
import type { Job } from './job.js';
import { DdlLinks } from './links.js';
import { exists, holdForMoves, type Move, movesOf } from './rename-tables.js';
import { recoverJob, runJob } from './run-job.js';
import { copying, ScratchTable } from './scratch-table.js';
import { noSuchTable } from './try-alter.js';

/** As long as another's ALTER of a big table may take. */
const turnLimitMs = 24 * 3_600_000;

/** Runs one DDL statement that concerns a listed table, wholly or not at all. */
export class TableDdl {
  readonly #context: DdlContext;
  readonly #options: RowOptions | undefined;
  #statement: TableStatement;

  constructor(context: DdlContext, statement: TableStatement, options: RowOptions | undefined) {
    this.#context = context;
    this.#statement = statement;
    this.#options = options;
  }

  async run(): Promise<Answer> {
    const { ddl, layout } = this.#statement;
    // InnoDB ignores these with a note. A dump sends them under LOCK TABLES, where other connections would wait.
    const switchesKeys = ddl.clauses.length > 0 && ddl.clauses.every(({ kind }) => kind === 'keys');
    if (switchesKeys && exists(await layout.table(nameOf(ddl.tables[0])))) return addWarnings(header(), 1);

    const names = [...new Set([...ddl.tables, ...ddl.newNames, ...ddl.parents].map(nameOf))];
    const links = await this.#lock(names);
    try {
      return await runJob(this.#context, links, names, (job) => this.#perform(job));
    } finally {
      await links.close();
    }
  }

  /** Waits for other DDL on the tables, ends any that was left behind, and reads the layout that results. */
  #lock(names: readonly string[]): Promise<DdlLinks> {
    const { sources, catalog } = this.#context;
    const policy = {
      withinMs: turnLimitMs,
      pauseMs: (attempt: number) => Math.min(10 * attempt, 500),
      when: (error: unknown) => hasCode(error, 'SEGMINT_CONFLICT'),
      giveUp: () => mysqlError('ER_LOCK_WAIT_TIMEOUT', 'Lock wait timeout exceeded; try restarting transaction'),
    };
    return retry(policy, async (attempt) => {
      const links = await DdlLinks.lock(sources, names);
      if (!links) return again;
      let left;
      try {
        left = (await readJournal(sources.first)).find((entry) => entry.names.some((name) => names.includes(name)));
        this.#statement = {
          ...this.#statement,
          layout: await catalog.refresh({ thorough: attempt > 1, about: names, changing: names }),
        };
      } catch (error) {
        await links.close();
        throw error;
      }
      if (!left) return links;
      await links.close();
      await recoverJob(this.#context, left);
      return again;
    });
  }

  async #perform(job: Job): Promise<Answer> {
    const { ddl, layout } = this.#statement;
    const tables = await Promise.all(job.names.map((name) => layout.table(name)));
    const moving = tables.find(({ reshard }) => reshard);
    if (moving) refuse(`DDL on ${moving.name} during its reshard; run segmint reshard cleanup or rollback first`);
    const twice = ddl.tables.map(nameOf).find((name, at, all) => all.indexOf(name) < at);
    if (ddl.action === 'drop' && twice) throw mysqlError('ER_NONUNIQ_TABLE', `Not unique table/alias: '${twice}'`);
    if (ddl.action === 'drop') return dropTables(job, tables, ddl.lenient);

    const pairs = ddl.newNames.map((to, at) => [nameOf(ddl.tables[at] ?? to), nameOf(to)] as const);
    if (ddl.action === 'rename') return this.#rename(job, await movesOf(job, layout, pairs));
    const table = await layout.table(nameOf(ddl.tables[0]));
    if (ddl.action === 'create') return this.#create(job, table);
    if (!exists(table)) return ddl.lenient ? addWarnings(header(), 1) : Promise.reject(noSuchTable(job, table.name));
    if (ddl.action === 'truncate') return truncateTable(job, table);

    const renames = pairs.filter(([from, to]) => from !== to);
    const moves = await movesOf(job, layout, renames);
    if (pairs.length > 0 && ddl.clauses.every(({ kind }) => kind !== 'other')) return this.#rename(job, moves);
    if (!table.listed && moves[0]) refuse(`other changes in an ALTER that renames ${table.name}; rename it apart`);
    return new AlterTable(job, this.#statement, table, this.#options).run();
  }

  async #create(job: Job, table: Table): Promise<Answer> {
    const statement = this.#statement;
    const { lenient, like, query, constraints, autoIncrement } = statement.ddl;
    if (exists(table)) return lenient ? addWarnings(header(), 1) : Promise.reject(alreadyExists(table.name));
    if (query) return createFromQuery(job, statement, table);
    const blueprint: Blueprint = like
      ? await this.#blueprintLike(job, like)
      : {
          sqlFor: (target) => shardSql(statement, target),
          constraintNames: constraints.map(({ value }) => value),
          autoIncrement,
        };
    const { name, nodes, listed } = table;
    const rule = this.#context.catalog.file.tables.get(name) ?? { name, nodes, broadcast: false, acceptUnique: [] };
    return createTable(job, rule, blueprint, { listed, options: this.#options });
  }

  /** The model's own source says what LIKE keeps of it. */
  async #blueprintLike(job: Job, like: TableRef): Promise<Blueprint> {
    const { bound, layout } = this.#statement;
    const model = await layout.table(nameOf(like), like.schema?.value);
    if (model.listed && !exists(model)) throw noSuchTable(job, model.name);
    const scratch = await ScratchTable.beside(job, model, 0);
    const physical = model.listed ? quoteName(model.nodes[0]?.table ?? '') : bound.text(like);
    await scratch.run(`CREATE TABLE ${quoteName(scratch.physical)} LIKE ${physical}`);
    return blueprintFrom(job, scratch, copying);
  }

  async #rename(job: Job, moves: readonly Move[]): Promise<Answer> {
    const { catalog, sources } = this.#context;
    const ready: Move[] = [];
    for (const move of moves) {
      const nodes = catalog.file.tables.get(move.name)?.nodes.map(nodeName);
      const staysWhole = !nodes || nodes.join() === nodeName({ source: sources.first.name, table: move.name });
      ready.push(move.table.listed || staysWhole ? move : await copyToLayout(job, move));
    }
    await holdForMoves(job, ready);
    await job.save({ stage: 'decided' });
    return header();
  }
}

function nameOf({ name }: TableRef): string {
  return name.value;
}
