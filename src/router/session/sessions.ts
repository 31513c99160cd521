import { mysqlError } from '../../mysql/errors.js';

/** Who is at the other end of a session. */
export interface Client {
  /** As in the greeting, and as KILL takes it. */
  readonly id: number;
  readonly user?: string | undefined;
  readonly host?: string | undefined;
  /** The same for the sessions of one login, such as a token's. */
  readonly owner?: unknown;
  /** Closes the client's connection. */
  disconnect?(): void;
}

/** A session as the others see it. */
export interface Peer {
  readonly client: Client;
  readonly isReadOnly: boolean;
  /** The statement under way. */
  readonly sql: string | undefined;
  /** When that began, or the last one did. */
  readonly sinceMs: number;
  /** The first source's thread that holds its named locks. */
  readonly lockThreadId: number | undefined;
  cancel(): void;
}

const maxId = 2 ** 31 - 1;

/** A router's open sessions. Their numbers have nothing to do with those of the sources' threads. */
export class Sessions {
  readonly #open = new Map<number, Peer>();
  /** A client may send KILL to another router than the one that it means, which should then find nobody. */
  #lastId = Math.floor((Math.random() * maxId) / 2);

  nextId(): number {
    do this.#lastId = (this.#lastId % maxId) + 1;
    while (this.#open.has(this.#lastId));
    return this.#lastId;
  }

  add(peer: Peer): void {
    this.#open.set(peer.client.id, peer);
  }

  delete(peer: Peer): void {
    if (this.#open.get(peer.client.id) === peer) this.#open.delete(peer.client.id);
  }

  get all(): Peer[] {
    return [...this.#open.values()];
  }

  seenBy(viewer: Peer): Peer[] {
    return this.all.filter((peer) => mayReach(viewer, peer));
  }

  kill(killer: Peer, id: number, onlyQuery: boolean): void {
    const peer = this.#open.get(id);
    if (!peer) throw mysqlError('ER_NO_SUCH_THREAD', `Unknown thread id: ${id}`);
    if (!mayReach(killer, peer)) throw mysqlError('ER_KILL_DENIED_ERROR', `You are not owner of thread ${id}`);
    peer.cancel();
    if (!onlyQuery) peer.client.disconnect?.();
    if (peer === killer) throw interrupted();
  }
}

export function interrupted(): Error {
  return mysqlError('ER_QUERY_INTERRUPTED', 'Query execution was interrupted');
}

function mayReach(viewer: Peer, peer: Peer): boolean {
  return !viewer.isReadOnly || (peer.isReadOnly && peer.client.owner === viewer.client.owner);
}
