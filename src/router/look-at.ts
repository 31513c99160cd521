import { listTables } from '../mysql/schema.js';
import { Sources } from './backend/sources.js';
import { Catalog } from './catalog/catalog.js';
import type { ShardFile } from './catalog/check-shard-file.js';
import type { Cluster } from './fencing/cluster.js';

/** The sources of a shard file, for one who changes nothing. Opening a router would record tables and mark sources. */
export class Look {
  readonly sources: Sources;
  readonly #file: ShardFile;

  static async at<T>(file: ShardFile, work: (look: Look) => Promise<T>): Promise<T> {
    const look = new Look(file);
    return work(look).finally(() => look.sources.close());
  }

  private constructor(file: ShardFile) {
    this.#file = file;
    this.sources = Sources.open(file.sources, {});
  }

  /** The file without what would hide a table that is still unsplit. It may have been edited to say where that is going. */
  async fileInForce(): Promise<ShardFile> {
    const recorded = await this.#catalogOf({ ...this.#file, tables: new Map() }).records.readAll();
    const { first } = this.sources;
    const unsplit = await listTables(first);
    const tables = [...this.#file.tables].filter(
      ([name, { nodes }]) =>
        recorded.has(name) ||
        !unsplit.has(name) ||
        nodes.some(({ source, table }) => source === first.name && table === name),
    );
    return { ...this.#file, tables: new Map(tables) };
  }

  async cluster(): Promise<Cluster> {
    const catalog = this.#catalogOf(await this.fileInForce());
    await catalog.refresh({ thorough: true });
    return { sources: this.sources, catalog, warn: () => {} };
  }

  #catalogOf(file: ShardFile): Catalog {
    return new Catalog({ sources: Object.fromEntries(file.sources) }, file, this.sources, {
      shape: async (table) => table,
      firstUse: async () => ({}),
      warn: () => {},
      changesNothing: true,
    });
  }
}
