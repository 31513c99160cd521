import { hasCode, SegmintError } from '../../errors.js';
import { refuse } from '../../router/shard-io.js';

/** Gathers all that stands in a job's way, so that one run names it all. */
export class Blockers {
  readonly #byMessage = new Map<string, SegmintError>();

  add(error: SegmintError): void {
    this.#byMessage.set(error.message, error);
  }

  get all(): SegmintError[] {
    return [...this.#byMessage.values()];
  }

  refuse(construct: string): Promise<void> {
    return this.check(() => refuse(construct));
  }

  /** Notes a check's refusal, or the outage that kept it from being made. */
  async check(work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof SegmintError) || hasCode(error, 'SEGMINT_CLOSED')) throw error;
      this.add(error);
    }
  }

  /** Several come as one error, with the code of the first. */
  throwIfAny(table: string): void {
    const [first, second] = this.#byMessage.values();
    if (!first) return;
    if (!second) throw first;
    const lines = [...this.#byMessage.keys()].map((message) => `\n- ${message}`);
    throw new SegmintError(first.code, `${lines.length} things block the reshard of ${table}:${lines.join('')}`);
  }
}
