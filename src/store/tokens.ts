import { hash, randomBytes } from 'node:crypto';
import { SegmintError } from '../errors.js';
import { foldName, toTag } from '../limits.js';
import type { Row, Session } from './dialects/dialect.js';
import type { Store } from './store.js';

const PREFIX = 'sgm_';
const MAX_LABEL_LENGTH = 128;
const MAX_TAGS_LENGTH = 4000;
const DOUBLE_HASH_MARK = '2$';
const ROLES = ['ids', 'data', 'sql', 'sql-read'];
/** The release before this one knows only these, and only by their single hash. */
const EARLIER_ROLES = ['ids', 'data'];

/** What a token may do. */
export interface Grant {
  /** SHA256(SHA256(token)). */
  readonly hash: Buffer;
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

/**
 * A token is random and long, so a fast hash guards it as well as a slow one would. It is hashed twice, since MySQL's
 * login asks only for proof of the single hash.
 */
export function hashToken(token: string): Buffer {
  return hash('sha256', hash('sha256', token, 'buffer'), 'buffer');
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
    const columns = { token_id: id, ...toColumns(settings) };
    return this.#run(async (sql) => {
      const staysSingle = EARLIER_ROLES.includes(settings.role) && (await this.#store.nodes.includeEarlierRelease(sql));
      const row = {
        ...columns,
        token_hash: staysSingle ? hash('sha256', token) : toStored(hashToken(token)),
        created_ms: (await this.#store.record.read(sql)).nowMs,
      };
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

  /** Every token's grant, by its hash in hexadecimal. */
  grants(): Promise<Map<string, Grant>> {
    return this.#run(async (sql) => {
      const grants = new Map<string, Grant & { tags: Set<string> | undefined }>();
      for (const row of await this.#tinyidRows(sql)) {
        if (!row.token) continue;
        const hash = hashToken(String(row.token));
        const tags = grants.get(hash.toString('hex'))?.tags ?? new Set();
        grants.set(hash.toString('hex'), { hash, role: 'ids', tags: tags.add(foldName(String(row.biz_type))) });
      }
      const rows = await sql.rows('SELECT * FROM segmint_tokens');
      for (const row of rows) {
        const [{ role, tags }, hash] = [toRecord(row), storedHash(row)];
        grants.set(hash.toString('hex'), { hash, role, tags: tags ? new Set(tags) : undefined });
      }
      await this.#hashAgain(sql, rows.filter(isHashedOnce));
      return grants;
    });
  }

  /** Replaces single hashes once no node needs them. An account that may only read tokens leaves that to another. */
  async #hashAgain(sql: Session, rows: readonly Row[]): Promise<void> {
    if (rows.length === 0 || (await this.#store.nodes.includeEarlierRelease(sql))) return;
    await this.#store.record.read(sql);
    const change = 'UPDATE segmint_tokens SET token_hash = ? WHERE token_id = ?';
    try {
      for (const row of rows) await sql.change(change, [toStored(storedHash(row)), String(row.token_id)]);
    } catch (error) {
      if (this.#store.database.dialect.kindOf(error) !== 'denied') throw error;
    }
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

function toStored(doubleHash: Buffer): string {
  return DOUBLE_HASH_MARK + doubleHash.toString('base64');
}

function isHashedOnce(row: Row): boolean {
  return !String(row.token_hash).startsWith(DOUBLE_HASH_MARK);
}

function storedHash(row: Row): Buffer {
  const stored = String(row.token_hash);
  if (isHashedOnce(row)) return hash('sha256', Buffer.from(stored, 'hex'), 'buffer');
  return Buffer.from(stored.slice(DOUBLE_HASH_MARK.length), 'base64');
}

function toColumns({ role, tags, label }: TokenSettings): Row {
  const invalid = (rule: string): SegmintError => new SegmintError('SEGMINT_INVALID_ARGUMENT', rule);
  const tagList = tags && [...new Set(tags.map(toTag))].join(',');
  if (!ROLES.includes(role)) throw invalid('The role must be "ids", "data", "sql" or "sql-read"');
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
