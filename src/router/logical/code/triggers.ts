import { isNotCarried, isNotHosting } from '../../../mysql/carrying.js';
import { mysqlError } from '../../../mysql/errors.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import type { Answer } from '../../backend/link.js';
import type { Table } from '../../catalog/table.js';
import { header } from '../../execute/header.js';
import { refuse } from '../../refuse.js';
import { replacing, spliceText } from '../../sql/splice.js';
import { nameAt, type QualifiedName } from '../../sql/table-names.js';
import type { Caller, Context } from '../context.js';
import { checkNewName, ownName } from '../ddl-names.js';
import { askTables } from '../reports/logical-rows.js';
import { checkTrigger } from './check-trigger.js';
import { Code, refusalSql } from './code.js';
import { marked } from './marks.js';
import { listedTable, physicalName } from './reach.js';
import { calledRoutines } from './routines.js';

export interface Trigger {
  readonly name: string;
  readonly table: Table;
  /** Its name on the table's first shard. */
  readonly physical: string;
  /** A statement that would create it. */
  readonly sql: string;
}

export async function listTriggers(context: Context): Promise<Trigger[]> {
  const sql = (
    test: string,
  ): string => `SELECT TRIGGER_NAME, TRIGGER_NAME AS physical, EVENT_OBJECT_TABLE, ACTION_TIMING, EVENT_MANIPULATION, ACTION_STATEMENT
    FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = DATABASE() AND EVENT_OBJECT_TABLE ${test}`;
  const { rows } = await askTables(context, { sql, tableColumn: 'EVENT_OBJECT_TABLE' });
  return Promise.all(
    rows.map(async (row) => ({
      name: row.TRIGGER_NAME ?? '',
      table: await context.names.layout.table(row.EVENT_OBJECT_TABLE ?? ''),
      physical: row.physical ?? '',
      sql: `CREATE TRIGGER ${quoteName(row.TRIGGER_NAME ?? '')} ${row.ACTION_TIMING} ${row.EVENT_MANIPULATION} ON t FOR EACH ROW ${row.ACTION_STATEMENT}`,
    })),
  );
}

export async function findTrigger(context: Context, name: string): Promise<Trigger | undefined> {
  return (await listTriggers(context)).find((trigger) => sameName(trigger.name, name));
}

/** Refuses DDL after which a trigger that is safe now would not be, such as a new unique key on a column that it sets. */
export async function checkTriggersAfter(changed: Table, before: Context, after: Context): Promise<void> {
  for (const { table, sql } of await listTriggers(before)) {
    const code = new Code(sql);
    if (table.name !== changed.name && !code.bodyTokens.some(({ value }) => value === changed.name)) continue;
    const called = await calledRoutines(code, before);
    try {
      checkTrigger(code, table, called, before.names);
    } catch {
      // It was made on the shards directly, and is left to whoever made it.
      continue;
    }
    checkTrigger(code, table.name === changed.name ? changed : table, called, after.names);
  }
}

/** Puts a real trigger on each shard, or on none. */
export async function createTrigger(sql: string, context: Context, caller: Caller): Promise<Answer> {
  const { names } = context;
  const code = new Code(sql);
  const { tokens, target } = code;
  const name = ownName(target, names);
  const on = nameAt(tokens, target.next + 3) ?? refuse(`${code.title} with no table`);
  const table = await names.layout.table(ownName(on, names));
  checkNewName(target, names);
  if (!table.schema || names.isHidden(table.name))
    throw mysqlError('ER_NO_SUCH_TABLE', `Table '${table.name}' doesn't exist`);
  if (table.reshard) refuse(`a trigger on ${table.name} during its reshard`);
  checkTrigger(code, table, await calledRoutines(code, context), names);
  const existing = await findTrigger(context, name);
  if (existing && code.lenient) return header();
  if (existing && (!code.head.orReplace || existing.table !== table))
    throw mysqlError('ER_TRG_ALREADY_EXISTS', 'Trigger already exists');

  const rowAt = tokens.findIndex(({ key }, at) => key === 'ROW' && at > on.next);
  const neighbor = /^(FOLLOWS|PRECEDES)$/.test(tokens[rowAt + 1]?.key ?? '') ? tokens[rowAt + 2] : undefined;
  let answer = header();
  try {
    // The first shard goes last, since it says whether the trigger exists.
    for (const [shard, node] of [...table.nodes.entries()].reverse()) {
      const edits = [
        replacing(target, quotedLike(target, nameOn(table, shard, name))),
        replacing(on, quotedLike(on, quoteName(node.table))),
        replacing(code.body, bodyOn(code, table, shard, context)),
        ...(neighbor ? [replacing(neighbor, nameOn(table, shard, neighbor.value))] : []),
      ];
      const source = caller.sources.get(node.source);
      // One that was being made when a router died may be on some shards.
      if (!existing && shard > 0) await source.query(`DROP TRIGGER IF EXISTS ${nameOn(table, shard, name)}`);
      answer = await source.query(spliceText(sql, edits), caller.options);
    }
  } catch (error) {
    if (!existing && table.nodes.length > 1) await dropOnShards(table, name, caller).catch(() => {});
    throw error;
  }
  // Other routers then learn what it sets.
  if (table.listed) await context.catalog.records.touch(table.name);
  return answer;
}

export async function dropTrigger(sql: string, context: Context, caller: Caller): Promise<Answer> {
  const { target, lenient } = new Code(sql);
  const trigger = await findTrigger(context, ownName(target, context.names));
  if (!trigger && !lenient) throw mysqlError('ER_TRG_DOES_NOT_EXIST', 'Trigger does not exist');
  if (trigger && quoteName(trigger.physical) !== nameOn(trigger.table, 0, trigger.name))
    refuse(`dropping the trigger ${trigger.name}, which was made on the shards directly`);
  if (!trigger) return header();
  await dropOnShards(trigger.table, trigger.name, caller);
  // The statement does not name the table.
  await context.catalog.refresh({ thorough: true, about: [trigger.table.name] }).catch(() => {});
  return header();
}

async function dropOnShards(table: Table, name: string, { sources }: Caller): Promise<void> {
  for (const [shard, { source }] of [...table.nodes.entries()].reverse())
    await sources.get(source).query(`DROP TRIGGER IF EXISTS ${nameOn(table, shard, name)}`);
}

/** A trigger's name must be unique in its database, which may hold many shards. */
function nameOn({ kind }: Table, shard: number, name: string): string {
  const physical = kind === 'split' ? `${name}__${shard}` : name;
  return physical.length > 64 && name.length <= 64
    ? refuse(`the trigger ${name}, whose name leaves no room for a shard's number`)
    : quoteName(physical);
}

/** MariaDB shows and dumps a trigger's head as it was written, so a bare name stays bare if it only gains a number. */
function quotedLike({ name }: QualifiedName, quoted: string): string {
  const bare = quoted.slice(1, -1);
  return name.kind === 'word' && bare.replace(/_+\d+$/, '') === name.value ? bare : quoted;
}

function bodyOn(code: Code, table: Table, shard: number, { names }: Context): string {
  const { layout } = names;
  const body = code.bodyFor(names, (name) => physicalName(layout, name, table.nodes[shard]?.source ?? '', shard));
  const written = code.writtenBody;
  if (table.kind !== 'split') return body === written ? body : marked(written, `${body};`);
  // A row whose shard key changes is carried to its new shard by an INSERT and a DELETE, and is then updated there.
  const event = code.tokens[code.target.next + 1]?.key;
  const usesShard = code.parts.some(({ tables }) => tables.some((used) => listedTable(used, layout)?.kind === 'split'));
  const key = quoteName(table.shardKey ?? '');
  const isAway = `NOT (${isNotHosting}${event === 'UPDATE' ? ` AND OLD.${key} <=> NEW.${key}` : ''})`;
  const refusal = refusalSql(
    `changing ${table.name}.${table.shardKey}, since ${code.title} uses other rows of its shard`,
  );
  const guard = usesShard && event !== 'INSERT' ? `IF ${isAway} THEN ${refusal} END IF; ` : '';
  if (event !== 'UPDATE') return marked(written, `IF ${isNotCarried} THEN ${guard}${body}; END IF;`);
  return !guard && body === written ? body : marked(written, `${guard}${body};`);
}
