import { quoteName } from '../../mysql/quote.js';
import { type Node, nodeAt } from '../catalog/table.js';
import type { Bound } from '../sql/bound.js';
import type { Edit } from '../sql/splice.js';
import type { Ref } from './analysis.js';
import type { Prepared } from './prepared.js';
import { routeOf, type Routes } from './routes.js';

/** A whole statement as one source can be shown it, to be checked or prepared but not run. */
export interface Trial {
  readonly source: string;
  readonly edits: readonly Edit[];
  /** Whether a table has no shard there, and so is a stand-in with no types or keys. */
  readonly hasStandIn: boolean;
}

/**
 * Each table is one of its shards, bare, since MySQL judges by its keys. Those that the statement needs come first: another
 * source may be down, and a plan over other shards may stop at finding no row. `lead` is the table that matters most.
 */
export function planTrial(bound: Bound, prepared: Prepared, routes: Routes, lead?: Ref): Trial {
  const { refs } = prepared.analysis;
  const routed = (ref: Ref): Node[] => routeOf(routes, ref).map((shard) => nodeAt(ref.table, shard));
  const sources = (lead ? [lead] : refs).flatMap(routed).map((node) => node.source);
  const holdsAll = (name: string): boolean =>
    refs.every(({ table }) => table.nodes.some((node) => node.source === name));
  const holdsRows = (name: string): boolean => refs.every((ref) => routed(ref).some((node) => node.source === name));
  const candidates = [...new Set(sources), ...(lead ? [] : [prepared.firstSource])];
  const source = candidates.find(holdsRows) ?? candidates.find(holdsAll) ?? sources[0] ?? prepared.firstSource;
  // A table that is named twice gets the same shard twice, since MySQL refuses some such statements.
  const placeOf = ({ table }: Ref): Node | string => {
    const uses = refs.filter((ref) => ref.table === table);
    const node = [...uses.flatMap(routed), ...table.nodes].find((each) => each.source === source);
    const columns = table.schema?.columns.map(({ name }) => `NULL AS ${quoteName(name)}`).join(', ') ?? 'NULL';
    return node ? { source, table: node.table } : `(SELECT ${columns})`;
  };
  const edits = prepared.rewriter.edits(bound, new Map(refs.map((ref) => [ref, placeOf(ref)])));
  return { source, edits, hasStandIn: !holdsAll(source) };
}
