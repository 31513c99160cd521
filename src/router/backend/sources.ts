import { invariant, SegmintError } from '../../errors.js';
import { Admission } from './admission.js';
import { type PoolSettings, Source } from './source.js';

/** The shard file's sources, by name. */
export class Sources {
  readonly first: Source;
  readonly #sources = new Map<string, Source>();
  readonly #settings: PoolSettings;
  readonly #admission: Admission;

  constructor(urls: ReadonlyMap<string, string>, settings: Omit<PoolSettings, 'onFull'>) {
    this.#admission = new Admission((settings.driver.connectionLimit ?? 10) || Infinity);
    const inUse = (): number => this.all.reduce((sum, source) => sum + source.connectionsInUse, 0);
    const onFull = (): { holdsAny: boolean } => {
      this.#admission.shrinkTo(Math.floor(inUse() / this.all.length));
      return { holdsAny: inUse() > 0 };
    };
    this.#settings = { ...settings, onFull };
    this.add(urls);
    const [first] = this.all;
    invariant(first, 'a shard file has a source');
    this.first = first;
  }

  get all(): Source[] {
    return [...this.#sources.values()];
  }

  /** Adds the sources that are not known yet. */
  add(urls: ReadonlyMap<string, string>): void {
    for (const [name, url] of urls)
      if (!this.has(name)) this.#sources.set(name, new Source(name, url, this.#settings, this.all));
  }

  has(name: string): boolean {
    return this.#sources.has(name);
  }

  get(name: string): Source {
    const source = this.#sources.get(name);
    if (!source)
      throw new SegmintError(
        'SEGMINT_BAD_CONFIG',
        `The recorded layout uses source ${name}, which the shard file lacks`,
      );
    return source;
  }

  /** Waits for the right to hold one `held` connection on every source, and gives the function that returns it. */
  admit(): Promise<() => void> {
    return this.#admission.enter();
  }

  async close(): Promise<void> {
    await Promise.all(this.all.map((source) => source.close()));
  }
}
