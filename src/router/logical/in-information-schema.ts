import type { Layout } from '../catalog/layout.js';
import type { Bound } from '../sql/bound.js';
import { describeVerbs, parseShow } from '../sql/parse-show.js';
import { type Admin, parse, type Statement } from '../sql/parse.js';
import { type Edit, inserting, spliceText } from '../sql/splice.js';
import { tableNames } from '../sql/table-names.js';
import { databaseEdits } from './dml-names.js';
import { edited } from './edit-statement.js';
import { denied } from './other-databases.js';
import { ownTables } from './views/view-query.js';

export const informationSchema = 'information_schema';

/** What a statement means after `USE information_schema`, written for a session in the logical database. */
export function inInformationSchema(bound: Bound, layout: Layout): Bound {
  if (bound.isDml()) {
    const { root } = bound.statement;
    const bare = ownTables(root, layout).filter(({ schema }) => !schema);
    const edits = [...bare.map(({ name }) => qualifying(name)), ...databaseEdits(root, informationSchema)];
    return bound.with(edited(bound.statement, edits, layout.firstSource.flavor));
  }
  if (!bound.is('admin')) return bound;
  return bound.with(parse(spliceText(bound.statement.sql, adminEdits(bound.statement, layout))));
}

function adminEdits(statement: Statement<Admin>, layout: Layout): Edit[] {
  const { tokens } = statement.root;
  const verb = tokens[0]?.key ?? '';
  const show = parseShow(statement);
  if (show) {
    if (show.schema !== undefined || /^(DATABASES|ROUTINES)$/.test(show.kind)) return [];
    const end = tokens[verb === 'SHOW' ? show.words.split(' ').length - 1 : 0]?.end ?? 0;
    const name = show.name === undefined ? undefined : tokens.find(({ start }) => start >= end);
    return [name ? qualifying(name) : inserting(end, ` FROM ${informationSchema} `)];
  }
  const bare = tableNames(tokens).filter(({ schema }) => !schema);
  if (verb === 'SHOW' || describeVerbs.has(verb)) return bare.map(({ name }) => qualifying(name));
  // Nothing may be made, changed or called there.
  if (bare.length > 0 || !tokens.some(({ value }) => value === layout.database)) throw denied(informationSchema);
  return [];
}

function qualifying({ start }: { start: number }): Edit {
  return inserting(start, ` ${informationSchema}.`);
}
