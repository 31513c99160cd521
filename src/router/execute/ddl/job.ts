import { createHash, randomBytes } from 'node:crypto';
import { hasCode } from '../../../errors.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteValue } from '../../../mysql/quote.js';
import { stepMode } from '../../../mysql/statement-settings.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import { createJournal } from '../../catalog/ddl-journal.js';
import type { Node, TableRecord } from '../../catalog/table.js';
import { StaleLayout } from '../../fencing/fences.js';
import { namingShards } from '../naming-shards.js';
import type { RetiredLayout } from './dropped-layouts.js';
import { ddlHooks } from './hook-list.js';
import type { DdlContext, ProposedChange, TableChange } from './hooks.js';
import type { DdlLinks, Settings } from './links.js';

/** A statement for one shard, which no row can make fail. */
export interface Step extends Node {
  readonly sql: string;
  /** Without ALGORITHM and LOCK, for a shard that can't follow the others in the way that was asked for. */
  readonly fallbackSql?: string | undefined;
  /** The shard's `digestOf` until the step has run. A step without one is harmless to repeat. */
  readonly before?: string | undefined;
}

/** A shard under another name, where no statement finds it. Unlike a lock, that outlasts a crash. */
export interface HeldShard extends Node {
  readonly heldAs: string;
  readonly becomes: string;
}

export interface RecordChange {
  readonly name: string;
  /** The table whose record it starts from. */
  readonly from: string | undefined;
  /** Null takes a field out. */
  readonly fields: { readonly [Field in keyof TableRecord]?: TableRecord[Field] | null };
}

/** All that another router needs in order to end a statement. Each part is saved before it is acted on. */
export interface JobState {
  /** A job that is `trying` is undone, unless its first step has run. The others are finished. */
  readonly stage: 'trying' | 'decided' | 'recorded';
  readonly settings: Settings;
  readonly changes: readonly TableChange[];
  readonly held: readonly HeldShard[];
  /** The sources that may have scratch tables, and the logical tables that are only a means to the statement. */
  readonly scratchSources: readonly string[];
  readonly temporary: readonly string[];

  /** To undo: shards to drop, and shards to give their definition back. */
  readonly created: readonly Node[];
  readonly originals: readonly (Node & { readonly definition: string })[];

  /** To finish, in this order. */
  readonly steps: readonly Step[];
  readonly dropped: readonly Node[];
  readonly forgotten: readonly string[];
  readonly records: readonly RecordChange[];
  readonly retired: readonly RetiredLayout[];
  /** Whether a retired layout would lead to shards that mean something else now. */
  readonly outwaitsRouters: boolean;

  /** The tables whose definitions routers must read again, whatever the outcome. */
  readonly touched: readonly string[];
}

/** One DDL statement, and its row in the journal. */
export class Job {
  readonly id: string;
  readonly context: DdlContext;
  readonly links: DdlLinks;
  readonly names: readonly string[];
  state: JobState;
  /** Whether the journal may have its row. */
  saved: boolean;
  /** What errors should say in place of the names of its scratch tables, held shards and guards. */
  readonly aliases = new Map<string, string>();

  constructor(context: DdlContext, links: DdlLinks, names: readonly string[], left?: { id: string; state: JobState }) {
    this.id = left?.id ?? randomBytes(6).toString('hex');
    this.context = context;
    this.links = links;
    this.names = names;
    this.saved = left !== undefined;
    this.state = left?.state ?? {
      ...{ stage: 'trying', settings: links.settings, changes: [], held: [], scratchSources: [], temporary: [] },
      ...{ created: [], originals: [], steps: [], dropped: [], forgotten: [], records: [], retired: [] },
      ...{ outwaitsRouters: false, touched: [] },
    };
  }

  /** `alongside` is SQL for the open transaction that the row is to be saved in. */
  async save(changes: Partial<JobState>, alongside = ''): Promise<void> {
    const state = { ...this.state, settings: this.links.settings, ...changes };
    const values = [this.id, JSON.stringify(this.names), state.held.length > 0, JSON.stringify(state)];
    const sql = `REPLACE INTO segmint_ddl VALUES (${values.map(quoteValue).join(', ')})`;
    const { first, home } = this.context.sources;
    const isNew = !this.saved;
    this.saved = true;
    await this.onFirstSource(alongside ? `${alongside}; ${sql}; COMMIT` : sql).catch((error) =>
      isMysqlError(error, 'ER_NO_SUCH_TABLE') && !alongside
        ? this.onFirstSource(`${createJournal}; ${sql}`)
        : Promise.reject(error),
    );
    // No hand-over of the records begins once the row is there.
    if (isNew && !(await home.isAt(first))) throw new StaleLayout(this.names.join(', '));
    this.state = state;
  }

  /** Adds to the state's lists. The next `save` stores that. */
  add(more: { [List in keyof JobState]?: JobState[List] & readonly unknown[] }): void {
    const joined = Object.entries(more).map(([list, items]) => [
      list,
      [...(this.state[list as keyof JobState] as unknown[]), ...(items as unknown[])],
    ]);
    this.state = { ...this.state, ...Object.fromEntries(joined) };
  }

  /** Lets the hooks prepare for a change, and gives what they want recorded. */
  async propose({ before, after, ...change }: ProposedChange): Promise<RecordChange['fields']> {
    await this.save({ changes: [...this.state.changes, change] });
    const fields = {};
    for (const hook of ddlHooks)
      Object.assign(fields, await hook.prepare?.({ ...change, before, after }, this.context));
    return nullsForUndefined(fields);
  }

  onFirstSource(sql: string): Promise<Answer> {
    return this.links.run(this.context.sources.first.name, sql);
  }

  run(node: Node, sql: string, overrides?: Partial<Settings>, options?: RowOptions): Promise<Answer> {
    return this.links
      .run(node.source, sql, overrides, options)
      .catch((error) => Promise.reject(namingShards(error, [node])));
  }

  /**
   * Runs the steps one after another, since waiting for locks on two sources at once could deadlock unseen. The first
   * one decides: if MySQL rejects it, nothing has changed.
   */
  async takeSteps(steps: readonly Step[], options?: RowOptions): Promise<Answer[]> {
    await this.save({ steps, stage: steps[0]?.before ? 'trying' : 'decided' });
    const answers: Answer[] = [];
    for (const step of steps) {
      answers.push(await (answers.length === 0 ? this.run(step, step.sql, {}, options) : this.follow(step, options)));
      if (this.state.stage === 'trying') await this.save({ stage: 'decided', steps: this.state.steps.slice(1) });
      else this.state = { ...this.state, steps: this.state.steps.slice(1) };
    }
    return answers;
  }

  /** Runs a step of a job that is decided. */
  follow(step: Step, options?: RowOptions): Promise<Answer> {
    return this.run(step, step.sql, {}, options).catch((error) =>
      hasCode(error, 'SEGMINT_UNAVAILABLE')
        ? Promise.reject(error)
        : this.run(step, step.fallbackSql ?? step.sql, this.keepingOldRows, options),
    );
  }

  /** A rebuild checks rows that were stored under other settings, such as zero dates. These let them through unchanged. */
  get keepingOldRows(): Partial<Settings> {
    return { sql_mode: stepMode(this.links.settings.sql_mode, 'computed'), foreign_key_checks: '0' };
  }
}

/** JSON would lose the fields that are to be taken out. */
export function nullsForUndefined(fields: RecordChange['fields']): RecordChange['fields'] {
  return Object.fromEntries(Object.entries(fields).map(([field, value]) => [field, value ?? null]));
}

/** Leaves out what DDL on a foreign key's parent would change. */
export function digestOf(definition: string): string {
  const own = definition.replace(/ REFERENCES `.*?` \(`.*?`\)/g, '');
  return createHash('sha256').update(own).digest('base64').slice(0, 22);
}
