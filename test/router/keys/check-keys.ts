/**
 * Reads the records, the shards and the hidden tables past the router, and uses none of its code. Gives what is wrong: a
 * value that two rows have, a row without its entry, an entry without its row, or a row on another shard than its key's.
 * `direct` has a function for each source. Shard keys are integers, placed by their remainder.
 */
export async function keyFaults(direct): Promise<string[]> {
  const faults = [];
  const all = async (nodes, sqlOf) =>
    (await Promise.all(nodes.map((node, at) => direct[node.source](sqlOf(node.table, at))))).flat();
  const shown = (sqls) => `CONCAT_WS('|', ${sqls.map((sql) => `HEX(CONCAT(${sql}))`).join(', ')})`;
  for (const { record } of await direct.a('SELECT record FROM segmint_layouts')) {
    const { name, nodes, shardKey, keyTables = [] } = JSON.parse(record);
    for (const { id, sources, parts, unique, name: index } of keyTables) {
      const exact = (sql, at) => (/float|double/.test(parts[at].dataType) ? `${sql} * 1e0` : sql);
      const sqls = parts.map(({ sql }) => sql).map(exact);
      const weights = sqls.map((sql, at) => (parts[at].collation ? `WEIGHT_STRING(RTRIM(${sql}))` : sql));
      const rows = await all(
        nodes,
        (table, shard) => `SELECT CONCAT(${shown(sqls)}, ' at ', ${shardKey}) AS entry, ${shown(weights)} AS weight,
          ${shardKey} % ${nodes.length} = ${shard} AS placed FROM ${table} WHERE ${sqls.map((sql) => `${sql} IS NOT NULL`).join(' AND ')}`,
      );
      const entries = await all(
        sources.map((source, at) => ({ source, table: `segmint_key_${id}_${at}` })),
        (table) =>
          `SELECT CONCAT(${shown(parts.map((_, at) => exact(`part_${at}`, at)))}, ' at ', CAST(owner AS SIGNED)) AS entry FROM ${table}`,
      );
      const left = entries.map(({ entry }) => entry);
      const seen = new Set();
      for (const { entry, weight, placed } of rows) {
        const at = left.indexOf(entry);
        if (at < 0) faults.push(`${name}.${index} can't find ${entry}`);
        else left.splice(at, 1);
        if (unique && seen.has(weight)) faults.push(`${name}.${index} has ${entry} twice`);
        if (!Number(placed)) faults.push(`${name} has ${entry} on another shard`);
        seen.add(weight);
      }
      faults.push(...left.map((entry) => `${name}.${index} holds ${entry} for no row`));
    }
  }
  return faults;
}
