import { quoteName } from '../../../mysql/quote.js';
import { editedSql } from '../../logical/edit-statement.js';
import { refuse } from '../../refuse.js';
import type { Column, Dml } from '../../sql/ast.js';
import { parseArguments } from '../../sql/parse-procedure.js';
import { parse, type Statement } from '../../sql/parse.js';
import { type Edit, replacing, spliceText } from '../../sql/splice.js';
import { type Token, tokenize } from '../../sql/tokenize.js';
import { findAll, walk } from '../../sql/walk.js';
import type { Variables } from '../variables.js';
import type { Local, Scope } from './scope.js';

export interface Rewritten {
  readonly sql: string;
  /** The locals that it may set, through their stand-ins. */
  readonly targets: readonly Local[];
}

/** Takes a value that has yet to be given the local's type. */
export function standInFor({ variable }: Local): string {
  return `${variable}$`;
}

/** A procedure's statement as a session can run it, with user variables in place of local ones. */
export function withLocals(given: string, scope: Scope, variables: Variables): Rewritten {
  const tokens = tokenize(given);
  const verb = tokens[0]?.key;
  const localAt = ({ kind, value }: Token): Local | undefined =>
    kind === 'word' || kind === 'quoted' ? scope.find('local', value) : undefined;
  const targets: Local[] = [];
  const asTarget = (local: Local): string => (targets.push(local), ` ${standInFor(local)} `);

  if (verb === 'CALL') {
    const args = parseArguments(given);
    const edits = localsIn(args, scope).map(([column, local]) =>
      replacing(column, args.includes(column) ? asTarget(local) : valueSql(local)),
    );
    return { sql: spliceText(given, edits), targets };
  }
  // These are the places where the parser takes no name.
  const listed = tokens.flatMap((token, at): Edit | [] => {
    const before = tokens[at - 1]?.key ?? '';
    const condition = before === 'SIGNAL' && scope.find('condition', token.value);
    if (condition) return replacing(token, `SQLSTATE ${condition.toUpperCase()}`);
    const local = localAt(token);
    if (!local) return [];
    if (verb === 'SIGNAL') return before === '=' ? replacing(token, local.variable) : [];
    const clause = wordBeforeList(tokens, at);
    if (clause === 'INTO' && /^(SELECT|WITH|\()$/.test(verb ?? '')) return replacing(token, asTarget(local));
    const isLimit = clause === 'LIMIT' || clause === 'OFFSET';
    return isLimit ? replacing(token, String(BigInt(variables.values.get(local.variable)?.text ?? 0))) : [];
  });
  const sql = spliceText(given, listed);
  if (verb === 'SIGNAL') return { sql, targets };

  const statement = parse(sql);
  const { root } = statement;
  if (root.kind === 'admin') {
    const query = tokens.findIndex(({ key }) => key === 'SELECT' || key === 'WHERE');
    const used = query < 0 ? undefined : tokens.slice(query).find(localAt);
    if (used) refuse(`the variable ${used.value} in ${verb}; give its value to a user variable first`);
    return { sql, targets };
  }
  const shown = new Set(findAll(root, 'select').flatMap(({ items }) => items.map(({ alias, expr }) => !alias && expr)));
  const edits = localsIn(root, scope).map(([column, local]) =>
    replacing(column, valueSql(local) + (shown.has(column) ? `AS ${quoteName(column.name)} ` : '')),
  );
  if (root.kind === 'control') return { sql: spliceText(sql, edits), targets };
  return { sql: editedSql(statement as Statement<Dml>, edits, variables.flavor), targets };
}

function wordBeforeList(tokens: readonly Token[], at: number): string | undefined {
  while (tokens[at - 1]?.key === ',') at -= 2;
  return tokens[at - 1]?.key;
}

/** A local variable hides a column of its name, except where only a column can stand. */
function localsIn(root: object, scope: Scope): [Column, Local][] {
  const real = new Set<object>();
  walk(root, (node) => {
    const assignments = node.kind === 'insert' ? node.onDuplicate : node.kind === 'update' ? node.assignments : [];
    const named = node.kind === 'call' && /^(VALUES?|DEFAULT)$/.test(node.name) ? node.args : [];
    const searched = node.kind === 'call' && node.name === 'MATCH' ? node.args.slice(0, -1) : [];
    const filled = node.kind === 'insert' ? (node.columns ?? []) : [];
    for (const each of [...assignments.map(({ column }) => column), ...named, ...searched, ...filled]) real.add(each);
  });
  return [...new Set(findAll(root, 'column'))].flatMap((column) => {
    const local = !column.table && !real.has(column) && scope.find('local', column.name);
    return local ? [[column, local] as [Column, Local]] : [];
  });
}

/** A user variable holds a date as text, and gives what is computed from a DECIMAL 30 decimals. */
function valueSql({ type, variable }: Local): string {
  const [, name, precision = ''] =
    /^(DATETIME|TIMESTAMP|DATE|TIME|DECIMAL|DEC|NUMERIC|FIXED)\b\s*(\([\d\s,]+\))?/i.exec(type) ?? [];
  const cast = name?.replace(/timestamp/i, 'DATETIME').replace(/^(dec|numeric|fixed)$/i, 'DECIMAL');
  return cast ? ` CAST(${variable} AS ${cast}${precision}) ` : ` ${variable} `;
}
