import type { Database } from './database.js';
import type { Flavor } from './flavor.js';
import { quoteValue } from './quote.js';

/** A setting that does no harm marks the statements. A user variable could outlive one that failed. */
const mark = { variable: 'max_seeks_for_key', value: 4294967291 };

/** A trigger's test that its row is really inserted or deleted, and not just carried from one shard to another. */
export const isNotCarried = `@@${mark.variable} <> ${mark.value}`;

/** A trigger of a physical table that was made without that test, other than a reshard's. */
export async function unguardedTrigger(source: Database, table: string): Promise<string | undefined> {
  const [found] = await source.control<{ name: string }[]>(`SELECT trigger_name AS name FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND event_object_table = ${quoteValue(table)} AND event_manipulation <> 'UPDATE'
    AND LEFT(trigger_name, 8) <> 'segmint_' AND LOCATE('${mark.value}', action_statement) = 0`);
  return found?.name;
}

/** The setting for while a shard holds rows that belong on another, and a trigger's test of it. */
export function hostingSetting(isHosting: boolean): Record<string, number | string> {
  return { [mark.variable]: isHosting ? mark.value - 1 : 'DEFAULT' };
}

export const isNotHosting = `@@${mark.variable} <> ${mark.value - 1}`;

/**
 * An INSERT or DELETE that only carries rows, so it checks and cascades no foreign key. Its mode lets in every value
 * that a column can hold. `inUtc` is for literals that hold a local time.
 */
export function asCarrying({ product }: Flavor, sql: string, { inUtc = false } = {}): string {
  const settings = [
    `${mark.variable} = ${mark.value}`,
    'foreign_key_checks = OFF',
    'unique_checks = ON',
    'sql_safe_updates = OFF',
    "sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'",
    ...(inUtc ? ["time_zone = '+00:00'"] : []),
  ];
  if (product === 'mariadb') return `SET STATEMENT ${settings.join(', ')} FOR ${sql}`;
  return sql.replace(/^\w+/, `$& /*+ ${settings.map((each) => `SET_VAR(${each})`).join(' ')} */`);
}

/** One upsert may note both where a row must move to, and the ID of the row that it met. */
export type NoteName = 'moved' | 'met';

/** An expression that leaves a value on the connection, for `takeNoteSql`. */
export function noteSql(name: NoteName, value: string): string {
  return `@segmint_${name} := ${value}`;
}

export function takeNoteSql(name: NoteName): string {
  return `SELECT @segmint_${name}; SET @segmint_${name} = NULL`;
}

/** MySQL warns that it means to drop `:=` one day. */
export function warningsOfNote({ product }: Flavor): number {
  return product === 'mysql' ? 1 : 0;
}
