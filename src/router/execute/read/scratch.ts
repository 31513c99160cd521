import type { ColumnFacts } from '../../../mysql/protocol/column.js';
import { unsignedFlag } from '../../../mysql/protocol/constants.js';
import mysql from 'mysql2';
import { invariant } from '../../../errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { type ColumnSchema, typeOf } from '../../../mysql/schema.js';
import { withSettings } from '../../../mysql/statement-settings.js';
import { numberingKey } from '../../../mysql/temporary-tables.js';
import { exactSession, literalOf } from '../../../mysql/values/codec.js';
import { typeOfField } from '../../../mysql/values/field-type.js';
import { codecOf } from '../../../mysql/values/index.js';
import type { Link } from '../../backend/link.js';
import { type FinishRead, type Input, type InputColumn, scratchName } from '../../plan/select/read-plan.js';
import { isLong } from '../../plan/select/split/reduction.js';
import type { Branch } from '../../transaction/branch.js';
import type { Shards } from '../shards.js';
import type { Batch } from './batches.js';
import type { RawRow } from './gather.js';
import type { Spool } from './spool.js';
import { refuseStoredFunctions } from './stored-functions.js';

const batchLength = 2 ** 19;
const enter = `SET @segmint_mode = @@sql_mode, @segmint_zone = @@time_zone, ${exactSession};`;
const leave = 'SET sql_mode = @segmint_mode, time_zone = @segmint_zone';

/** Temporary tables on one connection, with the types and collations of the columns that they copy. */
export class Scratch {
  readonly link: Link;
  /** The Unix time at which the transaction's clocks are stopped. This connection's stops there too. */
  readonly #stoppedAt: string | undefined;
  /** Set when the connection is a snapshot's, so that the statement can read the source's own rows in place. */
  readonly #owner: Branch | undefined;
  #spool: Spool | undefined;
  readonly #inputs = new Set<Input>();
  readonly #tables: string[] = [];
  #pending = enter;
  #sealed = false;

  static async open({ last, unknownCalls }: FinishRead, shards: Shards): Promise<Scratch> {
    const { sources, transaction, bound } = shards;
    const owner = await shards.snapshot.ownBranchOn(last.source);
    if (owner) {
      owner.wrote ||= unknownCalls.length > 0;
      await owner.flush();
      return new Scratch(owner.link, undefined, owner);
    }
    if (transaction && !(transaction.oneStatement && bound.is('query')))
      await refuseStoredFunctions(sources.first, unknownCalls);
    return new Scratch(await sources.get(last.source).acquire('scratch'), transaction?.stoppedAt);
  }

  private constructor(link: Link, stoppedAt: string | undefined, owner?: Branch) {
    this.link = link;
    this.#stoppedAt = stoppedAt;
    this.#owner = owner;
  }

  /** Runs `fill` while the connection is busy giving the very rows that are added. */
  async whileBusy(spool: Spool, fill: () => Promise<void>): Promise<void> {
    this.#spool = spool;
    try {
      await fill();
      await spool.sendTo(this.link);
    } finally {
      this.#spool = undefined;
      spool.close();
    }
  }

  async add(input: Input, { rows, fields }: Batch<RawRow>): Promise<void> {
    const { flavor } = this.link.source;
    const columns = input.columns.map((column, at) => {
      const field = fields[at]?.facts;
      invariant(field, 'the shards give every column of an input');
      return { ...column, field, codec: codecOf(column.type ?? typeOfField(field)) };
    });
    if (!this.#inputs.has(input)) this.#create(input, columns);
    let values = '';
    let ignore = false;
    for (const [number, row] of rows.entries()) {
      const literals = columns.map(({ codec }, at) => {
        const bytes = row[at] ?? null;
        ignore ||= bytes !== null && codec.needs(bytes, flavor).includes('ignore');
        return literalOf(codec, bytes, flavor);
      });
      values += `${values && ','}(${literals.join()})`;
      if (values.length < batchLength && number < rows.length - 1) continue;
      this.#pending += `INSERT${ignore ? ' IGNORE' : ''} INTO ${loadedTable(input)} (${namesOf(input)}) VALUES ${values};`;
      [values, ignore] = ['', false];
      if (this.#pending.length >= batchLength) await this.#flush();
    }
  }

  /** Adds the last rows, then sorts and copies the tables. After this the connection is ready for the statement. */
  async seal(gathered: ReadonlyMap<Input, Batch<RawRow>>): Promise<void> {
    for (const [input, batch] of gathered) await this.add(input, batch);
    for (const input of this.#inputs) {
      const [loaded, names] = [loadedTable(input), namesOf(input)];
      // Unlike a sorted derived table, this gives the rows in that order through an index too.
      const order = input.order.length > 0 ? ` ORDER BY ${input.order.join(', ')}` : '';
      const settings = { sortsLongRows: input.steps.some(({ sortsLongRows }) => sortsLongRows) };
      for (let copy = order ? 0 : 1; copy < input.copies; copy++) {
        const table = scratchName(input.number, copy);
        const insert = `INSERT INTO ${table} (${names}) SELECT ${names} FROM ${loaded}${order}`;
        this.#tables.push(table);
        this.#pending += `CREATE TEMPORARY TABLE ${table} LIKE ${loaded};
          ${withSettings(this.link.source.flavor, insert, settings, () => 'INSERT'.length)};`;
      }
    }
    this.#pending += this.#stoppedAt ? `${leave}, timestamp = ${this.#stoppedAt}` : leave;
    await this.#flush();
    this.#sealed = true;
  }

  /** Never fails. */
  async release(): Promise<void> {
    if (!this.#sealed) return this.link.destroy();
    const drop = this.#tables.length > 0 ? `DROP TEMPORARY TABLE ${this.#tables.join(', ')}` : 'DO 1';
    if (this.#owner) return this.#owner.defer(drop);
    await this.link.query(this.#stoppedAt ? `${drop}; SET timestamp = ${this.link.settingOf('timestamp')}` : drop).then(
      () => this.link.release(),
      () => this.link.destroy(),
    );
  }

  async #flush(): Promise<void> {
    const sql = this.#pending;
    this.#pending = '';
    await (this.#spool ? this.#spool.add(sql) : this.link.query(sql));
  }

  #create(input: Input, columns: readonly (InputColumn & { field: ColumnFacts })[]): void {
    const definitions = [
      ...columns.map(({ name, type, field }) => `${quoteName(name)} ${definitionOf(type, field)}`),
      numberingKey,
      ...columns.flatMap(({ name, type, indexed }) =>
        indexed && type ? `KEY (${quoteName(name)}${isLong(type) ? '(191)' : ''})` : [],
      ),
    ];
    this.#inputs.add(input);
    this.#tables.push(loadedTable(input));
    this.#pending += `CREATE TEMPORARY TABLE ${loadedTable(input)} (${definitions.join(', ')});`;
  }
}

function loadedTable({ number, order }: Input): string {
  return scratchName(number, order.length > 0 ? 'unsorted' : 0);
}

function namesOf({ columns }: Input): string {
  return columns.map(({ name }) => quoteName(name)).join(', ');
}

const floatingDecimals = 31;

function definitionOf(type: ColumnSchema | undefined, field: ColumnFacts): string {
  const { columnType, decimals, flags, extendedFormat } = field;
  if (type) {
    const declared = extendedFormat === 'json' ? 'JSON' : typeOf(type);
    return `${declared} ${type.nullable || type.invisible ? 'NULL' : 'NOT NULL'}${type.invisible ? ' INVISIBLE' : ''}`;
  }
  if (columnType === mysql.Types.NEWDECIMAL) return `DECIMAL(65, ${decimals})`;
  if (columnType === mysql.Types.DOUBLE || columnType === mysql.Types.FLOAT)
    return decimals < floatingDecimals ? `DOUBLE(255, ${decimals})` : 'DOUBLE';
  return (columnType === mysql.Types.LONGLONG ? 'BIGINT' : 'INT') + (Number(flags) & unsignedFlag ? ' UNSIGNED' : '');
}
