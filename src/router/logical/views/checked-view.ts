import type { Layout } from '../../catalog/layout.js';
import { refuse } from '../../refuse.js';
import type { Dml } from '../../sql/ast.js';
import { parseView } from '../../sql/parse-view.js';
import { findAll } from '../../sql/walk.js';
import { queryOf, viewsIn } from './view-query.js';

/** The outermost view WITH CHECK OPTION that an INSERT or UPDATE may write through. */
export function checkedViewOf(root: Dml, layout: Layout): string | undefined {
  if (layout.views.size === 0 || root.kind === 'query' || root.kind === 'delete') return undefined;
  const targets = root.kind === 'insert' ? [root.table] : findAll(root.from, 'table');
  const views = new Set(viewsIn(root, layout).flatMap(([ref, view]) => (targets.includes(ref) ? view : [])));
  const checked: string[] = [];
  for (const view of views) {
    const definition = parseView(view.definition);
    const query = queryOf(definition).root;
    const from = query.body.kind === 'select' ? findAll(query.body.from, 'table') : [];
    const beneath = viewsIn(query, layout).flatMap(([ref, each]) => (from.includes(ref) ? each : []));
    if (definition.checkOption === 'LOCAL' && beneath.length > 0)
      refuse(`writing through ${view.name}, which has a LOCAL CHECK OPTION over another view`);
    if (definition.checkOption) checked.push(view.name);
    else for (const each of beneath) views.add(each);
  }
  if (checked.length > 1) refuse(`an UPDATE that joins ${checked.join(' and ')}, which have WITH CHECK OPTION`);
  return checked[0];
}
