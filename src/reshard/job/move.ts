import { invariant } from '../../errors.js';
import type { ReshardSource } from '../../mysql/reshard-connection.js';
import { type Job, moveIdOf, type Node, type Phase, type ShardIo, type Table } from '../../router/shard-io.js';

/** The jobs of the tables that share a cutover, as of one version of their records. They are always in one phase. */
export class Move {
  readonly io: ShardIo;
  /** In order of name. */
  readonly jobs: readonly Job[];
  readonly first: Job;

  /** `tables` are all of its members, whether they are recorded or only proposed. */
  constructor(io: ShardIo, tables: readonly Table[]) {
    this.io = io;
    this.jobs = tables.map((table) => io.jobOf(table, tables));
    const [first] = this.jobs;
    invariant(first, 'a move has a table');
    this.first = first;
  }

  get id(): string {
    return moveIdOf(this.first.state);
  }

  get phase(): Phase {
    return this.first.state.phase;
  }

  get tables(): Table[] {
    return this.jobs.map(({ table }) => table);
  }

  /** For messages. */
  get name(): string {
    return this.tables.map(({ name }) => name).join(', ');
  }

  /** In the order to lock them in. */
  get sources(): ReshardSource[] {
    return this.first.sources(this.jobs.flatMap(({ nodes }) => nodes));
  }

  get oldSources(): ReshardSource[] {
    return this.first.sources(this.jobs.flatMap(({ state }) => state.from));
  }

  get oldShards(): { job: Job; shard: number; node: Node }[] {
    return this.jobs.flatMap((job) => job.state.from.map((node, shard) => ({ job, shard, node })));
  }

  /** Opens the fences that a cutover closed and then gave up. */
  reopenFences(sources = this.sources): Promise<void> {
    return this.first.reopenFences(sources);
  }
}
