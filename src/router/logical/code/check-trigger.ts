import { sameName } from '../../../mysql/quote.js';
import { columnOf, type ColumnSchema } from '../../../mysql/schema.js';
import { shardColumn } from '../../../mysql/shard-column.js';
import { type Layout, unlistedTable } from '../../catalog/layout.js';
import type { Table } from '../../catalog/table.js';
import { type Tie, tiesOf } from '../../catalog/ties.js';
import { Analysis, type Ref } from '../../plan/analysis.js';
import { hasClockDefault, hasVolatileDefault } from '../../plan/column-defaults.js';
import { writtenRefs } from '../../plan/rewriter.js';
import { refuse } from '../../refuse.js';
import type { Dml, Expr } from '../../sql/ast.js';
import { clockFunctions, volatileFunctions } from '../../sql/functions.js';
import { parse, type Statement } from '../../sql/parse.js';
import { spliceText } from '../../sql/splice.js';
import { conjuncts, findAll, hasStar, unwrap } from '../../sql/walk.js';
import type { Names } from '../names.js';
import { assigned, type Code, type Part, refuseSettingVariables } from './code.js';
import { checkTablesOf, guardedColumns, homeOf, listedTable, spanningColumns } from './reach.js';

const rowNames = ['NEW', 'OLD'];

/** Refuses a trigger that would not do on each shard what it does on one table. `called` are the routines that it uses. */
export function checkTrigger(code: Code, table: Table, called: readonly Code[], names: Names): void {
  const title = `${code.title} on ${table.name}`;
  code.check(names);
  checkTablesOf(code, title, names, table.kind);
  for (const routine of called) checkTablesOf(routine, `${title} calls ${routine.title}`, names);
  const home = homeOf([code, ...called], title, names);
  if (home && table.nodes.some(({ source }) => source !== home.source))
    refuse(`${title}, which uses ${home.table}, a table that is only on source ${home.source}`);

  const guarded = guardedColumns(table);
  const isDerived = guarded.some((name) => name === '' || columnOf(table.schema, name)?.generated);
  for (const { verb, tokens } of code.parts) {
    // A procedure can set NEW through an OUT parameter.
    for (const target of verb === 'SET'
      ? assigned(tokens)
      : verb === 'CALL' && code.tokens.some(({ key }) => key === 'BEFORE')
        ? tokens
        : []) {
      const column = sameName(target.value, 'NEW') ? tokens[tokens.indexOf(target) + 2]?.value : undefined;
      if (column !== undefined && (isDerived || guarded.some((name) => sameName(name, column))))
        refuse(`${title}, which sets ${column} after the router has placed, numbered or checked the row`);
    }
  }
  refuseSettingVariables([code, ...called], title);
  if (table.kind === 'split') checkStaysOnShard(code, table, title, names.layout);
  if (table.kind === 'broadcast') checkCopiesAgree(code, called, table, title, names.layout);
}

function checkCopiesAgree(code: Code, called: readonly Code[], table: Table, title: string, layout: Layout): void {
  const tokens = [code, ...called].flatMap(({ bodyTokens }) => bodyTokens);
  const calling = (functions: ReadonlySet<string>): string | undefined =>
    tokens.find(
      ({ key }, at) => functions.has(key) && (tokens[at + 1]?.key === '(' || /^(CURRENT_|LOCALTIME|UTC_)/.test(key)),
    )?.value;
  const columns = code.parts.flatMap(({ written }) =>
    written.flatMap((used) => listedTable(used, layout)?.schema?.columns ?? []),
  );
  const isStamped = (column: ColumnSchema): boolean => column.stampedOnUpdate || hasClockDefault(column);
  const [timing, event] = code.tokens.slice(code.target.next).map(({ key }) => key);
  // These are the writes for which the router stops every source's clock.
  const hasOneClock = event !== 'DELETE' && (timing === 'BEFORE' || table.schema?.columns.some(isStamped));
  const varies =
    calling(volatileFunctions) ??
    columns.find(hasVolatileDefault)?.name ??
    (hasOneClock ? undefined : (calling(clockFunctions) ?? columns.find(isStamped)?.name));
  if (varies) refuse(`${title}, in which ${varies} could differ between the copies`);
}

/** Each split table must be placed like the trigger's own, and be used only where its key, or its link, equals the row's. */
function checkStaysOnShard(code: Code, own: Table, title: string, layout: Layout): void {
  const isOfRow = (given: Expr | undefined, row: string, name: string | undefined): boolean => {
    const expr = given && unwrap(given);
    return expr?.kind === 'column' && sameName(expr.table?.value, row) && sameName(expr.name, name);
  };
  const isRowKey = (expr: Expr): boolean => rowNames.some((row) => isOfRow(expr, row, own.shardKey));
  for (const part of code.parts) {
    const split = part.tables.filter((used) => listedTable(used, layout)?.kind === 'split');
    let unchecked = split.length;
    for (const statement of unchecked > 0 ? statementsIn(code.sql, part) : []) {
      const { root } = statement;
      const tables = findAll(root, 'table').map(
        (ref) => [ref, layout.tables.get(ref.name.value) ?? unlistedTable(ref.name.value, undefined, '')] as const,
      );
      const analysis = new Analysis(statement, new Map(tables));
      for (const ref of analysis.refs.filter(({ table }) => table.kind === 'split')) {
        const { table } = ref;
        unchecked--;
        // A dump makes a trigger before the tables that follow its own. It is checked again when they are made.
        if (!table.schema) continue;
        // A trigger outlives the time when there are no orphans.
        const ties = tiesOf(table.name === own.name ? own : { ...table, orphans: 'possible' }, own);
        const advised =
          ties.findLast((tie) => tie.flat().every(({ name }) => name !== shardColumn)) ??
          refuse(`${title}, which uses ${table.name}, a table that is not placed alike, nor its parent or child`);
        const isColumn = (expr: Expr | undefined, name: string): boolean =>
          expr?.kind === 'column' &&
          analysis.owners.get(expr) === ref &&
          sameName(expr.name, name) &&
          (expr.table !== undefined || !code.declares(expr.name));
        const valuesOf = (name: string): (Expr | undefined)[] =>
          ref.conditions
            .flatMap(conjuncts)
            .map(unwrap)
            .flatMap((test) => {
              const [left, right] = test.kind === 'operation' && test.operator === '=' ? test.operands.map(unwrap) : [];
              return isColumn(left, name) ? right : isColumn(right, name) ? left : [];
            });
        const isPinnedBy = (tie: Tie): boolean =>
          tie.every(([column, { name }]) => {
            const isRows = (value: Expr | undefined): boolean => rowNames.some((row) => isOfRow(value, row, name));
            return root.kind === 'insert' && root.table === ref.node
              ? insertedValues(root, table, column.name).every(isRows)
              : valuesOf(column.name).some(isRows);
          });
        if (!ties.some(isPinnedBy)) {
          const advice = advised.map(([column, { name }]) => `${column.name} to NEW.${name} or OLD.${name}`);
          refuse(`${title}, which could use rows of ${table.name} on other shards; tie ${advice.join(', and ')}`);
        }
        if (
          writtenRefs(root, analysis).some((each) => each === ref || !each) &&
          escapesKeys(root, ref, layout, isRowKey)
        )
          refuse(`${title}, which changes the shard key, the ID or a key that spans the shards of ${table.name}`);
      }
    }
    if (unchecked > 0) refuse(`${title}, whose use of ${split[0]?.name.value} the router can't follow`);
  }
}

function insertedValues(root: Dml & { kind: 'insert' }, { schema }: Table, column: string): (Expr | undefined)[] {
  const at =
    (root.columns ?? schema?.columns.filter(({ invisible }) => !invisible))?.findIndex(({ name }) =>
      sameName(name, column),
    ) ?? -1;
  const body = root.query?.body;
  if (!body) return root.rows.map(({ values }) => values[at]);
  const isPlain = body.kind === 'select' && !hasStar(body);
  return [isPlain ? body.items[at]?.expr : undefined];
}

function escapesKeys(root: Dml, { table }: Ref, layout: Layout, isRowKey: (expr: Expr) => boolean): boolean {
  if (root.kind === 'query') return false;
  const guarded = guardedColumns(table);
  const isDerived = guarded.some((name) => name === '' || columnOf(table.schema, name)?.generated);
  const assignments = root.kind === 'insert' ? root.onDuplicate : root.assignments;
  const changesGuarded = assignments.some(({ column, value }) =>
    sameName(column.name, table.shardKey)
      ? !isRowKey(value)
      : isDerived || guarded.some((name) => sameName(name, column.name)),
  );
  if (changesGuarded || root.kind === 'update') return changesGuarded;
  // A deletion may cascade.
  const reached = new Set([table]);
  for (const parent of root.kind === 'delete' || (root.kind === 'insert' && root.replace) ? reached : [])
    for (const child of layout.tables.values())
      if (child.schema?.foreignKeys.some((key) => key.parent === parent.nodes[0]?.table)) reached.add(child);
  return [...reached].some((each) => spanningColumns(each).length > 0);
}

/** A part that is a statement, or else the outermost queries in it. Variables after INTO are left out. */
function statementsIn(sql: string, { verb, tokens }: Part): Statement<Dml>[] {
  const parsed = (from: number, to: number): Statement<Dml> => {
    const into =
      tokens[from]?.key === 'SELECT' ? tokens.findIndex(({ key }, at) => key === 'INTO' && at > from && at < to) : -1;
    let last = into + 1;
    while (into >= 0 && tokens[last + 1]?.key === ',') last += 2;
    const edits = into < 0 ? [] : [{ start: tokens[into]?.start ?? 0, end: tokens[last]?.end ?? 0, text: '' }];
    return parse(
      spliceText(sql, edits, { start: tokens[from]?.start ?? 0, end: tokens[to - 1]?.end ?? 0 }),
    ) as Statement<Dml>;
  };
  if (/^(SELECT|WITH|INSERT|REPLACE|UPDATE|DELETE)$/.test(verb)) return [parsed(0, tokens.length)];
  const statements: Statement<Dml>[] = [];
  for (let at = 0; at < tokens.length; at++) {
    if (tokens[at]?.key !== 'SELECT') continue;
    const from = at;
    for (
      let depth = 0;
      at < tokens.length && depth >= 0;
      depth += tokens[++at]?.key === '(' ? 1 : tokens[at]?.key === ')' ? -1 : 0
    );
    statements.push(parsed(from, at));
  }
  return statements;
}
