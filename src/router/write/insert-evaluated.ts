import { sameName } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import type { Answer } from '../backend/link.js';
import { atomically, type Call, type LegacyPlan, withOneClock } from '../execute/call.js';
import { combine } from '../execute/header.js';
import type { Prepared } from '../plan/prepared.js';
import { refuse } from '../refuse.js';
import type { Column, Expr, Insert } from '../sql/ast.js';
import { callsAny, volatileFunctions } from '../sql/functions.js';
import { findAll, walk } from '../sql/walk.js';
import { Conversions } from './conversions.js';
import { mayDiffer, takesVolatileDefault } from './copies.js';
import { columnsOf } from './insert-syntax.js';
import { evaluate } from './literals.js';
import { lockingEdits } from './locking-reads.js';
import { usesClock } from './one-clock.js';
import { divides, holdsText, refuseQuotientAsText } from './quotients.js';

/** The parts of an INSERT that its shards can't work out, or that its copies would work out differently. */
export function partsToEvaluate({ statement, analysis }: Prepared<Insert>): Expr[] {
  const { root } = statement;
  const ref = analysis.refs[0]!;
  const isForeign = (expr: object): boolean =>
    findAll(expr, 'table').length > 0 || (ref.table.kind === 'broadcast' && mayDiffer(expr));
  const isAliased = (column: Column): boolean =>
    !analysis.owners.has(column) &&
    (column.table
      ? column.table.value === root.rowAlias?.name
      : !!root.rowAlias?.columns?.some((name) => sameName(name, column.name)));
  const parts: Expr[] = [];
  if (root.onDuplicate.some((each) => takesVolatileDefault(ref.table, each)))
    refuse(`a default that differs between the copies of ${ref.table.name}`);
  if (!isForeign([root.rows, root.onDuplicate])) return parts;
  walk([root.rows, root.onDuplicate], (node) => {
    if (!isForeign(node)) return false;
    const inner = findAll(node, 'query').flatMap((query) => findAll(query, 'column'));
    const usesRow = findAll(node, 'column').some(
      (column) => analysis.owners.get(column) === ref || !inner.includes(column) || isAliased(column),
    );
    const holdsSet = node.kind === 'operation' && /^(EXISTS|ANY|ALL|(NOT )?IN)$/.test(node.operator);
    if (!usesRow) parts.push(node as Expr);
    else if (node.kind === 'subquery' || holdsSet || (node.kind === 'call' && volatileFunctions.has(node.name))) {
      refuse(`a subquery or changing function that uses the row being inserted into ${ref.table.name}`);
    }
    return usesRow;
  });
  return parts;
}

/** Works those parts out first, and then runs the INSERT with their values. */
export function planEvaluatedInsert(prepared: Prepared<Insert>, parts: readonly Expr[]): LegacyPlan {
  const { root } = prepared.statement;
  const locks = lockingEdits(root);
  const head = { start: root.start, end: root.rows[0]!.start };
  const tail = { start: root.rows.at(-1)!.end, end: root.end };
  // Each duplicate needs its own value of RAND() or the like.
  const groups = callsAny(root.onDuplicate, volatileFunctions) ? root.rows.map((row) => [row]) : [root.rows];
  const { table } = prepared.analysis.refs[0]!;
  const conversions = new Conversions(prepared);
  /** For each expression, the column that it goes into, and the whole of that column's value. */
  const places = new Map<object, [string | undefined, Expr]>();
  const place = (name: string | undefined, whole: Expr): void =>
    walk(whole, (node) => void places.set(node, [name, whole]));
  const names = columnsOf(root, table);
  for (const { values } of root.rows) for (const [at, value] of values.entries()) place(names[at], value);
  for (const { column, value } of root.onDuplicate) place(column.name, value);

  const insert = async (call: Call): Promise<Answer> => {
    const results: Answer[] = [];
    for (const rows of groups) {
      const spans = [head, { start: rows[0]!.start, end: rows.at(-1)!.end }, tail];
      const here = parts.filter(({ start }) => spans.some((span) => start >= span.start && start < span.end));
      const cells = await evaluate(
        call,
        here.map((part) => call.text(part, locks)),
      );
      for (const [index, part] of here.entries()) {
        const [name, whole] = places.get(part)!;
        const column = columnOf(table.schema, name);
        if (holdsText(column) && divides(part)) refuseQuotientAsText(column, [cells[index]!]);
        conversions.checkPart(column, whole, part, [cells[index]!]);
      }
      const edits = here.map(({ start, end }, index) => ({ start, end, text: ` ${cells[index]!.sql} ` }));
      results.push(await call.run(spans.map((span) => call.text(span, edits)).join(''), call.options));
    }
    return combine(results);
  };
  const clock = usesClock(root, [table]);
  return {
    run: (call) => (clock ? withOneClock(call, call.shards.sources.first.name, insert) : atomically(call, insert)),
    explain: async (call) => ({
      plan: 'work out the values, then insert them',
      steps: (await call.explain(`SELECT ${parts.map((part) => call.text(part, locks)).join(', ')}`)).steps,
    }),
  };
}
