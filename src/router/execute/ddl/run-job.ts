import { messageOf } from '../../../errors.js';
import { quoteValue } from '../../../mysql/quote.js';
import { type JournalEntry, readJournal } from '../../catalog/ddl-journal.js';
import { dropTables } from './drop-tables.js';
import { endJob } from './end-job.js';
import type { DdlContext } from './hooks.js';
import { Job, type JobState } from './job.js';
import { DdlLinks } from './links.js';

/** Gives `work` a job on tables that `links` have locked. What `work` leaves undecided is undone. */
export async function runJob<T>(
  context: DdlContext,
  links: DdlLinks,
  names: readonly string[],
  work: (job: Job) => Promise<T>,
): Promise<T> {
  const job = new Job(context, links, names);
  let result: T;
  try {
    result = await work(job);
  } catch (error) {
    // What can't be ended now is left to recovery.
    const ended = await conclude(job).then(
      () => true,
      () => false,
    );
    throw explained(error, job, ended);
  }
  await conclude(job).catch((error) => Promise.reject(explained(error, job, false)));
  return result;
}

/** Ends a job that its router has left. False while somebody holds its tables. */
export async function recoverJob(context: DdlContext, { names }: JournalEntry): Promise<boolean> {
  const links = await DdlLinks.lock(context.sources, names);
  if (!links) return false;
  try {
    const { first } = context.sources;
    const left = (await readJournal(first)).filter((entry) => entry.names.every((name) => names.includes(name)));
    const jobs: Job[] = [];
    for (const entry of left) {
      const [row] = await first.control<[{ state: string }]>(`SELECT state FROM segmint_ddl WHERE ${rowOf(entry)}`);
      jobs.push(new Job(context, links, entry.names, { id: entry.id, state: JSON.parse(row.state) as JobState }));
    }
    // The job of a temporary table ends before the one that it serves.
    for (const job of jobs.toSorted((a, b) => a.state.temporary.length - b.state.temporary.length)) {
      links.settings = job.state.settings;
      await conclude(job);
    }
    return true;
  } finally {
    await links.close();
  }
}

async function conclude(job: Job): Promise<void> {
  if (!job.saved) return;
  const { context, links } = job;
  await endJob(job);
  for (const name of job.state.temporary) {
    const table = context.catalog.layout.tables.get(name);
    if (table) await runJob(context, links, job.names, (inner) => dropTables(inner, [table], true));
  }
  await job.onFirstSource(`DELETE FROM segmint_ddl WHERE ${rowOf(job)}`);
}

function rowOf({ id }: { id: string }): string {
  return `id = ${quoteValue(id)}`;
}

function explained(error: unknown, job: Job, ended: boolean): unknown {
  if (!(error instanceof Error)) return error;
  let message = messageOf(error);
  for (const [name, alias] of job.aliases) message = message.replaceAll(name, () => alias);
  message = message.replace(/__p\d+\b/g, '');
  const { stage } = job.state;
  if (stage !== 'trying') message += `. The statement ${ended ? 'has taken' : 'will take'} effect all the same`;
  return Object.assign(error, { message }, 'sqlMessage' in error && { sqlMessage: message });
}
