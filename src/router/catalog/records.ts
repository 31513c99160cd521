import { SegmintError } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { followsParent } from './family.js';
import type { TableRecord } from './table.js';

/**
 * Routers of release 0.1 refuse any but the first, which is no longer written. The third is for a table that lives with
 * its parent or is being moved, whose rows a router that knows only the second would misplace.
 */
const formats = { released: 1, present: 2, extended: 3 };

export const createRecords = `CREATE TABLE IF NOT EXISTS segmint_layouts (
  name VARCHAR(64) PRIMARY KEY, version BIGINT NOT NULL, record MEDIUMTEXT NOT NULL
) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin`;

/** The recorded layouts, in the table `segmint_layouts` of the first source. */
export class Records {
  readonly #source: Database;

  constructor(source: Database) {
    this.#source = source;
  }

  async readAll(): Promise<Map<string, TableRecord>> {
    const rows = await this.#source
      .control<{ version: string; record: string }[]>("SELECT version, record FROM segmint_layouts WHERE name <> ''")
      .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
    return new Map(
      rows.map((row) => {
        const { format: found, ...record } = JSON.parse(row.record) as TableRecord & { format: number };
        if (!Object.values(formats).includes(found))
          throw new SegmintError('SEGMINT_BAD_CONFIG', `The layout of ${record.name} was recorded by a newer Segmint`);
        const shared = found === formats.released && { mayHaveOldRouters: true as const };
        return [record.name, { ...record, ...shared, version: Number(row.version) }];
      }),
    );
  }

  /** Records a table unless it already is. Versions start at the server's time, so a table made again never repeats one. */
  async add(record: Omit<TableRecord, 'version'>): Promise<void> {
    // Read first, since a replica that runs the statement again would have another time.
    const [now] = await this.#source.control<[{ ms: string }]>('SELECT CAST(@@timestamp * 1000 AS UNSIGNED) AS ms');
    const insert = storingSql({ ...record, version: Number(now.ms) });
    await this.#source.control(insert).catch((error) => {
      if (!isMysqlError(error, 'ER_NO_SUCH_TABLE')) throw error;
      return this.#source.control(`${createRecords}; ${insert}`);
    });
  }

  /** Stores `record` as the next version, if the stored one is still `record.version`. Says whether it was. */
  async replace(record: TableRecord): Promise<boolean> {
    const { affectedRows } = await this.#source.control<{ affectedRows: number }>(replacementSql(record));
    return affectedRows === 1;
  }

  /** Makes every router read the table's definition again. */
  async touch(name: string): Promise<void> {
    await this.#source.control(`UPDATE segmint_layouts SET version = version + 1 WHERE name = ${quoteValue(name)}`);
  }
}

/** Adds a record, unless its table has one. */
export function storingSql(record: TableRecord): string {
  return `INSERT IGNORE INTO segmint_layouts (name, version, record)
    VALUES (${quoteValue(record.name)}, ${record.version}, ${encode(record)})`;
}

/** Changes one row if the stored version is still `record.version`. */
export function replacementSql(record: TableRecord, next = record.version + 1): string {
  return `UPDATE segmint_layouts SET version = ${next}, record = ${encode(record)}
        WHERE name = ${quoteValue(record.name)} AND version = ${record.version}`;
}

/** Picks the fields, since a `Table` is a record too. */
function encode(record: Omit<TableRecord, 'version'>): string {
  const { name, broadcast, nodes, shardKey, algorithm, id, acceptUnique, storeId, idFloor, reshard } = record;
  const family = followsParent(record) && { parent: record.parent, link: record.link, orphans: record.orphans };
  return quoteValue(
    JSON.stringify({
      format: family || reshard?.move ? formats.extended : formats.present,
      ...family,
      name,
      broadcast,
      nodes,
      shardKey,
      algorithm,
      id: id?.automatic ? undefined : id,
      acceptUnique,
      storeId,
      idFloor,
      reshard,
      placedBy: record.placedBy,
      awaitsKey: record.awaitsKey,
      unwritten: record.unwritten,
      longNames: record.longNames,
      keyTables: record.keyTables,
      mayHaveOldRouters: record.mayHaveOldRouters,
    }),
  );
}
