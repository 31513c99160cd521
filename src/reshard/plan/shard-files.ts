import { describeUrl, parseDatabaseUrl } from '../../database-url.js';
import { SegmintError } from '../../errors.js';
import { differenceOf, loadShardFile, Look, type Resharded, type ShardFile, shardIoOf } from '../../router/shard-io.js';
import { sourcesOf } from './compare-layouts.js';

/** The nodes' shard file and the target's, as one command uses them. */
export interface ShardFiles {
  /** The path that stands for both. */
  readonly path: string;
  /** The nodes' file, with the target's new sources after its own. */
  readonly joined: ShardFile;
  /** The sources that only the target names. */
  readonly newSources: readonly string[];
  /** Where the two files disagree on what a source's name means. */
  readonly conflicts: readonly string[];
  readonly target: ShardFile | undefined;
}

/** Either file is enough by itself, if it names every source that is needed. */
export async function readShardFiles(nodesPath: string | undefined, targetPath?: string): Promise<ShardFiles> {
  const path = nodesPath || targetPath;
  if (!path)
    throw new SegmintError('SEGMINT_BAD_CONFIG', 'Name the shard file with --shard-file or SEGMINT_SHARD_FILE');
  const present = await loadShardFile(path);
  const target = targetPath === undefined ? undefined : await loadShardFile(targetPath);
  const added = [...(target?.sources ?? [])].filter(([name]) => !present.sources.has(name));
  const conflicts = [...(target?.sources ?? [])].flatMap(([name, url]) => {
    const place = placeOf(url);
    const known = present.sources.get(name);
    if (known && placeOf(known) !== place)
      return `Source ${name} is ${placeOf(known)} in ${path}, and ${place} in ${targetPath}; give the new database a new name`;
    const [alias] = [...present.sources, ...added].find(([, other]) => placeOf(other) === place) ?? [];
    return known || alias === name ? [] : `Source ${name} is the database of source ${alias}; call it ${alias}`;
  });
  const joined = { ...present, sources: new Map([...present.sources, ...added]) };
  return { path, joined, newSources: added.map(([name]) => name), conflicts, target };
}

/** What a command's router is opened with. */
export function fileToOpen({ joined, conflicts: [conflict] }: ShardFiles): Promise<ShardFile> {
  if (conflict) throw new SegmintError('SEGMINT_BAD_CONFIG', conflict);
  return Look.at(joined, (look) => look.fileInForce());
}

/** What should change in a router's shard file, now that tables have moved. */
export interface FileAdvice {
  /** The source that holds the records. */
  readonly first: string;
  /** The tables whose records differ from the file. */
  readonly outdated: readonly string[];
  /** The sources that hold nothing of any table. */
  readonly unused: readonly string[];
}

export async function adviceOnShardFile(router: Resharded): Promise<FileAdvice> {
  const io = shardIoOf(router);
  const tables = [...(await io.readTables()).values()].filter(({ schema }) => schema);
  const used = new Set([io.first.name, ...tables.flatMap(sourcesOf)]);
  const outdated = tables.filter((table) => {
    const rule = io.file.tables.get(table.name);
    return !rule || differenceOf(rule, table);
  });
  return {
    first: io.first.name,
    outdated: outdated.map(({ name }) => name),
    unused: [...io.file.sources.keys()].filter((name) => !used.has(name)),
  };
}

/** Which database a URL names, without its account. */
function placeOf(text: string): string {
  const url = parseDatabaseUrl(text);
  if (url.port === '3306') url.port = '';
  const socket = url.searchParams.get('socketPath');
  return describeUrl(url) + (socket ? ` at ${socket}` : '');
}
