import { readDefinition } from '../../../mysql/definition.js';
import { restoringClauses } from '../../../mysql/definition-parts.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { listTables } from '../../../mysql/schema.js';
import { sleep } from '../../../waiting.js';
import { createRecords, storingSql } from '../../catalog/records.js';
import type { Node, TableRecord } from '../../catalog/table.js';
import { leaseMs } from '../../fencing/freshness.js';
import { fenceRetired } from './dropped-layouts.js';
import { release } from './hold.js';
import { ddlHooks } from './hook-list.js';
import { digestOf, type Job, type Step } from './job.js';
import { scratchPrefix } from './scratch-table.js';

/** Finishes a job or undoes it, from wherever it has stopped. Each part is safe to run again. */
export async function endJob(job: Job): Promise<void> {
  const { catalog } = job.context;
  const [first] = job.state.steps;
  if (job.state.stage === 'trying' && first && (await hasRun(job, first))) await job.save({ stage: 'decided' });
  const outcome = job.state.stage === 'trying' ? 'undone' : 'applied';
  await (outcome === 'applied' ? finish(job) : onEachSource(job, (source) => undo(job, source)));

  const touched = [...new Set(job.state.touched)];
  for (const name of touched) await catalog.records.touch(name);
  await catalog.refresh();
  for (const change of job.state.changes)
    for (const hook of ddlHooks) await hook.finish?.(change, outcome, job.context);
}

async function finish(job: Job): Promise<void> {
  if (job.state.stage === 'decided') {
    await onEachSource(job, async (source) => {
      for (const step of job.state.steps.filter(isOn(source))) if (!(await hasRun(job, step))) await job.follow(step);
      await drop(job, source, job.state.dropped);
    });
    for (const change of job.state.changes)
      for (const hook of ddlHooks) await hook.beforeRelease?.(change, job.context);
    await record(job);
  }
  for (const retired of job.state.retired) await fenceRetired(job.context.sources, retired);
  if (job.state.outwaitsRouters) await sleep(leaseMs);
  await onEachSource(job, async (source) => {
    await dropScratch(job, source);
    await release(job, source, 'becomes');
  });
}

async function undo(job: Job, source: string): Promise<void> {
  for (const shard of job.state.originals.filter(isOn(source))) {
    const current = await definitionOf(job, shard);
    const clauses = current ? restoringClauses(shard.definition, current) : [];
    if (clauses.length > 0)
      await job.run(shard, `ALTER TABLE ${quoteName(shard.table)} ${clauses.join(', ')}`, job.keepingOldRows);
  }
  await release(job, source, 'table');
  await drop(job, source, job.state.created);
  await dropScratch(job, source);
}

/** Changes the records and the job's stage in one transaction, so that a swap is made exactly once. */
async function record(job: Job): Promise<void> {
  const { records, forgotten, retired } = job.state;
  const names = [...forgotten, ...records.map(({ name }) => name)].map(quoteValue).join(', ');
  if (!names) return job.save({ stage: 'recorded' });
  const { catalog, sources } = job.context;
  const [{ ms }] = await sources.first.control<[{ ms: string }]>('SELECT CAST(@@timestamp * 1000 AS UNSIGNED) AS ms');
  const alongside: string[] = [];
  for (const change of job.state.changes)
    for (const hook of ddlHooks) alongside.push(...((await hook.withRecords?.(change, job.context)) ?? []));
  // Gap locks would let the jobs of two new tables deadlock.
  await job.onFirstSource(`${createRecords}; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN;
    SELECT name FROM segmint_layouts WHERE name IN (${names}) FOR UPDATE`);
  const stored = await catalog.records.readAll();
  const writes = records.map(({ name, from, fields }) => {
    const entries = Object.entries({ ...(from === undefined ? {} : stored.get(from)), ...fields, name });
    const version = (stored.get(name)?.version ?? Number(ms)) + 1;
    const merged = { ...Object.fromEntries(entries.filter(([, value]) => value !== null)), version };
    return storingSql(merged as TableRecord);
  });
  await job.save(
    {
      stage: 'recorded',
      retired: retired.map((each) => ({ ...each, version: stored.get(each.name)?.version ?? each.version })),
    },
    [`DELETE FROM segmint_layouts WHERE name IN (${names})`, ...writes, ...alongside].join('; '),
  );
}

/** A source that is down does not keep the others waiting. */
async function onEachSource(job: Job, work: (source: string) => Promise<void>): Promise<void> {
  const { held, created, originals, steps, dropped, scratchSources } = job.state;
  const nodes = [...held, ...created, ...originals, ...steps, ...dropped];
  const errors: unknown[] = [];
  for (const source of new Set([...nodes.map((node) => node.source), ...scratchSources]))
    await work(source).catch((error) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}

async function hasRun(job: Job, step: Step): Promise<boolean> {
  if (step.before === undefined) return false;
  return digestOf((await definitionOf(job, step)) ?? '') !== step.before;
}

async function definitionOf(job: Job, { source, table }: Node): Promise<string | undefined> {
  await job.links.reach(source);
  return readDefinition(job.context.sources.get(source), table);
}

async function dropScratch(job: Job, source: string): Promise<void> {
  if (!job.state.scratchSources.includes(source)) return;
  await job.links.reach(source);
  const names = [...(await listTables(job.context.sources.get(source)))];
  const nodes = names.filter((name) => name.startsWith(scratchPrefix(job))).map((table) => ({ source, table }));
  await drop(job, source, nodes);
}

async function drop(job: Job, source: string, nodes: readonly Node[]): Promise<void> {
  const names = nodes.filter(isOn(source)).map(({ table }) => quoteName(table));
  if (names.length > 0)
    await job.links.run(source, `DROP TABLE IF EXISTS ${names.join(', ')}`, { foreign_key_checks: '0' });
}

function isOn(source: string): (node: Node) => boolean {
  return (node) => node.source === source;
}
