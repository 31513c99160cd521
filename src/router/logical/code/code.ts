import { quoteValue } from '../../../mysql/quote.js';
import { refuse } from '../../refuse.js';
import type { Span } from '../../sql/ast.js';
import { words } from '../../sql/cursor.js';
import { type Edit, replacing, spliceText } from '../../sql/splice.js';
import { type Body, bodyOf, type Head, headOf } from '../../sql/stored-code.js';
import { isName, nameAt, type QualifiedName, type TableName, tableNames } from '../../sql/table-names.js';
import { type Token, tokenize } from '../../sql/tokenize.js';
import { databaseCalls, ddlNameEdits } from '../ddl-names.js';
import { databaseSql } from '../dml-names.js';
import { isReserved, type Names } from '../names.js';

/** One statement or condition of a body. */
export interface Part {
  readonly tokens: readonly Token[];
  readonly verb: string;
  readonly tables: readonly TableName[];
  /** Those that it may change. */
  readonly written: readonly TableName[];
}

const reads =
  words(`SELECT WITH ( SET DECLARE OPEN FETCH CLOSE LEAVE ITERATE RETURN CALL SIGNAL RESIGNAL GET DO IF ELSEIF
  CASE WHEN WHILE FOR UNTIL`);
const writes = words('INSERT REPLACE UPDATE DELETE');
export const transactionVerbs = words('START COMMIT ROLLBACK SAVEPOINT RELEASE');
export const tableVerbs = words('CREATE DROP TRUNCATE');

/** A statement about a trigger, a routine or an event. */
export class Code {
  readonly sql: string;
  readonly tokens: readonly Token[];
  readonly head: Head;
  /** IF EXISTS or IF NOT EXISTS. */
  readonly lenient: boolean;
  readonly target: QualifiedName;
  readonly body: Span;
  readonly parts: readonly Part[];
  /** Such as `the trigger audit`, for refusals. */
  readonly title: string;
  /** Whether it is stored in a form that no source can run. */
  readonly isRouted: boolean;
  readonly #body: Body | undefined;

  constructor(sql: string, isRouted = false) {
    this.isRouted = isRouted;
    const tokens = (this.tokens = tokenize((this.sql = sql)));
    const { verb, noun, next } = (this.head = headOf(tokens));
    this.lenient = tokens[next]?.key === 'IF';
    this.target =
      nameAt(tokens, next + (this.lenient ? (verb === 'DROP' ? 2 : 3) : 0)) ?? refuse(`${verb} ${noun} with no name`);
    this.title = `the ${noun.toLowerCase()} ${this.target.name.value}`;
    const body = (this.#body = bodyOf(tokens));
    this.body = {
      start: (body && tokens[body.first]?.start) ?? sql.length,
      end: (body && tokens[body.end - 1]?.end) ?? sql.length,
    };
    this.parts = (body?.parts ?? []).map(partOf);
  }

  get bodyTokens(): readonly Token[] {
    return this.#body ? this.tokens.slice(this.#body.first, this.#body.end) : [];
  }

  get writtenBody(): string {
    return this.sql.slice(this.body.start, this.body.end);
  }

  /** The names that may be of routines, in lower case. */
  get calls(): string[] {
    const tokens = this.bodyTokens;
    const isCalled = (at: number): boolean =>
      tokens[at + 1]?.key === '(' || [1, 3].some((back) => tokens[at - back]?.key === 'CALL');
    return [
      ...new Set(tokens.flatMap((token, at) => (isName(token) && isCalled(at) ? token.value.toLowerCase() : []))),
    ];
  }

  /** The user variables that it may give a value, perhaps through another procedure's OUT parameter. */
  get variablesSet(): Token[] {
    return this.parts.flatMap(({ verb, tokens }) => {
      const into = tokens.findIndex(({ key }) => key === 'INTO');
      const isListed = (at: number): boolean =>
        into >= 0 &&
        tokens.slice(into, at).every(({ key }, place) => place % 2 === 1 || key === ',' || key === 'INTO') &&
        at > into;
      const isSet = (token: Token, at: number): boolean =>
        verb === 'CALL' ||
        verb === 'GET' ||
        isListed(at) ||
        tokens[at + 1]?.key === ':=' ||
        (verb === 'SET' && assigned(tokens).includes(token));
      return tokens.filter(
        (token, at) => token.kind === 'variable' && !token.value.startsWith('@@') && isSet(token, at),
      );
    });
  }

  /** Whether it has a parameter or a local variable that may have this name. */
  declares(name: string): boolean {
    const declarations = this.parts
      .filter(({ verb }) => verb === 'DECLARE')
      .flatMap(({ tokens }) => tokens.slice(0, endOfNames(tokens)));
    const parameters = this.head.noun === 'TRIGGER' ? [] : this.tokens.slice(this.target.next, this.#body?.first);
    return [...parameters, ...declarations].some(
      (token) => isName(token) && token.value.toLowerCase() === name.toLowerCase(),
    );
  }

  /** Refuses what could reach a hidden table, or leave a setting on a connection that others will use. */
  check(names: Names): void {
    this.checkText(names);
    this.#checkStatements(names);
  }

  /** Refuses what not even a router may run. */
  checkText(names: Names): void {
    const fail = (what: string): never => refuse(`${this.title}, which ${what}`);
    const header = this.tokens.slice(0, this.#body?.first);
    const isForeign = header.some(
      ({ key }, at) => key === 'LANGUAGE' && /^JAVASCRIPT$/i.test(header[at + 1]?.value ?? ''),
    );
    if (isForeign || (this.head.verb === 'CREATE' && this.bodyTokens.length === 0)) fail('has no body in SQL');
    for (const [at, token] of this.bodyTokens.entries()) {
      const { kind, key, value } = token;
      // A column of a table, such as NEW.address_1, can't be a table.
      const isColumn =
        /^(NEW|OLD)$/i.test(this.bodyTokens[at - 2]?.value ?? '') && this.bodyTokens[at - 1]?.key === '.';
      if (isName(token) && !isColumn && (isReserved(value) || names.ownerOfShard(value)))
        fail(`uses the name ${value}, which is kept for Segmint`);
      if (/^@['"`]?segmint_/i.test(this.sql.slice(token.start, token.start + 11)) && kind === 'variable')
        fail('uses a variable that is kept for Segmint');
      if (key === 'OUTFILE' || key === 'DUMPFILE' || key === 'LOAD_FILE') fail('uses a file');
    }
  }

  #checkStatements(names: Names): void {
    const fail = (what: string): never => refuse(`${this.title}, which ${what}`);
    for (const { verb, tokens, tables } of this.parts) {
      const isTableDdl =
        verb === 'TRUNCATE' || (tableVerbs.has(verb) && tokens.slice(1, 3).some(({ key }) => key === 'TABLE'));
      if (!reads.has(verb) && !writes.has(verb) && !transactionVerbs.has(verb) && !isTableDdl)
        fail(/^(PREPARE|EXECUTE|DEALLOCATE)$/.test(verb) ? 'runs dynamic SQL' : `runs ${tokens[0]?.value}`);
      const listed = tables.find(({ name }) => names.layout.tables.has(name.value));
      if (isTableDdl && listed) fail(`runs ${verb} on the listed table ${listed.name.value}`);
      const setting = assigned(tokens).find(
        (target) => !/^(@(?!@)|NEW$)/i.test(target.value) && !this.declares(target.value),
      );
      if (verb === 'SET' && setting) fail(`sets ${setting.value}`);
      // This throws for another database that callers may not reach.
      ddlNameEdits(tokens, names);
    }
  }

  /** The body for one place, where `physical` gives each listed table's name. */
  bodyFor(names: Names, physical: (table: string) => string | undefined): string {
    const { layout } = names;
    const edits = this.parts.flatMap(({ tokens, tables }): Edit[] => {
      const own = tables.filter(({ schema }) => layout.isOwnSchema(schema?.value)).map(({ name }) => name);
      const qualifiers = tokens.filter(
        (token, at) => tokens[at + 1]?.key === '.' && own.some(({ value }) => value === token.value),
      );
      // An alias that is the table's own name changes with it.
      const aliases = tokens.filter((token, at) =>
        own.some(
          (name) =>
            name.value === token.value &&
            [tokens[at - 1], tokens[at - 2]].includes(name) &&
            tokens[at - 1]?.key !== '(',
        ),
      );
      const renamed = [...own, ...qualifiers, ...aliases].flatMap((token) => {
        const text = physical(token.value);
        return text === undefined ? [] : replacing(token, text);
      });
      return [
        ...ddlNameEdits(tokens, names),
        ...renamed,
        ...databaseCalls(tokens).map((call) => replacing(call, databaseSql(layout.database))),
      ];
    });
    return spliceText(this.sql, edits, this.body);
  }
}

/** The variable would stay on a connection that is next lent to someone else, and its session would never learn of it. */
export function refuseSettingVariables(codes: readonly Code[], title: string): void {
  const [variable] = codes.flatMap(({ variablesSet }) => variablesSet);
  if (variable) refuse(`${title}, which sets the user variable ${variable.value}`);
}

/** A statement that fails with a refusal when it is run. */
export function refusalSql(what: string): string {
  return `SIGNAL SQLSTATE '0A000' SET MESSAGE_TEXT = ${quoteValue(`Not supported: ${what}`.slice(0, 128))};`;
}

/** The first token of each thing that the list after SET gives a value. */
export function assigned(tokens: readonly Token[]): Token[] {
  let depth = 0;
  const list = tokens.findIndex(({ key }) => key === 'SET');
  return tokens.filter(({ key }, at) => {
    depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    return list >= 0 && depth === 0 && (at === list + 1 || (at > list && tokens[at - 1]?.key === ','));
  });
}

function partOf(tokens: readonly Token[]): Part {
  const verb = tokens[0]?.key ?? '';
  const tables = tableNames(tokens);
  const changes =
    verb === 'WITH' ? tokens.some(({ key }) => writes.has(key)) : writes.has(verb) || tableVerbs.has(verb);
  const firstQuery = (verb !== 'WITH' && tokens.find(({ key }) => key === 'SELECT')?.start) || Infinity;
  const isJoined = verb === 'UPDATE' || verb === 'DELETE' ? tokens.some(({ key }) => key === 'JOIN') : false;
  return { tokens, verb, tables, written: tables.filter(({ start }) => changes && (start < firstQuery || isJoined)) };
}

/** After `DECLARE a, b`. */
function endOfNames(tokens: readonly Token[]): number {
  let end = 2;
  while (tokens[end]?.key === ',') end += 2;
  return end;
}
