import type { Answer } from '../../backend/link.js';
import type { Limits } from '../execution.js';
import { combine, type WriteHeader } from '../header.js';
import { refuseToHold, valueBytes } from './within-limits.js';

/** The IDs of millions of rows would take the memory that writing in parts has spared. */
export const maxListedIds = 100_000;

/** The answer to a write that is made part by part. */
export class Total {
  readonly #limits: Limits;
  #sum: Answer | undefined;
  #returnedBytes = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  get answer(): Answer {
    return this.#sum ?? combine([]);
  }

  add(answer: Answer): void {
    const [outcome] = answer;
    if (Array.isArray(outcome))
      for (const row of outcome) this.#returnedBytes += valueBytes + (Buffer.isBuffer(row) ? row.length : 0);
    if (!this.#sum) return void (this.#sum = answer);
    if (this.#returnedBytes > this.#limits.maxHeldBytes) refuseToHold(this.#limits);
    const room = maxListedIds - ((this.#sum[0] as WriteHeader).insertIds?.length ?? 0);
    (outcome as WriteHeader).insertIds?.splice(room);
    this.#sum = combine([this.#sum, answer]);
  }
}
