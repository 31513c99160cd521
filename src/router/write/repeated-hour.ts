import mysql from 'mysql2';
import { type Answer, asText } from '../backend/link.js';
import type { Call } from '../execute/call.js';
import { refuse } from '../refuse.js';

/** Refuses a TIMESTAMP in the hour that the session's zone repeats each autumn, where a literal could mean two instants. */
export async function refuseRepeatedHour(call: Call, [rows, fields]: Answer<(Buffer | null)[][]>): Promise<void> {
  const quarters = new Set<string>();
  for (const [column, { columnType }] of fields.entries()) {
    for (const row of columnType === mysql.Types.TIMESTAMP ? rows : []) {
      const time = row[column]?.toString();
      if (time && time > '1970') quarters.add(time.slice(0, 14) + Math.floor(Number(time.slice(14, 16)) / 15) * 15);
    }
  }
  if (quarters.size === 0) return;
  const twins = [-3600, -1800, 1800, 3600].map((seconds) => `FROM_UNIXTIME(UNIX_TIMESTAMP(t) + ${seconds})`);
  const sql = `SELECT t FROM JSON_TABLE('${JSON.stringify([...quarters])}', '$[*]' COLUMNS (t DATETIME PATH '$')) quarters
    WHERE t IN (${twins.join()}) LIMIT 1`;
  const [node] = call.shards.touched;
  const [[found]] = await call.read<string[][]>(
    { source: node?.source ?? call.shards.sources.first.name, nodes: [], sql },
    asText,
  );
  if (found)
    refuse(
      `a write across shards that reads a TIMESTAMP near ${found[0]}, which this time zone has twice; set time_zone to '+00:00'`,
    );
}
