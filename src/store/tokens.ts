import { hash, randomBytes } from 'node:crypto';
import { SegmintError } from '../errors.js';
import { foldName, toTag } from '../limits.js';
import type { Row, Session } from './dialects/dialect.js';
import type { Store } from './store.js';

const PREFIX = 'sgm_';
const MAX_LABEL_LENGTH = 128;
const MAX_TAGS_LENGTH = 4000;

/** What a token may do. */
export interface Grant {
  readonly role: string;
  /** Undefined allows every tag. */
  readonly tags?: ReadonlySet<string> | undefined;
}

export interface TokenSettings {
  role: string;
  tags?: readonly string[] | undefined;
  label?: string | undefined;
}

export interface TokenRecord {
  readonly id: string;
  readonly role: string;
  /** Null allows every tag. */
  readonly tags: string[] | null;
  readonly label: string | null;
  readonly created: Date;
}

/** A token is random and long, so a fast hash guards it as well as a slow one would. */
export function hashToken(token: string): string {
  return hash('sha256', token);
}

/** The narrower tokens. Only their hashes are stored. */
export class Tokens {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Whether the rows of tinyid's own token table count too. */
  get includesTinyid(): boolean {
    return this.#store.record.opened.tagTable === 'tinyid';
  }

  /** False for text that no stored token can match. */
  couldExist(token: string): boolean {
    return token.startsWith(PREFIX) || this.includesTinyid;
  }

  async create(settings: TokenSettings): Promise<TokenRecord & { token: string }> {
    const id = randomBytes(6).toString('hex');
    const token = `${PREFIX}${id}_${randomBytes(20).toString('hex')}`;
    const columns = { token_id: id, token_hash: hashToken(token), ...toColumns(settings) };
    return this.#run(async (sql) => {
      const row = { ...columns, created_ms: (await this.#store.record.read(sql)).nowMs };
      await this.#store.database.insert(sql, 'segmint_tokens', row);
      return { token, ...toRecord(row) };
    });
  }

  async list(): Promise<TokenRecord[]> {
    return (await this.#run((sql) => sql.rows('SELECT * FROM segmint_tokens ORDER BY created_ms'))).map(toRecord);
  }

  /** Takes a token's ID, or the token itself, which is why the error doesn't quote it. */
  async revoke(idOrToken: string): Promise<TokenRecord> {
    const given = idOrToken.trim().toLowerCase();
    const found = (await this.list()).find(({ id }) => given === id || given.startsWith(`${PREFIX}${id}_`));
    if (!found) throw new SegmintError('SEGMINT_NOT_FOUND', 'There is no such token. See "segmint token list"');
    await this.#run((sql) => sql.change('DELETE FROM segmint_tokens WHERE token_id = ?', [found.id]));
    return found;
  }

  /** Every token's grant, by its hash. */
  grants(): Promise<Map<string, Grant>> {
    return this.#run(async (sql) => {
      const grants = new Map<string, { role: string; tags: Set<string> | undefined }>();
      for (const row of await this.#tinyidRows(sql)) {
        if (!row.token) continue;
        const key = hashToken(String(row.token));
        const tags = grants.get(key)?.tags ?? new Set();
        grants.set(key, { role: 'ids', tags: tags.add(foldName(String(row.biz_type))) });
      }
      for (const row of await sql.rows('SELECT * FROM segmint_tokens')) {
        const { role, tags } = toRecord(row);
        grants.set(String(row.token_hash), { role, tags: tags ? new Set(tags) : undefined });
      }
      return grants;
    });
  }

  async #tinyidRows(sql: Session): Promise<Row[]> {
    if (!this.includesTinyid) return [];
    return sql.rows('SELECT token, biz_type FROM tiny_id_token').catch((error: unknown) => {
      if (this.#store.database.dialect.kindOf(error) === 'missing-table') return [];
      throw error;
    });
  }

  /** Throws on a replica or another store. The record is read last, so that it also catches a move begun meanwhile. */
  #run<T>(work: (sql: Session) => Promise<T>): Promise<T> {
    const { database, record } = this.#store;
    return database.run(async (sql) => {
      const result = await work(sql);
      await record.read(sql);
      return result;
    });
  }
}

function toColumns({ role, tags, label }: TokenSettings): Row {
  const invalid = (rule: string): SegmintError => new SegmintError('SEGMINT_INVALID_ARGUMENT', rule);
  const tagList = tags && [...new Set(tags.map(toTag))].join(',');
  if (role !== 'ids' && role !== 'data') throw invalid('The role must be "ids" or "data"');
  if (tags && role !== 'ids') throw invalid('Only a token of role "ids" can be limited to tags');
  if (tagList === '') throw invalid('Name at least one tag, or leave the list out to allow all');
  if (tagList && tagList.length > MAX_TAGS_LENGTH) throw invalid(`The tags pass ${MAX_TAGS_LENGTH} characters in all`);
  if (label && (label.length > MAX_LABEL_LENGTH || /\p{Cc}/u.test(label))) {
    throw invalid(`A label is one line of at most ${MAX_LABEL_LENGTH} characters`);
  }
  return { token_role: role, tags: tagList ?? null, label: label || null };
}

function toRecord(row: Row): TokenRecord {
  return {
    id: String(row.token_id),
    role: String(row.token_role),
    tags: row.tags?.toString().split(',') ?? null,
    label: row.label?.toString() ?? null,
    created: new Date(Number(row.created_ms)),
  };
}
