import { withPlainCollations } from './definitions.js';
import { quoteName } from './quote.js';

/** An index, a foreign key or a check, as SHOW CREATE TABLE prints it. */
export interface KeyLine {
  readonly kind: 'unique' | 'index' | 'foreign key' | 'check';
  readonly name: string;
  /** What follows the name. */
  readonly body: string;
  readonly line: string;
}

export interface DefinitionParts {
  /** Each column's name, and what follows it. */
  readonly columns: ReadonlyMap<string, string>;
  readonly keys: readonly KeyLine[];
  /** What follows the last key: the table's options and partitions. */
  readonly options: string;
}

/** A name as the server prints it. */
export const printedName = /`(?:[^`]|``)*`/g;

const column = new RegExp(`^(${printedName.source}) (.*)$`, 's');
const key = new RegExp(`^([A-Z ]*?) ?(?:(${printedName.source}) )?((?:FOREIGN KEY |CHECK |USING \\w+ )?\\(.*)$`, 's');

export function unquoted(printed: string): string {
  return printed.slice(1, -1).replaceAll('``', '`');
}

/** Takes apart what `readDefinition` gives. */
export function partsOf(definition: string): DefinitionParts {
  const text = withPlainCollations(definition);
  const end = text.indexOf('\n)');
  const columns = new Map<string, string>();
  const keys: KeyLine[] = [];
  for (const line of text.slice('(\n  '.length, end).split(',\n  ')) {
    const [, columnName, rest = ''] = column.exec(line) ?? [];
    if (columnName) {
      columns.set(unquoted(columnName), rest);
      continue;
    }
    const [, lead = '', name = '`PRIMARY`', body = line] = key.exec(line) ?? [];
    keys.push({ kind: kindOf(lead, body), name: unquoted(name), body, line });
  }
  return { columns, keys, options: text.slice(end + 2) };
}

function kindOf(lead: string, body: string): KeyLine['kind'] {
  if (/^(PRIMARY|UNIQUE) KEY$/.test(lead)) return 'unique';
  if (lead.endsWith('KEY')) return 'index';
  return body.startsWith('FOREIGN KEY') ? 'foreign key' : 'check';
}

/** The clauses of an ALTER that give a table its `original` definition again, after a reversible one. */
export function restoringClauses(original: string, current: string): string[] {
  const [wanted, found] = [partsOf(original), partsOf(current)];
  // A rebuild may print an expression otherwise, so constraints are known by their names alone.
  const identity = ({ kind, name, line }: KeyLine): string => (kind === 'index' ? line : `${kind} ${name}`);
  const lacking = (keys: readonly KeyLine[], others: readonly KeyLine[]): KeyLine[] =>
    keys.filter((each) => !others.some((other) => identity(other) === identity(each)));
  const nouns = { unique: 'INDEX', index: 'INDEX', 'foreign key': 'FOREIGN KEY', check: 'CONSTRAINT' };
  return [
    ...lacking(found.keys, wanted.keys).map(({ kind, name }) => `DROP ${nouns[kind]} ${quoteName(name)}`),
    ...[...found.columns].flatMap(([name, text]) => {
      const was = wanted.columns.get(name);
      if (was === undefined) return `DROP COLUMN ${quoteName(name)}`;
      return was === text ? [] : `MODIFY ${quoteName(name)} ${was}`;
    }),
    ...lacking(wanted.keys, found.keys).map(({ line }) => `ADD ${line}`),
  ];
}
