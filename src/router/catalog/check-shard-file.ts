import { parseDatabaseUrl } from '../../database-url.js';
import { messageOf } from '../../errors.js';
import { addressOf } from '../../mysql/connection-options.js';
import { type Algorithm, algorithms } from './placement.js';
import type { IdRule, Node, TableRule } from './table.js';

export interface TableSettings {
  shardKey?: string;
  shards?: number;
  /** `source.table`, in shard order, for a layout that already exists. */
  nodes?: string[];
  algorithm?: Algorithm;
  id?: { column: string; tag?: string; snowflake?: boolean };
  /** Indexes that may be unique only within a shard. */
  acceptUnique?: string[];
  /** Columns by which a statement goes only to the shards that hold the value. */
  lookups?: string[];
  broadcast?: boolean;
}

/** What a shard file holds. */
export interface ShardSettings {
  /** The name that callers see. By default it is the first source's. */
  database?: string;
  sources: Record<string, string>;
  tables?: Record<string, TableSettings>;
}

export interface ShardFile {
  readonly database?: string | undefined;
  /** URLs by name, in the file's order. */
  readonly sources: ReadonlyMap<string, string>;
  readonly tables: ReadonlyMap<string, TableRule>;
}

type Path = readonly (string | number)[];
type Fail = (path: Path, problem: string) => never;

export const maxShards = 4096;
const tableKeys = ['shardKey', 'shards', 'nodes', 'algorithm', 'id', 'acceptUnique', 'lookups', 'broadcast'];

export function checkShardFile(settings: unknown, fail: Fail): ShardFile {
  const top = mapping(settings, [], fail, ['database', 'sources', 'tables']);
  const sources = new Map<string, string>();
  for (const [name, url] of Object.entries(mapping(top.sources, ['sources'], fail))) {
    if (!/^[a-z_][\w-]{0,31}$/i.test(name))
      fail(['sources', name], 'must start with a letter, and have up to 32 letters, digits, _ or -');
    sources.set(
      name,
      sourceUrl(url, (problem) => fail(['sources', name], problem)),
    );
  }
  if (sources.size === 0) fail(['sources'], 'must name at least one database');

  const tables = new Map<string, TableRule>();
  const owners = new Map<string, string>();
  for (const [name, table] of Object.entries(mapping(top.tables ?? {}, ['tables'], fail))) {
    const failHere: Fail = (path, problem) => fail(['tables', name, ...path], problem);
    const rule = tableRule(name, mapping(table, [], failHere, tableKeys), [...sources.keys()], failHere);
    for (const node of rule.nodes) {
      if (node.table.length > 64) failHere([], `makes the name ${node.table}, which is over MySQL's 64 characters`);
      if (/^segmint_/i.test(node.table)) failHere([], "may not start with segmint_, which marks Segmint's own tables");
      const url = new URL(sources.get(node.source)!);
      const place = `${url.host}${url.pathname}/${node.table}`;
      if (owners.has(place)) failHere([], `uses ${node.source}.${node.table}, which ${owners.get(place)} already uses`);
      owners.set(place, name);
    }
    tables.set(name, rule);
  }
  return { database: databaseName(top.database, fail), sources, tables };
}

function databaseName(value: unknown, fail: Fail): string | undefined {
  if (value === undefined) return undefined;
  if (typeof value !== 'string' || !/^[^\0]{0,63}[^\0 ]$/.test(value))
    return fail(['database'], 'must be a name of up to 64 characters');
  if (/^(information_schema|performance_schema|mysql|sys)$/i.test(value)) fail(['database'], "is one of MySQL's own");
  return value;
}

function mapping(value: unknown, path: Path, fail: Fail, keys?: string[]): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    return fail(path, `must hold ${keys ? `settings (${keys.join(', ')})` : 'entries'}, written as name: value`);
  }
  const unknown = keys && Object.keys(value).find((key) => !keys.includes(key));
  if (unknown !== undefined) fail([...path, unknown], `is not a setting; use ${keys?.join(', ')}`);
  return value as Record<string, unknown>;
}

function sourceUrl(value: unknown, fail: (problem: string) => never): string {
  const written = typeof value === 'string' ? value.trim() : '';
  const text = written.replace(/\$\{(\w+)\}/g, (_, name: string, offset: number) => {
    const variable = process.env[name] ?? fail(`needs the environment variable ${name}, which is not set`);
    const inCredentials =
      offset > written.indexOf('://') && written.includes('://') && offset < written.lastIndexOf('@');
    return inCredentials ? encodeURIComponent(variable) : variable;
  });
  if (!/^mysql:\/\/[^/]*\/[^?]/.test(text)) fail('must be a URL like mysql://user:password@host/database');
  try {
    addressOf(parseDatabaseUrl(text));
  } catch (error) {
    fail(`is not usable. ${messageOf(error)}`);
  }
  return text;
}

function tableRule(name: string, table: Record<string, unknown>, sources: string[], fail: Fail): TableRule {
  const text = (value: unknown, ...path: Path): string =>
    typeof value === 'string' && value ? value : fail(path, 'must be a name');
  const names = (key: string): string[] => {
    const list = table[key] ?? [];
    return Array.isArray(list)
      ? list.map((item, index) => text(item, key, index))
      : fail([key], 'must be a list, such as [a, b]');
  };
  let id: IdRule | undefined;
  if (table.id !== undefined) {
    const { column, tag, snowflake } = mapping(table.id, ['id'], fail, ['column', 'tag', 'snowflake']);
    if ((snowflake === true) === (tag !== undefined)) fail(['id'], 'needs either a tag or snowflake: true');
    id = { column: text(column, 'id', 'column'), tag: snowflake === true ? undefined : text(tag, 'id', 'tag') };
  }
  const common = { name, id, acceptUnique: names('acceptUnique'), lookups: names('lookups') };
  if (typeof (table.broadcast ?? false) !== 'boolean') fail(['broadcast'], 'must be true or false');
  if (table.broadcast) {
    const extra = ['shardKey', 'shards', 'nodes', 'algorithm'].find((key) => table[key] !== undefined);
    if (extra) fail([extra], 'does not go with broadcast');
    return { ...common, broadcast: true, nodes: sources.map((source) => ({ source, table: name })) };
  }

  const listed = names('nodes').map((node, index): Node => {
    const [, source = '', table = ''] = /^([^.]+)\.(.+)$/.exec(node) ?? [];
    return sources.includes(source)
      ? { source, table }
      : fail(['nodes', index], `must be source.table, with a source among ${sources.join(', ')}`);
  });
  const written = typeof table.shards === 'string' ? Number(table.shards) : table.shards;
  const shards = written ?? (listed.length || fail([], 'needs shards, nodes or broadcast'));
  if (typeof shards !== 'number' || !Number.isInteger(shards) || shards < 1 || shards > maxShards) {
    return fail(['shards'], `must be a whole number from 1 to ${maxShards}`);
  }
  if (table.nodes !== undefined && listed.length !== shards)
    fail(['shards'], `is ${shards}, but ${listed.length} nodes are listed`);
  const algorithm = table.algorithm as Algorithm | undefined;
  if (algorithm !== undefined && !algorithms.includes(algorithm))
    fail(['algorithm'], `must be one of ${algorithms.join(', ')}`);
  if (shards > 1 && table.shardKey === undefined) fail([], 'needs a shardKey');
  const shardKey = table.shardKey === undefined ? undefined : text(table.shardKey, 'shardKey');
  const nodes = listed.length > 0 ? listed : defaultNodes(name, shards, sources);
  return { ...common, broadcast: false, shardKey, algorithm, nodes };
}

function defaultNodes(name: string, shards: number, sources: string[]): Node[] {
  return Array.from({ length: shards }, (_, shard) => ({
    source: sources[shard % sources.length]!,
    table: shards === 1 ? name : `${name}_${shard}`,
  }));
}
