import { sameName } from '../../mysql/quote.js';
import type { Name, TableRef } from './ast.js';
import { Cursor, words } from './cursor.js';
import { parseTableName } from './parse-from.js';
import { type Admin, grammar, type Statement } from './parse.js';

/** The parts of a statement about tables that the router must rewrite. */
export interface Ddl {
  readonly action: 'create' | 'alter' | 'drop' | 'truncate' | 'maintain' | 'describe';
  readonly tables: readonly [TableRef, ...TableRef[]];
  /** IF EXISTS or IF NOT EXISTS. */
  readonly lenient: boolean;
  /** The tables after REFERENCES. */
  readonly parents: readonly TableRef[];
  /** Names that must differ between the shards in one database. */
  readonly constraints: readonly Name[];
  readonly droppedIndexes: readonly Name[];
  /** What follows DROP, RENAME and a renaming CHANGE: among them, every column that loses its name. */
  readonly removed: readonly string[];
  readonly like: TableRef | undefined;
  /** A construct that can't be applied shard by shard. */
  readonly obstacle: string | undefined;
}

const indexKinds = words('UNIQUE FULLTEXT SPATIAL ONLINE OFFLINE');
const constraintKinds = words('PRIMARY UNIQUE FOREIGN CHECK');
const listings = words('COLUMNS FIELDS INDEX INDEXES KEYS');
const queryStarts = words('SELECT INSERT UPDATE DELETE REPLACE WITH FORMAT ANALYZE EXTENDED (');

/** Undefined for a statement that is not about tables. */
export function parseDdl({ sql, root }: Statement<Admin>): Ddl | undefined {
  const cursor = new Cursor(sql, root.tokens, grammar);
  const droppedIndexes: Name[] = [];
  const takeDroppedIndex = (): boolean => {
    if (!cursor.take('DROP', 'INDEX') && !cursor.take('DROP', 'KEY')) return false;
    cursor.take('IF', 'EXISTS');
    droppedIndexes.push(cursor.name());
    return true;
  };
  const action = takeDroppedIndex() ? (cursor.expect('ON'), 'alter') : takeAction(cursor);
  if (!action) return undefined;
  const lenient = cursor.take('IF', 'EXISTS') || cursor.take('IF', 'NOT', 'EXISTS');
  const tables: Ddl['tables'] =
    action === 'drop' || action === 'maintain' ? cursor.list(() => parseTableName(cursor)) : [parseTableName(cursor)];
  const like =
    action === 'create' && (cursor.take('LIKE') || cursor.take('(', 'LIKE')) ? parseTableName(cursor) : undefined;
  const parents: TableRef[] = [];
  const constraints: Name[] = [];
  const removed: string[] = [];
  let obstacle: string | undefined;
  while (cursor.peek().kind !== 'end') {
    if (takeDroppedIndex()) continue;
    if (cursor.take('REFERENCES')) parents.push(parseTableName(cursor));
    else if (
      cursor.take('CONSTRAINT') ||
      cursor.take('FOREIGN', 'KEY') ||
      cursor.take('DROP', 'CHECK') ||
      cursor.take('ALTER', 'CHECK')
    ) {
      if (!cursor.take('IF', 'EXISTS')) cursor.take('IF', 'NOT', 'EXISTS');
      const name = cursor.atName() && !constraintKinds.has(cursor.peek().key) ? cursor.name() : undefined;
      if (name && !cursor.at('UNIQUE') && !cursor.at('PRIMARY')) constraints.push(name);
    } else {
      const { key } = cursor.next();
      if (key === 'SELECT') obstacle = 'CREATE TABLE ... SELECT';
      if (key === 'RENAME' && !['COLUMN', 'INDEX', 'KEY'].includes(cursor.peek().key)) obstacle = 'RENAME';
      if (['EXCHANGE', 'CONVERT'].includes(key) && ['PARTITION', 'TABLE'].includes(cursor.peek().key))
        obstacle = `${key} PARTITION`;
      if (['DROP', 'RENAME', 'CHANGE'].includes(key)) {
        cursor.take('COLUMN');
        cursor.take('IF', 'EXISTS');
        if (key !== 'CHANGE' || !sameName(cursor.peek().value, cursor.peek(1).value)) removed.push(cursor.peek().value);
      }
    }
  }
  return { action, tables, lenient, parents, constraints, droppedIndexes, removed, like, obstacle };
}

/** Takes everything before the first table's name. */
function takeAction(cursor: Cursor): Ddl['action'] | undefined {
  const { key: verb } = cursor.next();
  if (verb === 'TRUNCATE') return (cursor.take('TABLE'), 'truncate');
  if (verb === 'SHOW') {
    cursor.take('FULL');
    const describes =
      cursor.take('CREATE', 'TABLE') || (cursor.takeAny(listings) && (cursor.take('FROM') || cursor.take('IN')));
    return describes ? 'describe' : undefined;
  }
  if (['DESCRIBE', 'DESC', 'EXPLAIN'].includes(verb))
    return queryStarts.has(cursor.peek().key) ? undefined : 'describe';
  while (cursor.takeAny(indexKinds));
  if (cursor.take('INDEX')) {
    while (!cursor.take('ON')) cursor.next();
    return 'alter';
  }
  if (verb === 'RENAME' || !(cursor.take('TABLE') || cursor.take('TABLES'))) return undefined;
  return ({ CREATE: 'create', ALTER: 'alter', DROP: 'drop' } as const)[verb] ?? 'maintain';
}
