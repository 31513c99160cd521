// A turn of the event loop goes in stages: it reads every socket that is ready, works on what came, and writes. The same
// code then runs many times in a row, which takes a fifth to a third less CPU time than one request after another.
// A setImmediate for each would lose most of that.

type Job = () => void;

class Stage {
  readonly #next: Stage | undefined;
  #jobs: Job[] = [];
  #isDue = false;

  constructor(next?: Stage) {
    this.#next = next;
  }

  readonly add = (job: Job): void => {
    this.#jobs.push(job);
    if (!this.#isDue) this.#schedule();
  };

  /** Promises settle between two immediates, so each stage finds what the one before it has led to. */
  #schedule(): void {
    this.#isDue = true;
    setImmediate(this.#run);
    if (this.#next) this.#next.#schedule();
  }

  readonly #run = (): void => {
    const jobs = this.#jobs;
    this.#jobs = [];
    this.#isDue = false;
    for (const job of jobs) job();
  };
}

const writes = new Stage();
const batches = new Stage(writes);
const work = new Stage(batches);

/** Runs a job once this turn has read every socket that was ready. */
export const afterReads = work.add;
/** Runs a job once that work has asked for all that it needs, so that it can be asked for together. */
export const beforeWrites = batches.add;
/** Runs a write at the end of this turn, back to back with the others. */
export const atEndOfTurn = writes.add;
