import { parseDatabaseUrl } from '../../database-url.js';
import { hasCode, invariant, messageOf } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { findReplicas, lagOf, type Replica, runningStatements } from '../../mysql/replicas.js';

export interface StrainOptions {
  /** Slows down while a source runs more statements than this at once. Default 25, and 0 for no limit. */
  maxLoad?: number | undefined;
  /** Slows down while a replica is more seconds behind than this. Default 5, and 0 for no limit. */
  maxLag?: number | undefined;
  /** By source. A source that has none here is asked for its own. */
  replicas?: ReadonlyMap<string, readonly Replica[]> | undefined;
}

/** Looks at how hard some sources are pressed. */
export class Strain {
  readonly #sources: readonly Database[];
  readonly #urls: ReadonlyMap<string, string>;
  readonly #options: StrainOptions;
  readonly #warn: (line: string) => void;

  /** `warn` is told, at each look, of each thing that can't be watched. */
  constructor(
    sources: readonly Database[],
    urls: ReadonlyMap<string, string>,
    options: StrainOptions,
    warn: (line: string) => void,
  ) {
    this.#sources = sources;
    this.#urls = urls;
    this.#options = options;
    this.#warn = warn;
  }

  /** Gives a reason to slow down, if there is one. Never fails. */
  async look(): Promise<string | undefined> {
    const reasons = await Promise.all(this.#sources.flatMap((source) => [this.#load(source), this.#lag(source)]));
    return reasons.find(Boolean);
  }

  async #load(source: Database): Promise<string | undefined> {
    const { maxLoad = 25 } = this.#options;
    if (maxLoad === 0) return undefined;
    const running = await runningStatements(source).catch(this.#blind(`the load of source ${source.name}`));
    return (running ?? 0) > maxLoad
      ? `source ${source.name} is running ${running} statements, over --max-load ${maxLoad}`
      : undefined;
  }

  async #lag(source: Database): Promise<string | undefined> {
    const { maxLag = 5, replicas } = this.#options;
    if (maxLag === 0) return undefined;
    const url = this.#urls.get(source.name);
    invariant(url, 'a source is in the shard file');
    const unlisted = this.#blind(`the replicas of source ${source.name}`, '. If it has any, name them with --replicas');
    const watched =
      replicas?.get(source.name) ?? (await findReplicas(source, parseDatabaseUrl(url)).catch(unlisted)) ?? [];
    const reasons = watched.map(async (replica) => {
      const name = `the replica ${replica.host}:${replica.port} of source ${source.name}`;
      const lag = (await lagOf(replica, parseDatabaseUrl(url)).catch(this.#blind(name))) ?? 0;
      if (lag <= maxLag) return undefined;
      return `${name} is ${lag === Infinity ? 'stopped' : `${lag} s behind`}, over --max-lag ${maxLag}`;
    });
    return (await Promise.all(reasons)).find(Boolean);
  }

  #blind(what: string, advice = ''): (error: unknown) => undefined {
    return (error) => {
      // The copier reports a source's outage itself.
      if (hasCode(error, 'SEGMINT_UNAVAILABLE', 'SEGMINT_CLOSED')) return;
      this.#warn(`Can't watch ${what}: ${messageOf(error)}${advice}`);
    };
  }
}
