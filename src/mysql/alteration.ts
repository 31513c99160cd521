import { type DefinitionParts, type KeyLine, partsOf, printedName, unquoted } from './definition-parts.js';
import { quoteName, sameName } from './quote.js';
import { columnOf, type ColumnSchema, type TableSchema } from './schema.js';
import { holdsEveryValue } from './widening.js';

/** A physical table's definition, both as the server prints it and as it lists it. */
export interface Described {
  readonly definition: string;
  readonly schema: TableSchema;
}

/** What definitions alone can't tell of an ALTER. */
export interface AlterFacts {
  readonly renamedColumns: readonly (readonly [string, string])[];
  readonly droppedColumns: readonly string[];
  /** Whether a value that does not fit is an error. */
  readonly strict: boolean;
  readonly checksForeignKeys: boolean;
  /** Whether it only adds, drops or empties partitions. */
  readonly keepsRowsInPartitions: boolean;
}

/** A way in which rows could make the ALTER fail. Its guard is a reversible clause that rules that out. */
interface Risk {
  readonly guard?: string;
  /** The name of the guard's index, and of the one that it stands in for. */
  readonly standIn?: readonly [string, string];
}

const computes = / GENERATED ALWAYS | CHECK \(| SRID /;
const lacksZeroValue = /date|timestamp|geom|point|line|polygon|vector/;
const partsList = new RegExp(String.raw`^\(((?:${printedName.source}(?:\(\d+\))?(?: DESC)?,? ?)+)\)`);
const part = new RegExp(String.raw`(${printedName.source})(\(\d+\))?`, 'g');

/** What an ALTER does to a table's rows, judged by what it made of an empty copy. Doubt counts as risk. */
export class Alteration {
  readonly #before: Described & DefinitionParts;
  readonly #after: Described & DefinitionParts;
  readonly #facts: AlterFacts;
  readonly #risks: Risk[];

  constructor(before: Described, after: Described, facts: AlterFacts) {
    this.#before = { ...before, ...partsOf(before.definition) };
    this.#after = { ...after, ...partsOf(after.definition) };
    this.#facts = facts;
    const partitions = ({ options }: DefinitionParts): string | undefined => /PARTITION BY.*/s.exec(options)?.[0];
    const repartitions = partitions(this.#before) !== partitions(this.#after) && !facts.keepsRowsInPartitions;
    this.#risks = [
      ...after.schema.columns.flatMap((column) => this.#columnRisks(column)),
      ...this.#after.keys.flatMap((key, at) => this.#keyRisks(key, at)),
      ...(repartitions ? [{}] : []),
    ];
  }

  get canFailOnRows(): boolean {
    return this.#risks.length > 0;
  }

  /** Whether `restoringClauses` gives back the definition and every value, whatever is written meanwhile. */
  get isReversible(): boolean {
    const [before, after] = [this.#before, this.#after];
    const kept = after.schema.columns.filter((column) => this.formerly(column.name));
    const isRestorable = (old: ColumnSchema, at: number): boolean => {
      const now = kept[at];
      if (now?.name !== old.name || this.formerly(now.name) !== old) return false;
      const [was, is] = [before.columns.get(old.name) ?? '', after.columns.get(now.name) ?? ''];
      if (was === is) return true;
      const sameType = old.columnType === now.columnType && old.collation === now.collation;
      const sameNulls = old.nullable === now.nullable || this.#rejectsNulls(old, now);
      return sameType && sameNulls && old.autoIncrement === now.autoIncrement && isPlain(was) && isPlain(is);
    };
    return (
      before.options === after.options &&
      before.schema.columns.every(isRestorable) &&
      before.keys.every(({ kind, line }) => kind === 'index' || after.keys.some((key) => key.line === line))
    );
  }

  /** Reversible clauses after which no row can make the ALTER fail, and the indexes that they add for a while. */
  get guards(): { clauses: string[]; standIns: (readonly [string, string])[] } | undefined {
    const clauses = this.#risks.flatMap(({ guard }) => guard ?? []);
    const standIns = this.#risks.flatMap(({ standIn }) => (standIn ? [standIn] : []));
    return clauses.length === this.#risks.length ? { clauses, standIns } : undefined;
  }

  /** Whether a name passes from one column to another, so that shards would disagree on what it means. */
  get reusesName(): boolean {
    return this.#after.schema.columns.some(({ name }) => {
      const namesake = columnOf(this.#before.schema, name);
      return namesake !== undefined && namesake !== this.formerly(name);
    });
  }

  get changesColumns(): boolean {
    return String([...this.#before.columns]) !== String([...this.#after.columns]);
  }

  get addsForeignKey(): boolean {
    return this.#after.keys.some((key) => key.kind === 'foreign key' && this.#keyRisks(key, 0).length > 0);
  }

  /** The column whose values the one of this name takes over. */
  formerly(name: string): ColumnSchema | undefined {
    const { renamedColumns, droppedColumns } = this.#facts;
    const renamed = renamedColumns.find(([, to]) => sameName(to, name));
    if (renamed) return columnOf(this.#before.schema, renamed[0]);
    const isGone = [...droppedColumns, ...renamedColumns.map(([from]) => from)].some((each) => sameName(each, name));
    return isGone ? undefined : columnOf(this.#before.schema, name);
  }

  #columnRisks(column: ColumnSchema): Risk[] {
    const text = this.#after.columns.get(column.name) ?? '';
    const old = this.formerly(column.name);
    if (!old) {
      const needsZero = !column.nullable && column.default === null && lacksZeroValue.test(column.dataType);
      const mayFail = needsZero || computes.test(text) || / DEFAULT (?!current_timestamp)\w*\(/i.test(text);
      return mayFail && !this.#isBlank(column.name) ? [{}] : [];
    }
    const was = this.#before.columns.get(old.name) ?? '';
    const converts = !holdsEveryValue(old, column) || (old.collation !== column.collation && this.#isCompared(old));
    const recomputes = was !== text && computes.test(text);
    if (converts || recomputes || (column.autoIncrement && !old.autoIncrement)) return [{}];
    if (!old.nullable || column.nullable) return [];
    if (!this.#rejectsNulls(old, column) || !isPlain(was)) return [{}];
    const type = old.columnType;
    if (!was.startsWith(type)) return [{}];
    const rest = was
      .slice(type.length)
      .replace(' DEFAULT NULL', '')
      .replace(/^( CHARACTER SET \w+)?( COLLATE \w+)?/, '$& NOT NULL');
    return [{ guard: `MODIFY ${quoteName(old.name)} ${type}${rest}` }];
  }

  #keyRisks({ kind, name: keyName, body, line }: KeyLine, at: number): Risk[] {
    const alike = this.#before.keys.filter((key) => key.kind === kind);
    const isOld = !this.reusesName && alike.some((key) => key.body === body);
    if (isOld || (kind === 'foreign key' && !this.#facts.checksForeignKeys)) return [];
    const parts = partsIn(body);
    if (kind === 'check' || !parts || line.startsWith('SPATIAL')) return [{}];
    if (kind === 'index' || parts.some(({ name }) => this.#isBlank(name))) return [];

    const oldParts = parts.flatMap(({ name, prefix }) => {
      const old = this.formerly(name);
      return old ? quoteName(old.name) + prefix : [];
    });
    if (oldParts.length < parts.length) return [{}];
    const listed = (key: KeyLine): string[] | undefined =>
      partsIn(key.body)?.map(({ name, prefix }) => quoteName(name) + prefix);
    if (kind === 'foreign key') {
      const parent = (text: string): string => text.slice(text.indexOf(' REFERENCES '));
      const isKept = alike.some((key) => String(listed(key)) === String(oldParts) && parent(key.body) === parent(body));
      return isKept ? [] : [{}];
    }
    if (alike.some((key) => listed(key)?.every((each) => oldParts.includes(each)))) return [];
    // A guard is built on the old columns, whose types may not take the same key.
    const retyped = parts.some(
      ({ name }) => this.formerly(name)?.dataType !== columnOf(this.#after.schema, name)?.dataType,
    );
    const recollated = parts.some(
      ({ name }) => this.formerly(name)?.collation !== columnOf(this.#after.schema, name)?.collation,
    );
    if (recollated || (retyped && parts.some(({ prefix }) => prefix))) return [{}];
    const index = `segmint_guard_${at}_`;
    return [{ guard: `ADD UNIQUE ${index} (${oldParts.join(', ')})`, standIn: [index, keyName] }];
  }

  /** Whether it is a new column, and NULL in every row. */
  #isBlank(name: string): boolean {
    const column = columnOf(this.#after.schema, name);
    const text = this.#after.columns.get(name)?.replace(' CHECK (json_valid(', '') ?? '';
    return !this.formerly(name) && column?.nullable === true && column.default === null && !computes.test(text);
  }

  /** Whether the change fails on a NULL, where it might have put another value in its place. */
  #rejectsNulls(old: ColumnSchema, now: ColumnSchema): boolean {
    return old.nullable && !now.nullable && this.#facts.strict && now.dataType !== 'timestamp';
  }

  /** Whether its collation bears on a constraint, or on an expression that is stored. */
  #isCompared({ name }: ColumnSchema): boolean {
    const { keys, columns, options } = this.#before;
    const constraining = keys.filter(({ kind, body }) => kind !== 'index' || !partsIn(body)).map(({ body }) => body);
    return [...constraining, ...columns.values(), options].some((text) => text.includes(quoteName(name)));
  }
}

/** Whether a column can be declared again from this text. A "?" may stand for a character that was not printed. */
function isPlain(text: string): boolean {
  return !computes.test(text) && !/[?\ufffd]/.test(text);
}

/** The columns of a key. Undefined if it has an expression. */
function partsIn(body: string): { name: string; prefix: string }[] | undefined {
  const list = partsList.exec(body.replace(/^FOREIGN KEY /, ''))?.[1];
  if (!list) return undefined;
  return Array.from(list.matchAll(part), ([, name = '', prefix = '']) => ({ name: unquoted(name), prefix }));
}
