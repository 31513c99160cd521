import { createHmac, randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { SegmintError } from '../../errors.js';
import { Numbering, type NumberingRule } from '../../numbering/numbering.js';
import { Contention, type Database } from '../core/database.js';
import type { Row, Session } from '../dialects/dialect.js';

interface Known {
  readonly rule: NumberingRule;
  readonly numbering: Numbering;
}

/** The rules of daily and scrambled tags, and the store's secret. What this process has used, it can put back. */
export class Numberings {
  readonly #database: Database;
  readonly #storeId: string;
  readonly #known = new Map<string, Known>();
  #secret = randomBytes(32).toString('hex');

  constructor(database: Database, storeId: string) {
    this.#database = database;
    this.#storeId = storeId;
  }

  /** Runs whenever the store is opened, so that backups hold the secret long before any tag needs it. */
  async settleSecret(sql: Session): Promise<void> {
    const own = { store_id: this.#storeId, secret: this.#secret };
    const [row] = await sql.rows('SELECT secret FROM segmint_secrets WHERE store_id = ?', [this.#storeId]);
    if (row) this.#secret = String(row.secret);
    else if (!(await this.#database.insert(sql, 'segmint_secrets', own))) throw new Contention('the secret');
  }

  /** Writes a tag's rule unless it has one, and returns the one that it has. */
  async create(sql: Session, tag: string, asked: Omit<NumberingRule, 'key'>, scrambled: boolean): Promise<Known> {
    await this.settleSecret(sql);
    const key = scrambled ? createHmac('sha256', this.#secret).update(tag).digest('hex') : undefined;
    if (!this.#known.has(tag)) await this.#insert(sql, tag, { ...asked, key });
    const known = await this.load(sql, tag);
    if (!known) throw new Contention(`tag "${tag}"`);
    return known;
  }

  recall(tag: string): Numbering | undefined {
    return this.#known.get(tag)?.numbering;
  }

  /** Reads a tag's rule to use it. It must be the one that this process has used before. */
  async load(sql: Session, tag: string): Promise<Known | undefined> {
    const known = this.#known.get(tag);
    const rule = await this.#readOrPutBack(sql, tag);
    if (!rule) return undefined;
    if (known && !isDeepStrictEqual(rule, known.rule)) {
      const message = `Tag "${tag}" was lost in a restore and made again with other settings or another key, so its IDs could repeat. Use a new tag`;
      throw new SegmintError('SEGMINT_CONFLICT', message);
    }
    const loaded = this.#known.get(tag) ?? { rule, numbering: new Numbering(tag, rule) };
    this.#known.set(tag, loaded);
    return loaded;
  }

  /** Reads the rules only to describe them. */
  async list(sql: Session): Promise<Map<string, NumberingRule>> {
    return new Map((await sql.rows('SELECT * FROM segmint_numberings')).map((row) => [String(row.tag), toRule(row)]));
  }

  /** Gives the store back what it has lost. */
  async mend(): Promise<void> {
    await this.#database.run((sql) => this.settleSecret(sql));
    if (this.#known.size === 0) return;
    const stored = await this.#database.run((sql) => this.list(sql));
    for (const [tag, { rule }] of this.#known) {
      if (!stored.has(tag)) await this.#database.run((sql) => this.#insert(sql, tag, rule));
    }
  }

  async #readOrPutBack(sql: Session, tag: string): Promise<NumberingRule | undefined> {
    const [row] = await sql.rows('SELECT * FROM segmint_numberings WHERE tag = ?', [tag]);
    const known = this.#known.get(tag);
    if (row || !known) return row && toRule(row);
    await this.#insert(sql, tag, known.rule);
    throw new Contention(`tag "${tag}"`);
  }

  #insert(sql: Session, tag: string, { daily, start, max, key }: NumberingRule): Promise<boolean> {
    return this.#database.insert(sql, 'segmint_numberings', {
      tag,
      start_id: start,
      last_id: max,
      ...(daily && { day_digits: daily.digits, day_zone: daily.zone }),
      ...(key && { scramble_key: key }),
    });
  }
}

function toRule(row: Row): NumberingRule {
  return {
    daily: row.day_zone ? { digits: Number(row.day_digits), zone: String(row.day_zone) } : undefined,
    start: BigInt(String(row.start_id)),
    max: BigInt(String(row.last_id)),
    key: row.scramble_key?.toString(),
  };
}
