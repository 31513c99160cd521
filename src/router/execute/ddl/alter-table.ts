import { invariant } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { holdsEveryValue } from '../../../mysql/widening.js';
import { type Answer, asText, type RowOptions } from '../../backend/link.js';
import { idColumnOf } from '../../catalog/id-column.js';
import type { Table } from '../../catalog/table.js';
import { shardSql, type TableStatement } from '../../plan/ddl/shard-edits.js';
import { refuse } from '../../refuse.js';
import { combine } from '../header.js';
import { maxOf } from '../ids/automatic-tag.js';
import { type Restriction, restrictionsOf } from './check-alteration.js';
import { withLongNames } from './create-table.js';
import { checkNoTriggerUses, outwaitDropped, retiring } from './dropped-layouts.js';
import { hold, tryNewNames } from './hold.js';
import { digestOf, type Job, nullsForUndefined, type Step } from './job.js';
import { proposeRename, renameParents } from './rename-tables.js';
import { ScratchTable } from './scratch-table.js';
import { readShard, type Shard, type Trial, tryAlter } from './try-alter.js';

/** A shard that is to be changed, with what the trial showed. */
interface Due extends Shard {
  readonly trial: Trial;
  /** Clauses that take away what was added to prepare it. */
  readonly firstClauses?: readonly string[];
  readonly lastClauses?: readonly string[];
}

/** Where an ALTER leaves the definition as it was, this column shows that it has yet to run. */
const marker = 'segmint_due';

/** Gives every shard an ALTER, or none, in the way that disturbs the table least. docs/ddl.md lists the ways. */
export class AlterTable {
  readonly #job: Job;
  readonly #statement: TableStatement;
  readonly #table: Table;
  readonly #options: RowOptions | undefined;

  constructor(job: Job, statement: TableStatement, table: Table, options: RowOptions | undefined) {
    this.#job = job;
    this.#statement = statement;
    this.#table = table;
    this.#options = options;
  }

  async run(): Promise<Answer> {
    const [job, table] = [this.#job, this.#table];
    const { ddl } = this.#statement;
    const trials = await tryAlter(job, this.#statement, table);
    const [trial] = trials;
    invariant(trial, 'some shard is due');
    const restrictions = restrictionsOf(table, trial.after, trial.alteration);
    await this.#checkRows(restrictions, table.nodes);
    const newName = ddl.newNames[0]?.name.value ?? table.name;
    const nodes = await this.#propose(trial, newName);

    const due = trials.flatMap((each) => each.shards.map((shard) => ({ ...shard, trial: each })));
    // Routers read the definition from the first shard, so it goes last. Only a first copy has unlisted children.
    due.sort((a, b) => (table.kind === 'split' ? b.shard - a.shard : a.shard - b.shard));
    const alterations = trials.map(({ alteration }) => alteration);
    const numbersRows = restrictions.some(({ needsNumbering }) => needsNumbering);
    const canFail = due.length > 1 && (numbersRows || alterations.some(({ canFailOnRows }) => canFailOnRows));
    const shardsWouldDisagree =
      table.nodes.length > 1 &&
      (/^(DROP|TRUNCATE)$/.test(ddl.partitionVerb ?? '') ||
        alterations.some(
          ({ reusesName, changesColumns }) => reusesName || (table.kind === 'broadcast' && changesColumns),
        ));
    const mustHold = shardsWouldDisagree || restrictions.length > 0 || job.state.retired.length > 0;

    if (!mustHold && !canFail) return this.#apply(due);
    if (!mustHold && alterations.every(({ isReversible }) => isReversible)) return this.#applyReversibly(due);
    if (!mustHold && alterations.every(({ guards }) => guards)) return this.#apply(await this.#guard(due));
    if (canFail && this.#asksForNoLock)
      refuse(`LOCK=NONE for an ALTER that must hold ${table.name} while it is proved`);

    const held = await hold(job, [{ table, nodes }]);
    await tryNewNames(job);
    await this.#checkRows(
      restrictions,
      held.map(({ source, heldAs }) => ({ source, table: heldAs })),
    );
    const asHeld = await this.#reread(due, ({ shard }) => held[shard]?.heldAs);
    const shards = numbersRows ? await this.#number(asHeld) : asHeld;
    // The first shard needs no proof, since nothing has changed if it fails.
    if (canFail) for (const shard of shards.slice(1)) await this.#prove(shard);
    return this.#apply(trial.alteration.reusesName ? await this.#mark(shards) : shards);
  }

  /** Notes what the record is to become, and gives the shards' names afterwards. */
  async #propose({ after, fields, alteration }: Trial, newName: string): Promise<Table['nodes']> {
    const [job, before] = [this.#job, this.#table];
    const { name } = before;
    const { renamedColumns, autoIncrement, constraints } = this.#statement.ddl;
    if (!before.listed) return before.nodes;
    if (before.key && after.key && !holdsEveryValue(before.key.column, after.key.column)) {
      // A key that was cut to fit would be on the wrong shard.
      const { settings } = job.links;
      job.links.settings = { ...settings, sql_mode: `STRICT_ALL_TABLES,${settings.sql_mode}`.replace(/,$/, '') };
    }
    if (before.awaitsKey) await outwaitDropped(job.context.sources, after);
    job.add({ touched: [name] });
    const rewritesRows = alteration.reusesName || /^(DROP|TRUNCATE)$/.test(this.#statement.ddl.partitionVerb ?? '');
    const hooked = await job.propose({
      action: 'alter',
      name,
      newName,
      renamedColumns,
      autoIncrement,
      rewritesRows,
      before,
      after,
    });
    const longNames = withLongNames(
      before.longNames,
      constraints.map(({ value }) => value),
    );
    const all = nullsForUndefined({ ...fields, longNames, ...hooked });
    if (newName !== name) {
      const nodes = await proposeRename(job, after, newName, all);
      await renameParents(job);
      return nodes;
    }
    job.add({ records: [{ name, from: name, fields: all }] });
    // A router that kept the old layout would store rows in the wrong place, or without IDs.
    const movesKeys = before.key && before.key.signature !== after.key?.signature;
    const changesId = after.id && before.id?.column !== after.id.column && !before.awaitsKey;
    if (movesKeys) await checkNoTriggerUses(job.context.sources, before);
    if (movesKeys || changesId || before.shardKey !== after.shardKey)
      await job.save({ retired: [retiring(before)], outwaitsRouters: true });
    return before.nodes;
  }

  /** For a statement that no row can make fail. Once one shard has had it, any router will give it to the others. */
  async #apply(due: readonly Due[]): Promise<Answer> {
    const { clauses, partitionVerb } = this.#statement.ddl;
    const hasMethods = clauses.some(({ kind }) => kind === 'method');
    const steps = due.map((shard): Step => ({
      ...shard.node,
      sql: shardSql(this.#statement, shard, shard),
      fallbackSql: hasMethods ? shardSql(this.#statement, shard, { ...shard, withoutMethods: true }) : undefined,
      before: partitionVerb === 'TRUNCATE' ? undefined : digestOf(shard.definition),
    }));
    return combine(await this.#job.takeSteps(steps, this.#options));
  }

  async #applyReversibly(due: readonly Due[]): Promise<Answer> {
    const answers = await this.#change(due, (shard) => shardSql(this.#statement, shard));
    await this.#job.save({ stage: 'decided' });
    return combine(answers);
  }

  /** Has every shard enforce the new rules first, beside the old ones, so that no later write can break them. */
  async #guard(due: readonly Due[]): Promise<Due[]> {
    await this.#change(due, ({ physical, trial }) => {
      return `ALTER TABLE ${quoteName(physical)} ${trial.alteration.guards?.clauses.join(', ')}`;
    });
    return (await this.#reread(due)).map((shard) => ({
      ...shard,
      firstClauses: shard.trial.alteration.guards?.standIns.map(([index]) => `DROP INDEX ${index}`) ?? [],
    }));
  }

  /** Has each held shard fill a new AUTO_INCREMENT column from where the one before it ends. */
  async #number(due: readonly Due[]): Promise<Due[]> {
    if (due.length < this.#table.nodes.length) refuse(`numbering ${this.#table.name}, whose shards differ`);
    let next = BigInt(this.#statement.ddl.autoIncrement ?? 1) || 1n;
    const numbered: Due[] = [];
    for (const shard of due.toReversed()) {
      numbered.unshift({ ...shard, lastClauses: [`AUTO_INCREMENT = ${next}`] });
      const sql = `SELECT COUNT(*) * @@auto_increment_increment FROM ${quoteName(shard.physical)}`;
      const [rows] = await this.#job.run(shard.node, sql, {}, asText);
      next += BigInt(String(rows));
      // MySQL would let the numbers wrap around, and repeat those of another shard.
      const { column } = idColumnOf(shard.trial.after) ?? {};
      if (column && next - 1n > maxOf(column))
        throw mysqlError('ER_WARN_DATA_OUT_OF_RANGE', `Out of range value for column '${column.name}'`);
    }
    return numbered;
  }

  async #mark(due: readonly Due[]): Promise<Due[]> {
    await this.#change(due, ({ physical }) => `ALTER TABLE ${quoteName(physical)} ADD ${marker} BOOL`);
    return (await this.#reread(due)).map((shard) => ({ ...shard, firstClauses: [`DROP ${marker}`] }));
  }

  /** Makes changes that are taken back unless the job takes effect. */
  async #change(due: readonly Due[], sqlFor: (shard: Due) => string): Promise<Answer[]> {
    const job = this.#job;
    await job.save({ originals: due.map(({ node, definition }) => ({ ...node, definition })) });
    const answers: Answer[] = [];
    for (const shard of due) {
      for (const [index, name] of shard.trial.alteration.guards?.standIns ?? []) job.aliases.set(index, name);
      answers.push(await job.run(shard.node, sqlFor(shard), {}, this.#options));
    }
    return answers;
  }

  /** Runs the statement on a copy of a held shard's rows. */
  async #prove(shard: Due): Promise<void> {
    if (!(await this.#hasRows(shard.node, 'TRUE'))) return;
    const scratch = await ScratchTable.beside(this.#job, this.#table, shard.shard);
    await scratch.copyDefinition(shard);
    await scratch.copyRows(shard.physical, (await scratch.describe()).schema);
    const { lastClauses = [] } = shard;
    await scratch.run(
      shardSql(this.#statement, scratch, { ...scratch, lastClauses, withoutMethods: true, withoutCascades: true }),
    );
    // The copy's new foreign key keeps the parent rows there until the shard has its own.
    if (!shard.trial.alteration.addsForeignKey) await scratch.drop();
  }

  async #checkRows(restrictions: readonly Restriction[], nodes: Table['nodes']): Promise<void> {
    for (const { construct, rowsSql } of restrictions.filter(({ needsNumbering }) => !needsNumbering))
      for (const node of nodes) if (await this.#hasRows(node, rowsSql)) refuse(construct);
  }

  async #hasRows({ source, table }: Shard['node'], rowsSql: string): Promise<boolean> {
    const sql = `SELECT 1 FROM ${quoteName(table)} WHERE ${rowsSql} LIMIT 1`;
    return (await this.#job.context.sources.get(source).control<unknown[]>(sql)).length > 0;
  }

  async #reread(due: readonly Due[], nameOf = (shard: Due): string | undefined => shard.physical): Promise<Due[]> {
    const shards: Due[] = [];
    for (const each of due)
      shards.push({ ...each, ...(await readShard(this.#job, this.#table, each.shard, nameOf(each))) });
    return shards;
  }

  get #asksForNoLock(): boolean {
    const { bound, ddl } = this.#statement;
    return ddl.clauses.some((clause) => clause.kind === 'method' && /^LOCK\W+NONE/i.test(bound.text(clause)));
  }
}
