import { mysqlError } from '../../mysql/errors.js';
import { quoteName, sameName } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import type { Call } from '../execute/call.js';
import type { Ref } from '../plan/analysis.js';
import type { Write } from '../plan/command.js';
import type { Prepared } from '../plan/prepared.js';
import { refuse } from '../refuse.js';
import type { Assignment, Change } from '../sql/ast.js';
import { callsAny, volatileFunctions } from '../sql/functions.js';
import type { Edit } from '../sql/splice.js';
import { findAll } from '../sql/walk.js';
import type { Cell } from './cell.js';
import { Conversions } from './conversions.js';
import { mayDiffer, takesVolatileDefault } from './copies.js';
import { divides, holdsText, Quotients, refuseQuotientAsText } from './quotients.js';
import { RowIdentity } from './row-identity.js';
import { shardsCanSort, writeByKey } from './write-by-key.js';

const rowsPerStatement = 1000;

/** Rows of one shard that take the same values. */
interface Group {
  readonly shard: number;
  readonly values: readonly string[];
  readonly identities: Cell[][];
}

/** One table that a write changes by key: what to select for each of its rows, and which rows go in which write. */
export class KeyedTable {
  /** How many columns it selects: the shard key, the row's identity, and the selected values. */
  readonly width: number;
  readonly #prepared: Prepared<Change>;
  readonly #ref: Ref;
  readonly #identity: RowIdentity;
  readonly #conversions: Conversions;
  readonly #assignments: readonly Assignment[];
  /** The assignments whose values a shard can't work out by itself. */
  readonly #selected: readonly Assignment[];

  constructor(prepared: Prepared<Change>, ref: Ref, written: readonly Ref[]) {
    const { root } = prepared.statement;
    const { owners } = prepared.analysis;
    const { name, schema } = ref.table;
    if (!schema && !ref.node.schema) throw mysqlError('ER_NO_SUCH_TABLE', `Table '${name}' doesn't exist`);
    if (!schema) refuse(`a write to ${name}, which is not in this database, that reads other shards`);
    this.#prepared = prepared;
    this.#ref = ref;
    this.#identity = new RowIdentity(ref.table);
    this.#conversions = new Conversions(prepared);
    const needsKey = root.limit ? 'LIMIT' : callsAny(root, volatileFunctions) && 'a changing function';
    if (needsKey && !this.#identity.unique)
      refuse(`${needsKey} in a write across shards to ${name}, which has no primary key`);
    this.#assignments = root.assignments.filter(
      ({ column }) => root.from.kind !== 'join' || owners.get(column) === ref,
    );
    const twice = written.some((other) => other !== ref && other.table === ref.table);
    if (twice && this.#assignments.some(({ column }) => this.#identity.uses(column.name)))
      refuse(`an UPDATE across shards of ${name} under two names, which changes its key or finds it without one`);
    this.#selected = this.#assignments.filter((assignment, index) => this.#mustSelect(assignment, index));
    const quotients = new Quotients(prepared);
    // An UPDATE and the SELECT that stands in for it may not merge the same derived tables, and merging keeps decimals.
    const borrower = this.#selected.find(({ value }) => quotients.borrows(value));
    if (borrower)
      refuse(`setting ${borrower.column.name} from a derived table's quotient across shards; ROUND or CAST it there`);
    this.width = 1 + this.#identity.expressions('').length + this.#selected.length;
  }

  get selectsValues(): boolean {
    return this.#selected.length > 0;
  }

  selectItems(call: Call, edits: readonly Edit[]): string[] {
    const alias = quoteName(this.#ref.alias);
    const { key } = this.#ref.table;
    return [
      key ? `${alias}.${quoteName(key.column.name)}` : '0',
      ...this.#identity.expressions(alias),
      ...this.#selected.map(({ value }) => call.text(value, edits)),
    ];
  }

  async writes(call: Call, rows: readonly Cell[][]): Promise<Write[]> {
    const { table } = this.#ref;
    const name = (shard: number): string => quoteName(table.nodes[shard]!.table);
    const size = this.#identity.unique ? rowsPerStatement : Infinity;
    for (const [index, { column, value }] of this.#selected.entries()) {
      const target = columnOf(table.schema, column.name);
      const cells = rows.map((row) => row.at(index - this.#selected.length)!);
      if (holdsText(target) && divides(value)) refuseQuotientAsText(target, cells);
      this.#conversions.check(target, cells);
    }
    const writes: Write[] = [];
    for (const { shard, values, identities } of await this.#group(rows)) {
      for (let first = 0; first < identities.length; first += size) {
        for (const each of table.kind === 'broadcast' ? table.nodes.keys() : [shard]) {
          writes.push(
            this.#write(call, each, values, this.#identity.matching(name(each), identities.slice(first, first + size))),
          );
        }
      }
    }
    return writes;
  }

  writeOfNoRow(call: Call): Write {
    return this.#write(call, 0, Array<string>(this.#selected.length).fill('NULL'), 'FALSE');
  }

  #mustSelect(assignment: Assignment, index: number): boolean {
    const { column, value } = assignment;
    const { table } = this.#ref;
    if (takesVolatileDefault(table, assignment))
      refuse(`a default that differs between the copies of ${table.name}.${column.name}`);
    const used = findAll(value, 'column');
    const own = used.filter((each) => this.#prepared.analysis.owners.get(each) === this.#ref);
    const must =
      own.length < used.length ||
      findAll(value, 'query').length > 0 ||
      (table.kind === 'broadcast' && mayDiffer(value));
    const earlier = this.#assignments.slice(0, index);
    if (must && own.some(({ name }) => earlier.some((each) => sameName(each.column.name, name)))) {
      refuse(`setting ${column.name} from other shards and from a column set before it`);
    }
    return must;
  }

  async #group(selected: readonly Cell[][]): Promise<Group[]> {
    const { name: table, key } = this.#ref.table;
    const { kind, orderBy, returning } = this.#prepared.statement.root;
    const valuesAt = this.width - this.#selected.length;
    const sqlOf = (cells: readonly Cell[]): string[] => cells.map(({ sql }) => sql);
    // A row that an outer join made up is not there, and one that a join gives twice is changed once.
    const seen = new Set<string>();
    const rows = selected.filter((row) => {
      const name = sqlOf(row.slice(0, valuesAt)).join();
      return row[0]!.value !== null && row[1]!.value !== null && !seen.has(name) && seen.add(name);
    });
    const keys =
      key &&
      rows.map(([cell]) => key.type.read(cell!.value) ?? refuse(`the stored shard key ${cell!.sql} of ${table}`));
    const shards = keys ? await key.shardsOf(keys) : rows.map(() => 0);

    // RETURNING gives rows in the order of the writes, and a unique key sees each shard's rows change in that order.
    const ordered = orderBy.length > 0;
    const oneByOne = ordered && (returning.length > 0 || !shardsCanSort(orderBy));
    const groups: Group[] = [];
    const open = new Map<string, Group>();
    for (const [index, row] of rows.entries()) {
      const [shard, values] = [shards[index]!, sqlOf(row.slice(valuesAt))];
      const name = [shard, ...(ordered ? [] : values)].join();
      let group = open.get(name);
      if (oneByOne || !group || group.values.join() !== values.join()) {
        groups.push((group = { shard, values, identities: [] }));
        open.set(name, group);
      }
      group.identities.push(row.slice(1, valuesAt));
    }
    // Without a key, a row that one statement has changed could look like a row of the next.
    if (!this.#identity.unique && kind === 'update' && groups.length > new Set(shards).size) {
      refuse(`values from other tables in an UPDATE of ${table}, which has no primary key`);
    }
    return groups;
  }

  #write(call: Call, shard: number, selected: readonly string[], condition: string): Write {
    const values = this.#selected.map(({ value: { start, end } }, at) => ({ start, end, text: selected[at]! }));
    return writeByKey(call, this.#prepared, {
      ref: this.#ref,
      assignments: this.#assignments,
      shard,
      values,
      condition,
    });
  }
}
