import type { Connection } from 'oracledb';
import { abortable } from '../../waiting.js';
import { MAX_CONNECTIONS } from './dialect.js';

/**
 * In thin mode the driver's own pool takes back a connection that it is told to drop, and a call to a silent server
 * keeps its place there for good. This one forgets a connection the moment that its work fails.
 */
export class OraclePool {
  readonly #connect: () => Promise<Connection>;
  readonly #idle: Connection[] = [];
  /** In order of arrival. Each leaves when its signal aborts, at the latest. */
  readonly #waiting = new Set<() => void>();
  #free = MAX_CONNECTIONS;
  #closed = false;

  constructor(connect: () => Promise<Connection>) {
    this.#connect = connect;
  }

  async use<T>(signal: AbortSignal, work: (connection: Connection) => Promise<T>): Promise<T> {
    await this.#takePlace(signal);
    const connection = Promise.resolve(this.#idle.pop() ?? this.#connect());
    let reusable = false;
    try {
      const open = await abortable(connection, signal);
      const result = await abortable(work(open), signal);
      reusable = !this.#closed;
      if (reusable) this.#idle.push(open);
      return result;
    } finally {
      if (!reusable) connection.then((open) => open.close()).catch(() => {});
      this.#leavePlace();
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    const closing = Promise.all(this.#idle.splice(0).map((connection) => connection.close()));
    await abortable(closing, AbortSignal.timeout(500)).catch(() => {});
  }

  async #takePlace(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.#free > 0) return void this.#free--;
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => (this.#waiting.delete(admit), reject(signal.reason));
      const admit = (): void => (signal.removeEventListener('abort', leave), resolve());
      this.#waiting.add(admit);
      signal.addEventListener('abort', leave, { once: true });
    });
  }

  #leavePlace(): void {
    const [admit] = this.#waiting;
    if (!admit) return void this.#free++;
    this.#waiting.delete(admit);
    admit();
  }
}
