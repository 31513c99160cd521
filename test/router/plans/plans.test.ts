import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import t from 'tap';
import { planFiles, planOf, statementsIn, withPlans } from './print.ts';

/** Where a value holds a function or a promise. Key types and the bound statement belong to earlier layers. */
function behaviourIn(value, path = 'plan', seen = new Set()) {
  if (typeof value === 'function' || value instanceof Promise) return [path];
  if (typeof value !== 'object' || value === null || seen.has(value)) return [];
  seen.add(value);
  if (/^(ShardKey|Bound)$/.test(value.constructor?.name) || 'fits' in value) return [];
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return entries.flatMap(([name, each]) => behaviourIn(each, `${path}.${name}`, seen));
}

for (const file of planFiles) {
  t.test(basename(file), async (t) => {
    const text = readFileSync(file, 'utf8').replaceAll('\r\n', '\n');
    t.equal(withPlans(text), text, 'if a change is meant, run: npm run plans');
    const planned = statementsIn(text).filter((sql) => !/^ {4}(SEGMINT|ER)_/.test(text.split(`${sql}\n`)[1]));
    t.ok(planned.length > 0);
    t.same(
      planned.flatMap((sql) => behaviourIn(planOf(sql))),
      [],
      'a plan is data',
    );
  });
}
