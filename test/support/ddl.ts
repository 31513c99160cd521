/** What each source holds besides the tables that a router keeps for good. */
export async function tablesOn(direct) {
  const names = async (query) => (await query('SHOW TABLES')).flatMap(Object.values);
  const all = await Promise.all(Object.values(direct).map(names));
  return all.flat().filter((name) => !/^segmint_(?!probe|held|new)/.test(name));
}

/** The distinct definitions of a table's shards on sources a and b, without the names that must differ. */
export async function definitionsOf(direct, table, shards = 4) {
  const read = async (_, shard) => {
    const [row] = await direct['ab'[shard % 2]](`SHOW CREATE TABLE ${table}_${shard}`);
    const lines = row['Create Table'].replace(/_+\d(?=`|_ibfk|_chk)| AUTO_INCREMENT=\d+/g, '').split(/,?\n/);
    return lines.sort().join('\n');
  };
  return [...new Set(await Promise.all(Array.from({ length: shards }, read)))];
}
