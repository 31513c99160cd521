import { mysqlError } from '../../mysql/errors.js';
import { quoteName } from '../../mysql/quote.js';
import type { Span } from '../sql/ast.js';
import { type Edit, replacing } from '../sql/splice.js';
import { isName, type QualifiedName, qualifiedNames, tableNames } from '../sql/table-names.js';
import type { Token } from '../sql/tokenize.js';
import { isInside } from '../sql/walk.js';
import { withoutQualifier } from './dml-names.js';
import { absentName, isReserved, type Names } from './names.js';
import { otherDatabase, refuseFiles, unknownDatabase } from './other-databases.js';

/** The same as `dmlNameEdits`, for a statement that the parser does not read. */
export function ddlNameEdits(tokens: readonly Token[], names: Names): Edit[] {
  const { layout } = names;
  const edits = qualifiedNames(tokens).map(({ schema, name }) =>
    layout.isOwnSchema(schema.value)
      ? withoutQualifier(schema, name)
      : replacing(schema, quoteName(otherDatabase(names, schema.value, name.value, false))),
  );
  for (const table of tableNames(tokens)) {
    const { schema, name } = table;
    if (table.isNew) checkNewName(table, names);
    if (layout.isOwnSchema(schema?.value) ? names.isHidden(name.value) : isReserved(name.value))
      edits.push(replacing(name, quoteName(absentName(name.value))));
  }
  // Whatever the words before it are, such a name is never passed on.
  const stray = tokens.find(
    (token) => isName(token) && isReserved(token.value) && !edits.some((edit) => isInside(token, edit)),
  );
  if (stray) checkNewName({ schema: undefined, name: stray }, names);
  if (names.isConfined) refuseFiles(tokens);
  return edits;
}

export function checkNewName({ schema, name: { value } }: Pick<QualifiedName, 'schema' | 'name'>, names: Names): void {
  const owner = names.layout.isOwnSchema(schema?.value) ? names.ownerOfShard(value) : undefined;
  if (!owner && !isReserved(value)) return;
  const reason = isReserved(value)
    ? 'names that start with segmint_ are kept for Segmint'
    : `a shard of ${owner?.name} has it`;
  throw mysqlError('ER_WRONG_TABLE_NAME', `The name ${value} can't be used: ${reason}`);
}

/** For what can only be in the logical database. */
export function ownName({ schema, name }: QualifiedName, { layout }: Names): string {
  if (schema && !layout.isOwnSchema(schema.value)) throw unknownDatabase(schema.value);
  return name.value;
}

/** Each DATABASE() and SCHEMA(). */
export function databaseCalls(tokens: readonly Token[]): Span[] {
  return tokens.flatMap(({ key, start }, at) => {
    const closing = tokens[at + 2];
    const isCall = (key === 'DATABASE' || key === 'SCHEMA') && tokens[at + 1]?.key === '(' && closing?.key === ')';
    return isCall ? { start, end: closing.end } : [];
  });
}
