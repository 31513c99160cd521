import type { Link } from '../backend/link.js';
import type { Source } from '../backend/source.js';
import type { Sources } from '../backend/sources.js';
import { withDeadline } from '../../waiting.js';

/** Longer than any lock wait of those who ask. */
const patienceMs = 1500;

/** For work that would like every source, but must not wait for one that has stopped answering. */
export class Presence {
  readonly #sources: Sources;
  readonly #silent = new Set<string>();
  readonly #calling = new Set<string>();

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  /** The sources that are worth asking, in order of name. */
  among(sources: Sources): Source[] {
    return sources.all.filter(({ name }) => !this.#silent.has(name)).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Fails if the source does not answer soon. It is then left out until it answers again. */
  async ask<T>(source: string, asked: Promise<T>): Promise<T> {
    let answered = false;
    try {
      return await withDeadline(patienceMs, () => asked.finally(() => (answered = true)));
    } finally {
      if (!answered) this.#silent.add(source);
      if (!answered) this.callSilent();
    }
  }

  /** A connection, unless the source is down. */
  borrow(source: Source, lane: 'held' | 'control'): Promise<Link | undefined> {
    const acquired = source.acquire(lane);
    return this.ask(source.name, acquired).catch(() => void releaseWhenGiven(acquired));
  }

  /** The answers of the sources that give one, by name. */
  async askAll<T>(question: (source: Source) => Promise<T>): Promise<Map<string, T>> {
    const answers = new Map<string, T>();
    const ask = async (source: Source): Promise<unknown> =>
      answers.set(source.name, await this.ask(source.name, question(source)));
    await Promise.allSettled(this.among(this.#sources).map(ask));
    return answers;
  }

  callSilent(): void {
    for (const name of this.#silent) {
      if (this.#calling.has(name)) continue;
      this.#calling.add(name);
      void this.#sources
        .get(name)
        .control('DO 1')
        .then(() => this.#silent.delete(name))
        .catch(() => {})
        .finally(() => this.#calling.delete(name));
    }
  }
}

/** For a connection that is no longer waited for. */
function releaseWhenGiven(acquired: Promise<Link>): void {
  acquired.then(
    (link) => link.release(),
    () => {},
  );
}
