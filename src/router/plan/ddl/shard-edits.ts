import { constraintStem } from '../../../mysql/definition.js';
import { partsOf, printedName, unquoted } from '../../../mysql/definition-parts.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import { shardColumnSql, withoutShardColumn, withShardColumn } from '../../../mysql/shard-column.js';
import { crossingAdvice } from '../../catalog/check-table.js';
import { type ConstraintOwner, logicalConstraintName, physicalConstraintName } from '../../catalog/constraint-names.js';
import { followsParent } from '../../catalog/family.js';
import type { Layout } from '../../catalog/layout.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Name } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import type { Ddl } from '../../sql/parse-ddl.js';
import type { Admin } from '../../sql/parse.js';
import { type Edit, inserting, replacing } from '../../sql/splice.js';
import type { Token } from '../../sql/tokenize.js';

/** A shard, under its own name or another; or a scratch table beside it. */
export interface DdlTarget extends ConstraintOwner {
  readonly table: Table;
  readonly shard: number;
  /** What it has now, if it exists. */
  readonly definition?: string | undefined;
}

export interface TableStatement {
  readonly bound: Bound<Admin>;
  readonly ddl: Ddl;
  readonly layout: Layout;
}

/** How one shard's statement departs from the caller's. */
export interface Variation {
  readonly firstClauses?: readonly string[];
  readonly lastClauses?: readonly string[];
  readonly withoutMethods?: boolean;
  readonly withoutCascades?: boolean;
}

/** A CREATE or ALTER for one physical table, without any RENAME or query. */
export function shardSql({ bound, ddl, layout }: TableStatement, target: DdlTarget, how: Variation = {}): string {
  const { start, end, tokens } = bound.statement.root;
  const [ref] = ddl.tables;
  const edits: Edit[] = [
    replacing(ref, quoteName(target.physical)),
    ...ddl.parents.map((parent) => {
      const isOwn = layout.isOwnSchema(parent.schema?.value);
      const name = isOwn ? parentFor(layout, target, parent.name.value, ref.name.value) : undefined;
      return replacing(parent, name === undefined ? bound.text(parent) : quoteName(name));
    }),
    ...ddl.constraints.map((name) =>
      replacing(name, quoteName(physicalConstraintName(ref.name.value, name.value, target))),
    ),
    ...usedNameEdits(ddl, target),
    ...(how.withoutCascades ? ddl.cascades.map((span) => replacing(span, '')) : []),
  ];
  const closing = ddl.action === 'create' && !ddl.query && followsParent(target.table) && endOfColumns(tokens);
  if (closing) edits.push(inserting(closing.start, `, ${shardColumnSql(target.shard)}`));
  const [first] = ddl.clauses;
  if (!first) return bound.text({ start, end: ddl.query?.lead ?? end }, edits);
  const clauses = ddl.clauses.filter(({ kind }) => kind !== 'rename' && !(kind === 'method' && how.withoutMethods));
  const texts = [
    ...(how.firstClauses ?? []),
    ...clauses.map((clause) => bound.text(clause, edits)),
    ...(how.lastClauses ?? []),
  ];
  return `${bound.text({ start, end: first.start }, edits)} ${texts.join(', ')}`;
}

function endOfColumns(tokens: readonly Token[]): Token | undefined {
  let depth = 0;
  return tokens.find(({ key }) => (key === '(' ? void depth++ : key === ')' && --depth === 0));
}

/** A physical table's definition, with its constraints named and its parents chosen for another one, in the layout `after`. */
export function definitionFor(
  layout: Layout,
  definition: string,
  from: DdlTarget,
  to: DdlTarget,
  after = layout,
): string {
  const source = nodeAt(from.table, from.shard).source;
  const isCopy = to.table === from.table;
  const rewrite = (whole: string, lead: string, printed: string): string => {
    const name = unquoted(printed);
    if (lead.endsWith('REFERENCES ')) {
      if (name === from.physical) return lead + quoteName(to.physical);
      const parent = layout.ownerOf({ source, table: name })?.name ?? name;
      return isCopy ? whole : lead + quoteName(parentFor(after, to, parent, from.table.name));
    }
    const logical = logicalConstraintName(from.table, name, from.physical);
    // An index has a name of its own, unless it took its foreign key's.
    if (lead.endsWith('KEY ')) return isCopy ? whole : lead + quoteName(logical);
    return lead + quoteName(physicalConstraintName(from.table.name, logical, to));
  };
  const parents = new RegExp(`^( {2}CONSTRAINT .*?\\) REFERENCES )(${printedName.source})(?= )`, 'gm');
  const names = new RegExp(`^( {2}CONSTRAINT | {2}KEY )(${printedName.source})(?= )`, 'gm');
  const named = definition.replace(parents, rewrite).replace(names, rewrite);
  return followsParent(to.table) ? withShardColumn(named, to.shard) : withoutShardColumn(named);
}

/** The physical table that a foreign key leads to. `self` is the name by which the table would refer to itself. */
function parentFor(layout: Layout, { table, shard, physical }: DdlTarget, name: string, self: string): string {
  if (name === self) return physical;
  const { source } = nodeAt(table, shard);
  const parent = layout.tables.get(name);
  const nodes = parent?.nodes ?? [{ source: layout.firstSource.name, table: name }];
  const node = parent?.kind === 'split' ? nodes[shard] : nodes.find((each) => each.source === source);
  if (node?.source === source) return node.table;
  return refuse(
    `the foreign key from ${self} to ${name}, which could cross shards; ${crossingAdvice(table, name, parent?.kind)}`,
  );
}

/** A name that the table lacks is left for MySQL to report. */
function usedNameEdits({ usedConstraints, usedIndexes }: Ddl, { table, physical, definition }: DdlTarget): Edit[] {
  const keys = definition ? partsOf(definition).keys : [];
  const isConstraint = (kind: string): boolean => kind === 'foreign key' || kind === 'check';
  const edit = (used: Name, candidates: typeof keys): Edit[] => {
    const logical = (name: string): string => logicalConstraintName(table, name, physical);
    // Release 0.2 kept 48 characters of a name.
    const spellings = [used.value, constraintStem(used.value), used.value.slice(0, 48)];
    const [key] = spellings.flatMap((wanted) =>
      candidates.filter(({ name }) => sameName(name, wanted) || sameName(logical(name), wanted)),
    );
    return key ? [replacing(used, quoteName(key.name))] : [];
  };
  const [constraints, indexes] = [true, false].map((wanted) =>
    keys.filter(({ kind }) => isConstraint(kind) === wanted),
  );
  return [
    ...usedConstraints.flatMap((used) => edit(used, constraints ?? [])),
    ...usedIndexes.flatMap((used) => edit(used, indexes ?? [])),
  ];
}
