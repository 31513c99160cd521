import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { settle } from '../../../settle.js';
import { asText } from '../../backend/link.js';
import type { Table } from '../../catalog/table.js';
import { withSlots } from '../../plan/slots.js';
import type { IdLookups } from '../../plan/write/id-lookups.js';
import { fill } from '../../plan/write/template.js';
import type { ByKeyStep } from '../../plan/write/write-plan.js';
import type { Execution } from '../execution.js';
import type { Shards } from '../shards.js';
import { glimpse } from './find-ids.js';
import { type Selected, withSelected } from './select-values.js';

const maxNarrowedTries = 5;

/** A write sees the latest rows and its transaction's own. The transaction's snapshot may be older than both. */
export async function lookUp(step: IdLookups, shards: Shards): Promise<string[]> {
  const { lookups, idCount } = step;
  if (lookups.some(({ source }) => shards.transaction?.hasWrittenTo(source))) return lookAgain(step, shards);
  const answers = await settle(lookups.map((command) => shards.readCommitted<string[][]>(command, asText)));
  const found = answers.flatMap(([rows]) => rows.flat());
  // Halfway through its commit, a row that moves is on no shard.
  return found.length < idCount ? lookAgain(step, shards) : [...new Set(found)];
}

export async function lookAgain({ lookups }: IdLookups, shards: Shards): Promise<string[]> {
  const seen = await settle(lookups.map((command) => glimpse(shards, command)));
  return [...new Set(seen.flatMap(({ latest, committed }) => [...latest, ...committed].flat()))];
}

/** Runs a step's selection. Looking for an ID on a shard that lacks it would lock a gap, and hold up inserts there. */
export async function withRows<T extends object>(
  { selection, narrowing, tables }: ByKeyStep,
  execution: Execution,
  use: (selected: Selected) => Promise<T>,
): Promise<T> {
  if (!narrowing || execution.shards.transaction?.isSerializable) return withSelected(selection, execution, use);
  const { sql, plainSql } = narrowing.selection;
  let keys = await lookUp(narrowing, execution.shards);
  for (let tries = 0; tries < maxNarrowedTries; tries++) {
    const filling = { table: '', condition: hasOneOfKeys(tables[0].table, keys) };
    const narrowed = {
      ...selection,
      sql: fill(withSlots(sql), filling),
      plainSql: plainSql && fill(withSlots(plainSql), filling),
    };
    const result = await withSelected(narrowed, execution, async (selected) => {
      if (keys.length === 0 || selected.rowCount >= narrowing.idCount) return use(selected);
      // A row may have been given another key since the lookup.
      const tried = new Set(keys);
      keys = await lookAgain(narrowing, execution.shards);
      return keys.every((key) => tried.has(key)) ? use(selected) : undefined;
    });
    if (result) return result;
  }
  return withSelected(selection, execution, use);
}

function hasOneOfKeys({ key }: Table, keys: readonly string[]): string {
  if (!key || keys.length === 0) return 'FALSE';
  const { family } = key.type;
  const literals = keys.map((each) =>
    quoteValue(family === 'integer' ? BigInt(each) : family === 'binary' ? Buffer.from(each, 'hex') : each),
  );
  return `${quoteName(key.column.name)} IN (${literals})`;
}
