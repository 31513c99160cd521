import { sameName } from '../../mysql/quote.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import { type Child, columnsNamed, followsParent, isChild, parentOf } from './family.js';
import type { GlobalKey } from './global-key.js';
import type { DefinedTable, Table } from './table.js';

/** How some columns of a child tell its row's shard, without asking every shard. */
export interface Signpost {
  /** The parent, or a further ancestor whose key the link repeats. */
  readonly ancestor: DefinedTable;
  /** The unique key of it whose entries tell. Undefined if the one column is its shard key. */
  readonly key: GlobalKey | undefined;
  /** The child's, in the order of that key. */
  readonly columns: readonly ColumnSchema[];
  /** Whether the rows are sure to be where it points. Those without a parent may be anywhere, as may those with NULL in a link. */
  readonly isSure: boolean;
}

export function signpostOf(tables: ReadonlyMap<string, Table>, child: Child): Signpost | undefined {
  let held: readonly (ColumnSchema | undefined)[] = columnsNamed(child, child.link.columns);
  let mayBeOrphans = false;
  /** What the child holds of the links' columns that allow NULL. */
  const nullable: (ColumnSchema | undefined)[] = [];
  for (let below = child; ;) {
    const ancestor = parentOf(tables, below);
    if (!ancestor?.key) return undefined;
    const { parentColumns } = below.link;
    const ownFor = (name = ''): ColumnSchema | undefined =>
      held[parentColumns.findIndex((each) => sameName(each, name))];
    mayBeOrphans ||= below.orphans !== undefined;
    nullable.push(...columnsNamed(below, below.link.columns).flatMap((own, at) => (own.nullable ? [held[at]] : [])));
    const rulesOutNull = (columns: readonly ColumnSchema[]): boolean =>
      nullable.every((each) => each && (!each.nullable || columns.includes(each)));

    const column = !followsParent(ancestor) && ancestor.key.exact && ownFor(ancestor.shardKey);
    if (column) return { ancestor, key: undefined, columns: [column], isSure: !mayBeOrphans && rulesOutNull([column]) };
    for (const key of ancestor.globalKeys ?? []) {
      const columns = key.parts.flatMap((part) => (part.prefix ? [] : (ownFor(part.column) ?? [])));
      if (!key.ready || !key.unique || columns.length < key.parts.length) continue;
      // An entry for the whole link shows that the row has its parent.
      const showsParent = below === child && columns.length === held.length;
      return { ancestor, key, columns, isSure: showsParent || (!mayBeOrphans && rulesOutNull(columns)) };
    }
    if (!isChild(ancestor)) return undefined;
    held = ancestor.link.columns.map(ownFor);
    below = ancestor;
  }
}
