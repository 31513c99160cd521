import mysql from 'mysql2';
import { SegmintError } from '../../errors.js';
import { DateTime } from '../../mysql/date-time.js';
import { commaList, type Value } from '../../mysql/quote.js';
import { Bound } from './bound.js';
import { boundForExecute } from './parameters-as-text.js';
import type { Statement } from './parse.js';
import { StatementCache } from './statement-cache.js';
import { tokenize } from './tokenize.js';

type Method = 'query' | 'execute';

/** Turns SQL and parameters, in any form that mysql2 takes, into a parsed statement and one plain value for each `?`. */
export class Binder {
  readonly statements: StatementCache;
  readonly #driver: mysql.PoolOptions;

  constructor(driver: mysql.PoolOptions, cachedCharacters?: number) {
    this.statements = new StatementCache(cachedCharacters);
    this.#driver = driver;
  }

  /** `execute` takes every parameter as one value. `query` expands arrays into lists and objects into assignments. */
  bind(sql: string, params: unknown, method: Method, named = this.#driver.namedPlaceholders): Bound {
    if (typeof sql !== 'string') throw invalid('The statement must be a string');
    if (named && params && typeof params === 'object' && !Array.isArray(params)) {
      return this.bind(...toPositional(sql, params as Record<string, unknown>), method);
    }
    let list: unknown[] = params === undefined || params === null ? [] : Array.isArray(params) ? params : [params];
    if (method === 'execute') list = list.map(asOneValue);
    else if (list.length > 0 && (sql.includes('??') || !list.every(isPlain))) [sql, list] = this.#expand(sql, list);
    const statement = this.statements.parse(sql);
    checkCount(statement, list.length, method);
    const values = list.map((value) => this.#toValue(value, method));
    return method === 'execute' ? boundForExecute(statement, values) : Bound.of(statement, values);
  }

  /** Like `bind`, except that a query with no parameters shares its statement with those of other literals. */
  bindSharing(sql: string, params: unknown, method: Method, named?: boolean): Bound {
    const bare = params === undefined || (Array.isArray(params) && params.length === 0);
    if (!bare || method === 'execute' || typeof sql !== 'string') return this.bind(sql, params, method, named);
    const bound = this.statements.bindLiterals(sql);
    checkCount(bound.statement, bound.values.length, method);
    return bound;
  }

  /** Lists become more placeholders, so that the statement's shape can be cached. The rest is left to mysql2. */
  #expand(sql: string, params: unknown[]): [string, unknown[]] {
    const values: unknown[] = [];
    const placeholders = (value: unknown, depth: number): string => {
      if (!Array.isArray(value) || depth > 1) return (values.push(value), '?');
      const list = commaList(value, (item) => placeholders(item, depth + 1), ', ');
      return depth > 0 ? `(${list})` : list;
    };
    let text = '';
    let at = 0;
    const marks = tokenize(sql).filter(({ key }) => key === '?' || key === '??');
    for (const [index, mark] of marks.slice(0, params.length).entries()) {
      const param = params[index];
      text += sql.slice(at, mark.start) + (mark.key === '?' ? placeholders(param, 0) : mysql.escapeId(param as string));
      at = mark.end;
    }
    if (values.every(isPlain)) return [text + sql.slice(at), values];
    return [
      mysql.format(sql, params as mysql.SqlValue[], this.#driver.stringifyObjects, this.#driver.timezone ?? 'local'),
      [],
    ];
  }

  #toValue(value: unknown, method: Method): Value {
    if (typeof value === 'number' && !Number.isFinite(value)) throw invalid(`${value} is not a SQL value`);
    if (typeof value !== 'object' || value === null) return (value ?? null) as Value;
    if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
    const date = mysql.escape(value as Date, false, this.#driver.timezone ?? 'local');
    if (date === 'NULL') return null;
    return method === 'execute' ? new DateTime(value as Date, date.slice(1, -1)) : date.slice(1, -1);
  }
}

function invalid(message: string): SegmintError {
  return new SegmintError('SEGMINT_INVALID_ARGUMENT', message);
}

function checkCount({ params }: Statement, given: number, method: Method): void {
  if (given < params.length || (method === 'execute' && given > params.length))
    throw invalid(`The statement has ${params.length} placeholders but ${given} parameters`);
}

function isPlain(value: unknown): boolean {
  if (typeof value !== 'object') return typeof value !== 'function' && typeof value !== 'symbol';
  return value === null || value instanceof Date || value instanceof Uint8Array;
}

function asOneValue(value: unknown): unknown {
  const plain = isPlain(value) ? value : JSON.stringify(value);
  if (plain === undefined) throw invalid('A parameter of execute() is undefined; pass null for NULL');
  return plain;
}

function toPositional(sql: string, params: Record<string, unknown>): [string, unknown[]] {
  const tokens = tokenize(sql);
  const values: unknown[] = [];
  let text = '';
  let at = 0;
  for (const [index, { key, start, end }] of tokens.entries()) {
    const name = tokens[index + 1];
    if (key !== ':' || name?.start !== end) continue;
    values.push(params[name.value]);
    text += `${sql.slice(at, start)}?`;
    at = name.end;
  }
  return [text + sql.slice(at), values];
}
