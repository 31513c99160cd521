import { hasCode } from '../../../errors.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import type { Answer } from '../../backend/link.js';
import { refuse } from '../../refuse.js';
import { parseProcedure } from '../../sql/parse-procedure.js';
import { replacing, spliceText } from '../../sql/splice.js';
import type { Caller, Context } from '../context.js';
import { checkNewName, ownName } from '../ddl-names.js';
import { isInformationSchema } from '../names.js';
import type { Names } from '../names.js';
import { Code, refusalSql, refuseSettingVariables } from './code.js';
import { asWritten, isMarkedRouted, marked, markedRouted } from './marks.js';
import { checkTablesOf, homeOf, physicalName } from './reach.js';

/**
 * Makes a procedure or a function on every source, or on none. Where its tables are not, it only refuses, so that a
 * statement on such a source says why. An event is made on the first source alone, since it must run once.
 */
export async function createRoutine(sql: string, context: Context, caller: Caller): Promise<Answer> {
  const { names } = context;
  const code = new Code(sql);
  const { noun } = code.head;
  const name = quoteName(ownName(code.target, names));
  checkNewName(code.target, names);
  const called = await calledRoutines(code, context);
  const mayBeRouted = noun === 'PROCEDURE' || (noun === 'FUNCTION' && onlyAsksSchema(code));
  const place = mayBeRouted ? placeOf(code, called, names) : checkRoutine(code, called, names);
  const home = place === 'router' ? undefined : place;
  if (place === 'router') parseProcedure(sql);
  const withBody = (body: string): string =>
    spliceText(sql, [replacing(code.target, name), replacing(code.body, body)]);
  const where = noun === 'FUNCTION' ? "outside a procedure's conditions and assignments" : 'without a router';
  const sqlOn = (source: string): string => {
    if (place === 'router')
      return withBody(markedRouted(code.writtenBody, refusalSql(`${code.title} ${where}`), caller.dialectMode));
    const refusal = `${refusalSql(`${code.title} on source ${source}, since ${home?.table} is on ${home?.source}`)}${noun === 'FUNCTION' ? ' RETURN NULL;' : ''}`;
    const body = code.bodyFor(names, (table) => physicalName(names.layout, table, source));
    const sent =
      home && home.source !== source
        ? marked(code.writtenBody, refusal)
        : body === code.writtenBody
          ? body
          : marked(code.writtenBody, `${body};`);
    return withBody(sent);
  };
  const { first, all } = caller.sources;
  if (noun === 'EVENT' && home && home.source !== first.name)
    refuse(`${code.title}, which uses ${home.table} on source ${home.source}`);
  const isKept =
    code.lenient && (await readRoutines([code.target.name.value], context)).some(({ head }) => head.noun === noun);
  const answer = await first.query(sqlOn(first.name), caller.options);
  if (noun === 'EVENT' || isKept) return answer;
  const drop = `DROP ${noun} IF EXISTS ${name}`;
  try {
    for (const source of all.slice(1)) {
      await source.query(drop);
      await source.query(sqlOn(source.name));
    }
  } catch (error) {
    await Promise.allSettled(all.map((source) => source.query(drop)));
    throw error;
  }
  return answer;
}

/** ALTER or DROP. The first source goes last, so that a statement that fails midway can be run again. */
export async function alterRoutine(sql: string, { names }: Context, caller: Caller): Promise<Answer> {
  const { target, head } = new Code(sql);
  const name = quoteName(ownName(target, names));
  const sent = spliceText(sql, [replacing(target, name)]);
  const { first, all } = caller.sources;
  for (const source of head.noun === 'EVENT' ? [] : all.slice(1))
    await source
      .query(sent)
      .catch((error) => (isMysqlError(error, 'ER_SP_DOES_NOT_EXIST') ? undefined : Promise.reject(error)));
  return first.query(sent, caller.options);
}

/** Upgrade scripts use such a function to ask whether a column or an index exists. It has no effects, so it may run early. */
function onlyAsksSchema({ parts, variablesSet }: Code): boolean {
  const tables = parts.flatMap((part) => part.tables);
  const reads = parts.every(({ verb, written }) => verb !== 'CALL' && written.length === 0);
  return (
    reads && !variablesSet[0] && tables.length > 0 && tables.every(({ schema }) => isInformationSchema(schema?.value))
  );
}

/** Where a procedure or a CALL runs. Whatever no one source may run is left to the router. */
export function placeOf(code: Code, called: readonly Code[], names: Names): ReturnType<typeof homeOf> | 'router' {
  for (const each of [code, ...called]) each.checkText(names);
  if (called.some(({ isRouted }) => isRouted)) return 'router';
  try {
    for (const each of called) each.check(names);
    return checkRoutine(code, called, names);
  } catch (error) {
    if (hasCode(error, 'SEGMINT_UNSUPPORTED_SQL') || isMysqlError(error, 'ER_DBACCESS_DENIED_ERROR')) return 'router';
    throw error;
  }
}

/** Refuses a routine that does not stay within one source, and gives that source if it needs one. */
function checkRoutine(code: Code, called: readonly Code[], names: Names): ReturnType<typeof homeOf> {
  code.check(names);
  if (code.head.noun === 'FUNCTION') refuseSettingVariables([code, ...called], code.title);
  for (const each of [code, ...called])
    checkTablesOf(each, each === code ? code.title : `${code.title} calls ${each.title}`, names);
  return homeOf([code, ...called], code.title, names);
}

/** The routines that some code calls, and those that they call. */
export async function calledRoutines(code: Code, context: Context): Promise<Code[]> {
  const asked = new Set<string>();
  const found: Code[] = [];
  for (let names = code.calls; names.length > 0;) {
    for (const name of names) asked.add(name);
    const routines = await readRoutines(names, context);
    found.push(...routines);
    names = [...new Set(routines.flatMap(({ calls }) => calls))].filter((name) => !asked.has(name));
  }
  return found;
}

/** Their bodies as they were written. That of one which the account may not read is empty. */
export async function readRoutines(names: readonly string[], { sources }: Context): Promise<Code[]> {
  const rows = await sources.first.control<
    { noun: string; name: string; body: string | null; parameters: string | null }[]
  >(
    `SELECT routine_type AS noun, routine_name AS name, routine_definition AS body,
      (SELECT GROUP_CONCAT(HEX(parameter_name)) FROM information_schema.parameters
        WHERE specific_schema = DATABASE() AND specific_name = own.specific_name) AS parameters
    FROM information_schema.routines AS own
    WHERE routine_schema = DATABASE() AND routine_name IN (${names.map(quoteValue).join()})`,
  );
  return rows.map(({ noun, name, body, parameters }) => {
    const list = parameters?.split(',').map((hex) => quoteName(Buffer.from(hex, 'hex').toString())) ?? [];
    return new Code(
      `CREATE ${noun} ${quoteName(name)}(${list.join()}) ${asWritten(body ?? 'BEGIN END')}`,
      isMarkedRouted(body ?? ''),
    );
  });
}
