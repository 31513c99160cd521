import { invariant } from '../../../errors.js';
import { cellsOf } from '../../../mysql/protocol/rows.js';
import { quoteName } from '../../../mysql/quote.js';
import { withSettings } from '../../../mysql/statement-settings.js';
import { fitInMemory, memoryTableBytes, numberingColumn, numberingKey } from '../../../mysql/temporary-tables.js';
import { exactSession } from '../../../mysql/values/codec.js';
import { unroundedSource, unroundedTest } from '../../../mysql/values/floats.js';
import { RowLiterals } from '../../../mysql/values/row-literals.js';
import { settle } from '../../../settle.js';
import { giveWayHint } from '../../backend/give-way.js';
import type { Link } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';
import { type FinishRead, type Input, scratchName } from '../../plan/select/read-plan.js';
import { isLong } from '../../plan/select/split/relation.js';
import { refuse } from '../../refuse.js';
import type { Branch } from '../../transaction/branch.js';
import type { Shards } from '../shards.js';
import type { Batch } from './batches.js';
import { type CopiedColumn, copiedColumns } from './copied-columns.js';
import { Loader } from './loader.js';
import { Spool } from './spool.js';
import { refuseStoredFunctions } from './stored-functions.js';

const maxMemoryRows = 250;
/** InnoDB takes 1,017 columns, and a row of this many DOUBLEs. */
const maxColumns = 990;
const enter = `SET @segmint_mode = @@sql_mode, @segmint_zone = @@time_zone, @segmint_heap = @@max_heap_table_size,
  max_heap_table_size = ${memoryTableBytes}, ${exactSession}`;
const leave = 'SET sql_mode = @segmint_mode, time_zone = @segmint_zone, max_heap_table_size = @segmint_heap';

/** What is known of the inputs when their tables are made. */
export interface Copies {
  isDerived(input: Input): boolean;
  maxRowsOf(input: Input): number;
}

/** How an input's rows are written in an INSERT. */
interface Loading {
  readonly literals: RowLiterals;
  /** The table and its columns. */
  readonly into: string;
  /** The columns that would round a value, since the table has no room for a plain one beside them. */
  readonly rounding: readonly { name: string; at: number; isUnrounded: ReturnType<typeof unroundedTest> }[];
}

/** Temporary tables on one connection, with the types and collations of the columns that they copy. */
export class Scratch {
  readonly #plan: FinishRead;
  readonly #shards: Shards;
  readonly #copies: Copies;
  readonly #source: Source;
  readonly #loader = new Loader(() => this.#connect());
  readonly #inputs = new Map<Input, Loading>();
  readonly #tables: string[] = [];
  #link: Promise<Link> | undefined;
  /** The Unix time at which the transaction's clocks are stopped. This connection's stops there too. */
  #stoppedAt: string | undefined;
  /** Set when the connection is a snapshot's, so that the statement can read the source's own rows in place. */
  #owner: Branch | undefined;
  /** Those on other sources, for the tables that are sent there. */
  readonly #others = new Map<string, Scratch>();
  /** Whether the connection has the mode for storing rows, or is about to. */
  #isLoading = false;
  #isComplete = false;
  #rowCount = 0;

  /** It takes its connection when it first has something to send. */
  constructor(plan: FinishRead, shards: Shards, copies: Copies, source = plan.last.source) {
    this.#plan = plan;
    this.#shards = shards;
    this.#copies = copies;
    this.#source = shards.sources.get(source);
  }

  /** The tables of the same statement on any source. They are released with these. */
  on(source: string): Scratch {
    if (source === this.#source.name) return this;
    invariant(this.#shards.snapshot.reader, 'tables are sent to the connections of a snapshot');
    const other = this.#others.get(source) ?? new Scratch(this.#plan, this.#shards, this.#copies, source);
    this.#others.set(source, other);
    return other;
  }

  /** Runs reads of its source, which may be made on the very connection that their rows are added to. */
  whileReadingOwn(reading: () => Promise<unknown>): Promise<unknown> {
    return this.#shards.snapshot.reader ? this.#loader.whileBusy(new Spool(this.#source), reading) : reading();
  }

  /** Text rows, which take their places in the table by number. Gives what to await before adding more. */
  add(input: Input, { rows, fields }: Batch<Buffer>, firstNumber: number): Promise<unknown> | undefined {
    this.#beginLoading();
    const { literals, into, rounding } = this.#inputs.get(input) ?? this.#create(input, fields);
    if (rows.length === 0) return undefined;
    if (rounding.length > 0) for (const row of rows) refuseRounding(rounding, cellsOf(row));
    this.#rowCount += rows.length;
    const { values, needsIgnore } = literals.write(rows, firstNumber);
    return this.#loader.add(`${this.#insertSql}${needsIgnore ? ' IGNORE' : ''} INTO ${into} VALUES ${values}`);
  }

  /** Sends the rows that have been added, and then `sql`. Gives the connection, ready for reads until more are added. */
  async pause(sql = ''): Promise<Link> {
    const link = await this.#connect();
    if (this.#isLoading)
      await this.#loader.finish(sql + (this.#stoppedAt ? `${leave}, timestamp = ${this.#stoppedAt}` : leave));
    this.#isLoading = false;
    return link;
  }

  /** Readies the connections on all sources for reads. */
  async pauseAll(): Promise<void> {
    await settle([this, ...this.#others.values()].filter((each) => each.#isLoading).map((each) => each.pause()));
  }

  /** Sends the last rows, then sorts and copies the tables. Gives the connection, ready for the statement. */
  seal(): Promise<Link> {
    this.#beginLoading();
    this.#isComplete = true;
    let sql = '';
    for (const input of this.#inputs.keys()) {
      const [loaded, names] = [loadedTable(input), namesOf(input)];
      // Unlike a sorted derived table, this gives the rows in that order through an index too.
      const order = input.order.length > 0 ? ` ORDER BY ${input.order.join(', ')}` : '';
      const settings = { sortsLongRows: input.steps.some(({ sortsLongRows }) => sortsLongRows) };
      for (let copy = order ? 0 : 1; copy < input.copies; copy++) {
        const table = scratchName(input.number, copy);
        const insert = `${this.#insertSql} INTO ${table} (${names}) SELECT ${names} FROM ${loaded}${order}`;
        this.#tables.push(table);
        sql += `CREATE TEMPORARY TABLE ${table} LIKE ${loaded};
          ${withSettings(this.#source.flavor, insert, settings, () => 'INSERT'.length)};`;
      }
    }
    return this.pause(sql);
  }

  /** Never fails. */
  release(): Promise<void> | undefined {
    for (const other of this.#others.values()) void other.release();
    const drop = this.#tables.length > 0 ? `DROP TEMPORARY TABLE ${this.#tables.join(', ')}` : 'DO 1';
    if (!this.#isLoading && this.#owner) return void this.#owner.defer(drop);
    const free = async (link: Link): Promise<void> => {
      if (this.#isLoading) return link.destroy();
      await link.query(this.#stoppedAt ? `${drop}; SET timestamp = ${link.settingOf('timestamp')}` : drop).then(
        () => link.release(),
        () => link.destroy(),
      );
    };
    return this.#link?.then(free, () => {});
  }

  /** For the first rows of a join, making the tables is most of the work, and those in memory take half as long. */
  get #isTiny(): boolean {
    const isFew = this.#isComplete && this.#rowCount <= maxMemoryRows;
    return isFew && this.#plan.leading !== undefined;
  }

  get #insertSql(): string {
    return this.#shards.givesWayOn?.has(this.#source.name) ? `INSERT /*+ ${giveWayHint} */` : 'INSERT';
  }

  #beginLoading(): void {
    if (!this.#isLoading) this.#loader.prepare(() => enter);
    this.#isLoading = true;
  }

  #connect(): Promise<Link> {
    return (this.#link ??= this.#open());
  }

  async #open(): Promise<Link> {
    const { sources, transaction, bound, snapshot } = this.#shards;
    const { unknownCalls } = this.#plan;
    const owner = (this.#owner = await snapshot.ownBranchOn(this.#source.name));
    if (owner) {
      owner.wrote ||= unknownCalls.length > 0;
      await owner.flush();
      return owner.link;
    }
    if (transaction && !(transaction.oneStatement && bound.is('query')))
      await refuseStoredFunctions(sources.first, unknownCalls);
    this.#stoppedAt = transaction?.stoppedAt;
    return this.#source.acquire('scratch');
  }

  #create(input: Input, fields: Batch<Buffer>['fields']): Loading {
    const { flavor } = this.#source;
    const columns = copiedColumns(input, fields);
    const types = columns.map(({ valueType }) => valueType);
    // A FLOAT(M,D) would round a literal, so its value passes through a plain column of the same row.
    const limited = columns.flatMap(({ name, valueType }, at) => {
      const type = unroundedSource(valueType, flavor);
      return type ? { name, type, via: `segmint_exact_${at}`, at, isUnrounded: unroundedTest(valueType) } : [];
    });
    const passages = limited.slice(0, Math.max(0, maxColumns - columns.length));
    const plain = passages.map(({ via, type }) => `${via} ${type} INVISIBLE`);
    const definitions = [...columns.map(definitionOf), ...plain, numberingKey].join(', ');
    const given = columns.map(({ name }) => passages.find((each) => each.name === name)?.via ?? name);
    const names = [...given, numberingColumn, ...passages.map(({ name }) => name)];
    const passed = passages.map(({ via }) => via);
    const loading = {
      literals: new RowLiterals(types, flavor, passed),
      into: `${loadedTable(input)} (${names.map(quoteName).join(', ')})`,
      rounding: limited.slice(passages.length),
    };
    this.#inputs.set(input, loading);
    this.#tables.push(loadedTable(input));
    this.#loader.prepare(() => {
      const count = this.#copies.isDerived(input) ? Infinity : this.#copies.maxRowsOf(input);
      // Each row of a large table may be sought in one that is sent, which is several times as quick in memory.
      const gains = (input.sent !== undefined || this.#isTiny) && input.order.length === 0;
      const inMemory = gains && this.#source.facts?.allowsMemoryTables === true && fitInMemory(count, types);
      const keys = inMemory && this.#isTiny ? '' : this.#keysOf(input);
      return `CREATE TEMPORARY TABLE ${loadedTable(input)} (${definitions}${keys})${inMemory ? ' ENGINE = MEMORY' : ''}`;
    });
    return loading;
  }

  /** A derived table gets its own indexes, so its copy needs only those from which batches of keys are read. */
  #keysOf(input: Input): string {
    const lent = this.#plan.inputs.flatMap(({ batches }) =>
      batches?.match.input === input.number ? batches.match.column : [],
    );
    const isDerived = this.#copies.isDerived(input);
    const keys = input.columns.map(({ name, type, indexed }, at) =>
      indexed && type && (!isDerived || lent.includes(at))
        ? `, KEY (${quoteName(name)}${isLong(type) ? '(191)' : ''})`
        : '',
    );
    return keys.join('');
  }
}

export function loadedTable({ number, order, sent }: Input): string {
  return sent?.table ?? scratchName(number, order.length > 0 ? 'unsorted' : 0);
}

function refuseRounding(rounding: Loading['rounding'], cells: readonly (Buffer | null)[]): void {
  for (const { name, at, isUnrounded } of rounding) {
    const bytes = cells[at];
    if (bytes && isUnrounded?.(bytes))
      refuse(`copying so many columns while ${name} holds more decimals than its type has; select fewer, or ROUND it`);
  }
}

function namesOf({ columns }: Input): string {
  return columns.map(({ name }) => quoteName(name)).join(', ');
}

function definitionOf({ name, type, declared }: CopiedColumn): string {
  const traits = type
    ? `${type.nullable || type.invisible ? ' NULL' : ' NOT NULL'}${type.invisible ? ' INVISIBLE' : ''}`
    : '';
  return `${quoteName(name)} ${declared}${traits}`;
}
