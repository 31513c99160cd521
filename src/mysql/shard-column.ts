import type { TableSchema } from './schema.js';

/**
 * Each shard of a table that lives with its parent has this invisible column. It stores nothing, and gives the shard's
 * number, so that the table has a shard key like any other, and a row that is copied elsewhere needs no change.
 */
export const shardColumn = 'segmint_shard';

const printed = new RegExp(`(?<=\n) +[\`"]?${shardColumn}[\`"]? .*,\n|,\n +[\`"]?${shardColumn}[\`"]? .*(?=\n\\))`);

export function shardColumnSql(shard: number): string {
  return `\`${shardColumn}\` smallint GENERATED ALWAYS AS (${shard}) VIRTUAL INVISIBLE`;
}

/** Takes it out of a definition as the server prints it. */
export function withoutShardColumn(definition: string): string {
  return definition.replace(printed, '');
}

/**
 * A printed definition with the column for one shard, whether or not it had one for another. It comes last, since
 * MariaDB's ALTER names the wrong column in an error about one that follows a virtual column.
 */
export function withShardColumn(definition: string, shard: number): string {
  return withoutShardColumn(definition).replace('\n)', `,\n  ${shardColumnSql(shard)}\n)`);
}

/** The same for a definition that has been read. */
export function withShardColumnIf(isWanted: boolean, schema: TableSchema): TableSchema {
  const columns = schema.columns.filter(({ name }) => name !== shardColumn);
  const type = { dataType: 'smallint', columnType: 'smallint', collation: null, nullable: true, default: null };
  const kind = { autoIncrement: false, generated: true, invisible: true, stampedOnUpdate: false };
  return { ...schema, columns: isWanted ? [...columns, { name: shardColumn, ...type, ...kind }] : columns };
}
