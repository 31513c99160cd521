import type { Command } from 'commander';
import { SegmintError } from '../errors.js';
import { groupBy } from '../group-by.js';
import { parseCount } from '../limits.js';
import type { PaceOptions } from '../reshard/index.js';

export interface PaceFlags {
  rate?: string;
  maxLoad?: string;
  maxLag?: string;
  replicas?: string;
}

/** For the commands that pass over a table's rows. */
export function withPace(command: Command): Command {
  return command
    .option('--rate <rows>', 'the most rows to read in a second, or 0 for no limit (default: 20000)')
    .option('--max-load <n>', 'slow down while a source runs more statements at once; 0 never does (default: 25)')
    .option('--max-lag <seconds>', 'slow down while a replica is further behind; 0 never does (default: 5)')
    .option('--replicas <list>', 'the replicas to watch, such as a=db-a2,a=db-a3:3307 (default: ask each source)');
}

export function paceOf(
  { rate, maxLoad, maxLag, replicas }: PaceFlags,
  sources: ReadonlyMap<string, string>,
): PaceOptions {
  const limit = (text: string | undefined, flag: string): number | undefined =>
    text === undefined ? undefined : text === '0' ? 0 : parseCount(text, 1e9, flag);
  const named = replicas?.split(',').map((entry) => {
    const [, source = '', name, ipv6, port = 3306] =
      /^\s*([\w-]+)=(?:([\w.-]+)|\[([\da-f:]+)\])(?::(\d{1,5}))?\s*$/i.exec(entry) ?? [];
    if (sources.has(source)) return { source, host: name ?? ipv6 ?? '', port: Number(port) };
    // The entry is not quoted, since it may be a URL with a password.
    throw new SegmintError(
      'SEGMINT_INVALID_ARGUMENT',
      `--replicas takes source=host:port, with a source among ${[...sources.keys()].join(', ')}`,
    );
  });
  return {
    rate: limit(rate, '--rate'),
    maxLoad: limit(maxLoad, '--max-load'),
    maxLag: limit(maxLag, '--max-lag'),
    replicas: named && groupBy(named, ({ source }) => source),
  };
}
