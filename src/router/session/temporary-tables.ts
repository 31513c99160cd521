import { randomBytes } from 'node:crypto';
import { quoteName } from '../../mysql/quote.js';
import { readSchema, type TableSchema } from '../../mysql/schema.js';
import { reopensTemporaryTables } from '../../mysql/temporary-tables.js';
import { type Answer, asText, type RowOptions } from '../backend/link.js';
import type { Sources } from '../backend/sources.js';
import { type Layout, unlistedTable } from '../catalog/layout.js';
import type { Table } from '../catalog/table.js';
import type { Statement } from '../sql/parse.js';
import { findAll } from '../sql/walk.js';
import type { Transaction } from '../transaction/transaction.js';

/**
 * A session's temporary tables. They are real ones, on a connection to the first source that the session keeps and that
 * all of its transactions use. To planning they are unsplit tables in a layout of the session's own.
 */
export class TemporaryTables {
  readonly tables = new Map<string, Table>();
  readonly #sources: Sources;
  #amended: { readonly base: Layout; readonly layout: Layout } | undefined;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  readonly amend = (base: Layout): Layout => {
    if (this.#amended?.base !== base) this.#amended = { base, layout: base.with(...this.tables.values()) };
    return this.#amended.layout;
  };

  isUsedBy({ root }: Statement): boolean {
    return findAll(root, 'table').some(({ name }) => this.tables.has(name.value));
  }

  /** Never fails. */
  close(): void {
    this.#sources.first.unpin();
  }

  /** Sends SQL on the session's connection, and takes one if it has none. */
  async send<Rows>(sql: string, transaction: Transaction | undefined, options?: RowOptions): Promise<Answer<Rows>> {
    const { first } = this.#sources;
    if (transaction) {
      first.pin(await transaction.link(first.name));
      return transaction.write<Rows>(first.name, sql, options);
    }
    const link = await first.acquireOwn();
    first.pin(link);
    return link.query<Rows>(sql, options).finally(() => link.release());
  }

  /** Learns the definition of a table that has been made or changed. */
  async learn(name: string, transaction: Transaction | undefined): Promise<void> {
    const [[row]] = await this.send<string[][]>(`SHOW CREATE TABLE ${quoteName(name)}`, transaction, asText);
    const schema = await this.#schemaOf(row?.[1] ?? '');
    const { first } = this.#sources;
    const opensOnce = !reopensTemporaryTables(first.flavor);
    this.tables.set(name, { ...unlistedTable(name, schema, first.name), opensOnce });
    this.#amended = undefined;
  }

  forget(name: string): void {
    this.tables.delete(name);
    this.#amended = undefined;
  }

  /** `information_schema` describes no temporary table, so it is asked about an empty twin. */
  async #schemaOf(definition: string): Promise<TableSchema | undefined> {
    const { first } = this.#sources;
    const twin = `segmint_twin_${randomBytes(8).toString('hex')}`;
    const body = definition.slice(definition.indexOf(' (\n')).replace(/^ {2}CONSTRAINT `(?:[^`]|``)*` /gm, '  ');
    await first.control(`CREATE TABLE ${twin}${body}`);
    return readSchema(first, twin).finally(() => first.control(`DROP TABLE ${twin}`));
  }
}
