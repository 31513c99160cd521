import { refuse } from '../refuse.js';
import type { Expr } from './ast.js';
import { Cursor, words } from './cursor.js';
import { grammar } from './parse.js';
import { bodyOf, characteristics, headOf } from './stored-code.js';
import { tokenize } from './tokenize.js';

/** Names, labels and conditions are in lower case, and the other strings are SQL. */
export type Instruction =
  | { readonly kind: 'statement'; readonly sql: string }
  | { readonly kind: 'block' | 'loop'; readonly label: string; readonly body: Body }
  | { readonly kind: 'leave' | 'iterate'; readonly label: string; readonly when?: string }
  /** `pick` gives the number of a branch, or NULL. */
  | { readonly kind: 'choice'; readonly pick: string; readonly branches: readonly Body[]; readonly otherwise: Body }
  | { readonly kind: 'variables'; readonly names: readonly string[]; readonly type: string; readonly value: string }
  | { readonly kind: 'set'; readonly name: string; readonly value: string; readonly sql: string }
  | { readonly kind: 'condition'; readonly name: string; readonly condition: string }
  | { readonly kind: 'cursor'; readonly name: string; readonly sql: string }
  | { readonly kind: 'open' | 'fetch' | 'close'; readonly name: string; readonly into: readonly string[] }
  | { readonly kind: 'resignal' }
  | { readonly kind: 'return'; readonly value: string }
  | Handler;

export type Body = readonly Instruction[];

export interface Handler {
  readonly kind: 'handler';
  readonly exits: boolean;
  /** Each is an error's number, a SQLSTATE in quotes, `not found`, `sqlexception`, or a declared name. */
  readonly conditions: readonly string[];
  readonly body: Body;
}

export interface Procedure {
  readonly name: string;
  readonly parameters: readonly { readonly mode: string; readonly name: string; readonly type: string }[];
  /** A function's type. */
  readonly returns: string | undefined;
  readonly body: Body;
}

const modes = words('IN OUT INOUT');
const listEnds = words('END ELSE ELSEIF WHEN UNTIL');
const loops = words('LOOP WHILE REPEAT');
/** A user variable, which is where the router keeps a local one, would not act as these do. */
const unkeptTypes =
  /^(ENUM|SET|BIT|FLOAT|REAL|YEAR|JSON|ROW|TYPE|UUID|INET|VECTOR|GEOM|POINT|LINE|POLYGON|MULTI)|ZEROFILL/i;
const noCase = "SIGNAL SQLSTATE '20000' SET MYSQL_ERRNO = 1339, MESSAGE_TEXT = 'Case not found for CASE statement'";

/** Reads a CREATE PROCEDURE or FUNCTION as instructions for the router to follow. It leaves mistakes for MySQL to find. */
export function parseProcedure(sql: string): Procedure {
  const tokens = tokenize(sql);
  const first = bodyOf(tokens)?.first;
  const header = new Cursor(sql, tokens.slice(headOf(tokens).next, first), grammar);
  header.take('IF', 'NOT', 'EXISTS');
  let name = header.next().value;
  if (header.take('.')) name = header.next().value;
  const reader = (cursor: Cursor): Reader => new Reader(sql, cursor, name);
  const parameters = header.parenthesized(() => (header.at(')') ? [] : header.list(() => reader(header).parameter())));
  const returns = header.take('RETURNS') ? reader(header).type() : undefined;
  return { name, parameters, returns, body: reader(new Cursor(sql, tokens.slice(first), grammar)).next() };
}

/** The arguments of a CALL. */
export function parseArguments(sql: string): Expr[] {
  const cursor = new Cursor(sql, tokenize(sql), grammar);
  while (cursor.peek().kind !== 'end' && !cursor.take('(')) cursor.next();
  return cursor.peek().kind === 'end' || cursor.at(')') ? [] : cursor.list(cursor.expression);
}

class Reader {
  readonly #sql: string;
  readonly #cursor: Cursor;
  readonly #procedure: string;

  constructor(sql: string, cursor: Cursor, procedure: string) {
    this.#sql = sql;
    this.#cursor = cursor;
    this.#procedure = procedure;
  }

  parameter(): Procedure['parameters'][number] {
    return { mode: this.#cursor.takeAny(modes) ?? 'IN', name: this.#name(), type: this.type() };
  }

  /** One statement of the body, without its `;`. */
  next(): Body {
    const cursor = this.#cursor;
    const given = cursor.peek(1).key === ':' ? this.#name() : undefined;
    if (given) cursor.next();
    const label = given ?? ` ${cursor.start}`;
    const { key } = cursor.peek();
    if (key === 'BEGIN' || loops.has(key)) return [cursor.nested(() => this.#labelled(label))];
    if (cursor.take('IF')) return [cursor.nested(() => this.#if())];
    if (cursor.take('CASE')) return [cursor.nested(() => this.#case())];
    if (cursor.take('DECLARE')) return [this.#declaration()];
    if (cursor.take('LEAVE')) return [{ kind: 'leave', label: this.#name() }];
    if (cursor.take('ITERATE')) return [{ kind: 'iterate', label: this.#name() }];
    if (cursor.take('RETURN')) return [{ kind: 'return', value: this.#until() }];
    if (cursor.take('OPEN')) return [{ kind: 'open', name: this.#name(), into: [] }];
    if (cursor.take('CLOSE')) return [{ kind: 'close', name: this.#name(), into: [] }];
    if (cursor.take('FETCH')) {
      if (!cursor.take('NEXT', 'FROM')) cursor.take('FROM');
      const name = this.#name();
      cursor.expect('INTO');
      return [{ kind: 'fetch', name, into: cursor.list(() => this.#name()) }];
    }
    if (cursor.at('RESIGNAL', ';')) return (cursor.next(), [{ kind: 'resignal' }]);
    if (/^(GET|RESIGNAL|FOR)$/.test(key)) this.#refuse(this.#until().slice(0, 40));
    const sign = cursor.peek(/^(SESSION|LOCAL)$/.test(cursor.peek(1).key) && cursor.peek(2).kind === 'word' ? 3 : 2);
    if (key === 'SET' && /^:?=$/.test(sign.key)) return (cursor.next(), cursor.list(() => this.#setting()));
    return [{ kind: 'statement', sql: this.#until() }];
  }

  #list(): Instruction[] {
    const body: Instruction[] = [];
    while (!listEnds.has(this.#cursor.peek().key) || this.#cursor.peek(1).key === ':') {
      body.push(...this.next());
      this.#cursor.expect(';');
    }
    return body;
  }

  #labelled(label: string): Instruction {
    const cursor = this.#cursor;
    const { key } = cursor.next();
    const test = key === 'WHILE' && this.#expression('DO');
    const body = this.#list();
    if (test) body.unshift({ kind: 'leave', label, when: `${test} IS NOT TRUE` });
    if (cursor.take('UNTIL')) body.push({ kind: 'leave', label, when: `${this.#expression()} IS TRUE` });
    cursor.expect('END');
    if (key !== 'BEGIN') cursor.expect(key);
    if (cursor.atName()) cursor.next();
    return { kind: key === 'BEGIN' ? 'block' : 'loop', label, body };
  }

  /** Each ELSEIF is asked apart, since its tables may exist only when it is reached. */
  #if(): Instruction {
    const cursor = this.#cursor;
    const choice = {
      kind: 'choice',
      pick: `IF(${this.#expression('THEN')}, 0, NULL)`,
      branches: [this.#list()],
    } as const;
    if (cursor.take('ELSEIF')) return { ...choice, otherwise: [cursor.nested(() => this.#if())] };
    const otherwise = cursor.take('ELSE') ? this.#list() : [];
    cursor.expect('END', 'IF');
    return { ...choice, otherwise };
  }

  #case(): Instruction {
    const cursor = this.#cursor;
    let pick = `CASE ${cursor.at('WHEN') ? '' : this.#expression()}`;
    const branches: Body[] = [];
    while (cursor.take('WHEN')) {
      pick += ` WHEN ${this.#expression('THEN')} THEN ${branches.length}`;
      branches.push(this.#list());
    }
    const otherwise: Body = cursor.take('ELSE') ? this.#list() : [{ kind: 'statement', sql: noCase }];
    cursor.expect('END', 'CASE');
    return { kind: 'choice', pick: `${pick} END`, branches, otherwise };
  }

  #declaration(): Instruction {
    const cursor = this.#cursor;
    const names = cursor.list(() => this.#name());
    const [name] = names;
    if (cursor.take('CONDITION', 'FOR')) return { kind: 'condition', name, condition: this.#condition() };
    if (cursor.take('CURSOR')) return (cursor.expect('FOR'), { kind: 'cursor', name, sql: this.#until() });
    if (cursor.take('HANDLER', 'FOR')) {
      const conditions = cursor.list(() => this.#condition());
      return { kind: 'handler', exits: name === 'exit', conditions, body: cursor.nested(() => this.next()) };
    }
    return { kind: 'variables', names, type: this.type(), value: cursor.take('DEFAULT') ? this.#until() : 'NULL' };
  }

  #condition(): string {
    const cursor = this.#cursor;
    if (cursor.at('SQLWARNING')) this.#refuse('a handler of warnings');
    if (cursor.take('NOT', 'FOUND')) return 'not found';
    if (!cursor.take('SQLSTATE')) return this.#name();
    cursor.take('VALUE');
    return `'${this.#name()}'`;
  }

  /** In a procedure, each part of a SET sees what the one before it has done. */
  #setting(): Instruction {
    const { kind, value: name } = this.#cursor.peek();
    const target = this.#until('=', ':=');
    this.#cursor.next();
    const value = this.#until(',');
    const sql = `SET ${target} = ${value}`;
    return kind === 'variable' ? { kind: 'statement', sql } : { kind: 'set', name: name.toLowerCase(), value, sql };
  }

  type(): string {
    const type = this.#until(',', ')', 'DEFAULT', ...characteristics);
    if (unkeptTypes.test(type)) this.#refuse(`a variable of type ${type}`);
    return type;
  }

  #expression(then?: string): string {
    const { start, end } = this.#cursor.expression();
    if (then) this.#cursor.expect(then);
    return `(${this.#sql.slice(start, end)})`;
  }

  /** The text up to the statement's end, or to one of `stops` outside parentheses. */
  #until(...stops: string[]): string {
    const cursor = this.#cursor;
    const { start } = cursor;
    for (let depth = 0; cursor.peek().kind !== 'end' && !cursor.at(';');) {
      if (depth === 0 && stops.includes(cursor.peek().key)) break;
      const { key } = cursor.next();
      depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    }
    return this.#sql.slice(start, cursor.end);
  }

  #name(): string {
    return this.#cursor.next().value.toLowerCase();
  }

  #refuse(what: string): never {
    return refuse(`the routine ${this.#procedure}, which only a router could run, and which has ${what}`);
  }
}
