import { bundles } from '../../../bundles.js';
import { groupBy } from '../../../group-by.js';
import { quoteName } from '../../../mysql/quote.js';
import { settle } from '../../../settle.js';
import { asBytes } from '../../backend/link.js';
import type { KeyPart } from '../../catalog/key-definition.js';
import type { Node } from '../../catalog/table.js';
import type { Command } from '../../plan/command.js';
import { holding, type KeyValue } from '../keys/entry.js';
import type { Shards } from '../shards.js';
import { isInteger } from '../../../mysql/schema.js';

/**
 * `quick` sees what is committed and the transaction's own rows. `thorough` sees whatever would be there if any open
 * transaction ended one way or the other. Neither waits, nor locks a gap. `lock` keeps the rows that it finds in place.
 */
export type Look = 'quick' | 'thorough' | 'lock';

export interface Question {
  readonly node: Node;
  /** SQL for what to tell of each row that is found. */
  readonly item: string;
  readonly values: readonly KeyValue[];
}

const valuesAtOnce = 250;
const commandLength = 2 ** 20;

/** Gives each value that some row has in `parts`, as the very object that was asked for, with that row's `item`. */
export async function askForValues(
  shards: Shards,
  parts: readonly KeyPart[],
  questions: readonly Question[],
  look: Look,
): Promise<[KeyValue, Buffer][]> {
  const marks = marksFor(parts);
  const selects = questions.flatMap(({ node, item, values }) =>
    bundles(values, () => 1, valuesAtOnce).map((some) => {
      const name = quoteName(node.table);
      const where = holding(parts, some).join(' OR ') + (node.ownRows ? ` AND ${node.ownRows(name)}` : '');
      const lock = look === 'lock' ? ' LOCK IN SHARE MODE' : '';
      return { node, sql: `(SELECT DISTINCT ${marks.sql(some)}, ${item} FROM ${name} WHERE ${where}${lock})` };
    }),
  );
  const bySource = [...groupBy(selects, ({ node }) => node.source)].sort(([a], [b]) => (a < b ? -1 : 1));
  const rows: [Buffer, Buffer | null][][] = [];
  const askSource = async ([source, here]: (typeof bySource)[number]): Promise<void> => {
    for (const some of bundles(here, ({ sql }) => sql.length, commandLength)) {
      const sql = some.map((select) => select.sql).join(' UNION ALL ');
      const command: Command = { source, nodes: some.map(({ node }) => node), sql };
      for (const way of waysFor(look, shards, source))
        rows.push((await shards[way]<(typeof rows)[number]>(command, asBytes))[0]);
    }
  };
  // Locks are taken in the order of the sources, so that two statements can't deadlock across them.
  if (look === 'lock') for (const each of bySource) await askSource(each);
  else await settle(bySource.map(askSource));
  return rows
    .flat()
    .flatMap(([mark, item]) => (item ? marks.read(mark).map((value): [KeyValue, Buffer] => [value, item]) : []));
}

function waysFor(
  look: Look,
  { transaction }: Shards,
  source: string,
): ('read' | 'readUncommitted' | 'readCommitted')[] {
  if (look === 'lock') return ['read'];
  if (look === 'thorough') return ['readUncommitted', 'readCommitted'];
  return [transaction?.hasWrittenTo(source) ? 'readUncommitted' : 'readCommitted'];
}

/** How a row says which of the values it has. Only MySQL can tell that of text, so then it tests each one. */
function marksFor(parts: readonly KeyPart[]): {
  sql(values: readonly KeyValue[]): string;
  read(mark: Buffer): KeyValue[];
} {
  const areIntegers = parts.every(isInteger);
  const marked = new Map<string, Set<KeyValue>>();
  const note = (mark: string, value: KeyValue): string => {
    marked.set(mark, (marked.get(mark) ?? new Set<KeyValue>()).add(value));
    return mark;
  };
  return {
    sql(values) {
      if (!areIntegers)
        return `CONCAT_WS(' ', ${values.map((value) => `IF(${holding(parts, [value]).join()}, ${note(String(marked.size), value)}, NULL)`)})`;
      for (const value of values) note(value.map((bytes) => BigInt(bytes.toString())).join(), value);
      return `CONCAT_WS(',', ${parts.map(({ sql }) => `${sql} + 0`)})`;
    },
    read: (mark) =>
      String(mark)
        .split(' ')
        .flatMap((each) => [...(marked.get(each) ?? [])]),
  };
}
