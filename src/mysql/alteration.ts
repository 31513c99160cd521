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
  /** The word before PARTITION, as in ADD PARTITION. */
  readonly partitionVerb: string | undefined;
}

/** A way in which rows could make the ALTER fail. Its guard is a reversible clause that rules that out. */
interface Risk {
  readonly guard?: string;
  /** The name of the guard's index, and of the one that it stands in for. */
  readonly standIn?: readonly [string, string];
}

const computes = / GENERATED ALWAYS | CHECK \(| SRID /;
const computation = / GENERATED ALWAYS AS .*\) (VIRTUAL|STORED)| CHECK \(.*| SRID \d+/g;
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
    this.#risks = [
      ...after.schema.columns.flatMap((column) => this.#columnRisks(column)),
      ...this.#after.keys.flatMap((key, at) => this.#keyRisks(key, at)),
      ...(this.#mayLackPartition ? [{}] : []),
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
      return needsZero || !this.#isConstant(column) ? [{}] : [];
    }
    const was = this.#before.columns.get(old.name) ?? '';
    const converts = !holdsEveryValue(old, column) || (old.collation !== column.collation && this.#isCompared(old));
    const computed = (each: string): string => String(each.match(computation));
    const recomputes = computes.test(text) && computed(was) !== this.#withOldNames(computed(text));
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
    const isOld = alike.some((key) => key.body === this.#withOldNames(body));
    const isEnforced = kind === 'foreign key' ? this.#facts.checksForeignKeys : !body.endsWith('NOT ENFORCED */');
    if (isOld || !isEnforced) return [];
    const parts = partsIn(body);
    if (kind === 'check' || !parts || line.startsWith('SPATIAL')) return [{}];
    const columns = parts.flatMap(({ name }) => columnOf(this.#after.schema, name) ?? []);
    const added = columns.filter(({ name }) => !this.formerly(name));
    const isBlank = (column: ColumnSchema): boolean => column.nullable && !column.default && this.#isConstant(column);
    if (kind === 'index' || added.some(isBlank)) return [];
    if (kind === 'foreign key') return [{}];

    const oldParts = parts.flatMap(({ name, prefix }) => {
      const old = this.formerly(name);
      return old ? quoteName(old.name) + prefix : [];
    });
    const isImplied = ({ body: old }: KeyLine): boolean | undefined =>
      partsIn(old)?.every(({ name, prefix }) => oldParts.includes(quoteName(name) + prefix));
    if (alike.some(isImplied)) return [];
    // A guard is built on the old columns, which must compare alike and take the same prefixes.
    const standsFor = (column: ColumnSchema): boolean => {
      const old = this.formerly(column.name);
      if (!old) return this.#isConstant(column) && !column.autoIncrement;
      const isIndexable =
        old.columnType === column.columnType || (!body.match(/`\(/) && !/text|blob/.test(old.dataType));
      return old.collation === column.collation && isIndexable;
    };
    if (oldParts.length === 0 || !columns.every(standsFor)) return [{}];
    const index = `segmint_guard_${at}_`;
    return [{ guard: `ADD UNIQUE ${index} (${oldParts.join(', ')})`, standIn: [index, keyName] }];
  }

  /** Whether a new column gets the same value in every row, and one that passes its check. */
  #isConstant({ name, nullable, default: value }: ColumnSchema): boolean {
    const text = this.#after.columns.get(name) ?? '';
    // That is how MariaDB declares JSON.
    const rest = nullable && value === null ? text.replace(' CHECK (json_valid(', '') : text;
    return !computes.test(rest) && !/ DEFAULT (?!current_timestamp)\w*\(/i.test(rest);
  }

  /** A key or an expression, with the names that its columns had. A new column matches none. */
  #withOldNames(text: string): string {
    const at = text.includes(' REFERENCES ') ? text.indexOf(' REFERENCES ') : text.length;
    const named = (printed: string): string => quoteName(this.formerly(unquoted(printed))?.name ?? '');
    return text.slice(0, at).replace(printedName, named) + text.slice(at);
  }

  get #mayLackPartition(): boolean {
    const [was, is] = [this.#before, this.#after].map(({ options }) => /PARTITION BY.*/s.exec(options)?.[0]);
    const verb = this.#facts.partitionVerb;
    if (!is || was === is || (verb && verb !== 'REORGANIZE')) return false;
    return !(verb && is.includes('LESS THAN MAXVALUE'));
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
