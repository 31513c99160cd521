import { parseDatabaseUrl } from '../../database-url.js';
import { messageOf } from '../../errors.js';
import { addressOf } from '../../mysql/connection-options.js';
import { shardColumn } from '../../mysql/shard-column.js';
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
  /** The table whose rows this one's live with, by its foreign key to it. */
  parent?: string;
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
const splittingKeys = ['shardKey', 'shards', 'nodes', 'algorithm'];
const tableKeys = [...splittingKeys, 'id', 'acceptUnique', 'lookups', 'broadcast', 'parent'];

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
  const listed = mapping(top.tables ?? {}, ['tables'], fail);
  const failAt =
    (name: string): Fail =>
    (path, problem) =>
      fail(['tables', name, ...path], problem);
  const ruleOf = (name: string, descendants: readonly string[] = []): TableRule => {
    const failHere = failAt(name);
    const parentRule = (parent: string): TableRule => {
      if (!Object.hasOwn(listed, parent)) failHere(['parent'], `is ${parent}, which the file does not list`);
      if ([name, ...descendants].includes(parent)) failHere(['parent'], `leads back to ${name}`);
      return ruleOf(parent, [name, ...descendants]);
    };
    return tableRule(name, mapping(listed[name], [], failHere, tableKeys), [...sources.keys()], failHere, parentRule);
  };
  const rules = Object.keys(listed).map((name) => ruleOf(name));
  for (const rule of rules) {
    const { name } = rule;
    const failHere = failAt(name);
    for (const node of rule.nodes) {
      if (node.table.length > 64) failHere([], `makes the name ${node.table}, which is over MySQL's 64 characters`);
      if (/^segmint_/i.test(node.table)) failHere([], "may not start with segmint_, which marks Segmint's own tables");
      const url = new URL(sources.get(node.source)!);
      const place = `${url.host}${url.pathname}/${node.table}`;
      if (owners.has(place)) failHere([], `uses ${node.source}.${node.table}, which ${owners.get(place)} already uses`);
      owners.set(place, name);
    }
    tables.set(name, rules.some(({ parent }) => parent === name) ? { ...rule, isParent: true } : rule);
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

function tableRule(
  name: string,
  table: Record<string, unknown>,
  sources: string[],
  fail: Fail,
  parentRule: (name: string) => TableRule,
): TableRule {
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
    const extra = [...splittingKeys, 'parent'].find((key) => table[key] !== undefined);
    if (extra) fail([extra], 'does not go with broadcast');
    return { ...common, broadcast: true, nodes: sources.map((source) => ({ source, table: name })) };
  }
  if (table.parent !== undefined) {
    const extra = splittingKeys.find((key) => table[key] !== undefined);
    if (extra) fail([extra], 'does not go with parent');
    const parent = parentRule(text(table.parent, 'parent'));
    if (parent.broadcast)
      fail(['parent'], `is ${parent.name}, which is broadcast; a foreign key to it needs no setting`);
    const homes = parent.nodes.map(({ source }) => source);
    const key = homes.length > 1 ? ({ shardKey: shardColumn, algorithm: 'mod' } as const) : {};
    return { ...common, ...key, broadcast: false, parent: parent.name, nodes: defaultNodes(name, homes.length, homes) };
  }

  const listed = names('nodes').map((node, index): Node => {
    const [, source = '', table = ''] = /^([^.]+)\.(.+)$/.exec(node) ?? [];
    return sources.includes(source)
      ? { source, table }
      : fail(['nodes', index], `must be source.table, with a source among ${sources.join(', ')}`);
  });
  const written = typeof table.shards === 'string' ? Number(table.shards) : table.shards;
  const shards = written ?? (listed.length || fail([], 'needs shards, nodes or broadcast, or a parent'));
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
