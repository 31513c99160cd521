import { quoteName, sameName } from '../../mysql/quote.js';
import { type Job, tablesUsedBy } from '../../router/shard-io.js';

/** The views and stored code that name an old table, and so would break or see only some rows after the cutover. */
export async function findDependents(job: Job): Promise<string[]> {
  const found = new Set<string>();
  for (const source of job.oldSources) {
    const tables = job.state.from.filter((node) => node.source === source.name).map(({ table }) => table);
    const [views, programs] = await source.control<Record<'home' | 'name' | 'text', string>[][]>(
      `SELECT table_schema AS home, table_name AS name, view_definition AS text FROM information_schema.views
        WHERE LOCATE(DATABASE(), view_definition) AND LEFT(table_name, 8) <> 'segmint_';
      SELECT CONCAT(LOWER(routine_type), ' ', routine_name) AS name, IFNULL(routine_definition, '') AS text
        FROM information_schema.routines WHERE routine_schema = DATABASE()
      UNION ALL SELECT CONCAT('event ', event_name), event_definition
        FROM information_schema.events WHERE event_schema = DATABASE()
      UNION ALL SELECT CONCAT('trigger ', trigger_name), action_statement FROM information_schema.triggers
        WHERE trigger_schema = DATABASE() AND LEFT(trigger_name, 8) <> 'segmint_'`,
    );
    for (const { home, name, text } of views ?? []) {
      // Routers take over the first source's views that use a table by its listed name.
      const isAdopted = (table: string): boolean =>
        source.name === job.io.first.name && home === source.database && table === job.table.name;
      if (
        tables.some((table) => !isAdopted(table) && text.includes(`${quoteName(source.database)}.${quoteName(table)}`))
      )
        found.add(`the view ${home}.${name} on source ${source.name}, which routers do not serve`);
    }
    for (const { name, text } of programs ?? []) {
      const named = tables.filter((table) => text.toLowerCase().includes(table.toLowerCase()));
      if (named.length > 0 && tablesUsedBy(text).some((used) => named.some((table) => sameName(table, used))))
        found.add(`the ${name}, which uses its shards`);
    }
  }
  return [...found];
}
