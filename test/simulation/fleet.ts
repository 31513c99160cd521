import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { Allocator } from '../../src/allocator/allocator.ts';
import { Store } from '../../src/store/store.ts';
import { FakeDatabase } from './fake-database.ts';
import { VirtualTime } from './virtual-time.ts';

const START_MS = Date.UTC(2027, 0, 1);
const silent = { info() {}, warn() {}, error() {} };

/** Runs `work` with a fleet on virtual time, and with seeded randomness. */
export async function withFleet(seed, work) {
  const [random, generator] = [Math.random, xoroshiro128plus(seed)];
  generator.jump();
  Math.random = () => (generator.next() >>> 0) / 2 ** 32;
  const time = new VirtualTime();
  try {
    return await work(new Fleet(time));
  } finally {
    time.uninstall();
    Math.random = random;
  }
}

/** Real allocators, each with clocks of its own, on one fake database. */
class Fleet {
  /** Those that are starting or running. */
  nodes = [];
  /** Every process that there has been. */
  all = [];
  /** Time that passed with every process suspended. */
  #frozenMs = 0;

  constructor(time) {
    this.time = time;
    this.database = new FakeDatabase(() => time.nowMs, START_MS);
  }

  get running() {
    return this.nodes.filter((node) => node.allocator);
  }

  /** Gives the node, which has an `allocator` or, if it could not start, an `error`. */
  async start({ drift = 1, wallOffsetMs = 0, ...options } = {}) {
    const node = this.#process({ wallOffsetMs });
    const clock = {
      wallMs: () => START_MS + this.time.nowMs + this.#frozenMs + node.wallOffsetMs,
      monotonicMs: () => this.time.nowMs * drift + this.#frozenMs + node.monotonicOffsetMs,
    };
    this.nodes.push(node);
    try {
      node.allocator = await Allocator.open(this.database.dialectFor(node), { logger: silent, ...options, clock });
      if (!this.nodes.includes(node)) void node.allocator.close();
    } catch (error) {
      node.error = error;
      this.nodes = this.nodes.filter((other) => other !== node);
    }
    return node;
  }

  stop(node, { dead = false } = {}) {
    node.dead = dead;
    node.stoppedMs = this.time.nowMs;
    this.nodes = this.nodes.filter((other) => other !== node);
    // A dead node's connections would only fail, again and again.
    if (dead) void node.allocator?.store.close();
    return node.allocator?.close();
  }

  /** Runs `work` on a store of its own, as a command does. */
  async command(work) {
    const store = await Store.open(this.database.dialectFor(this.#process({})), { logger: silent });
    return work(store).finally(() => store.close());
  }

  freeze(ms) {
    this.#frozenMs += ms;
    this.database.clockOffsetMs += ms;
  }

  #process(fields) {
    const node = { name: `node ${this.all.length + 1}`, cutOffUntilMs: 0, monotonicOffsetMs: 0, ...fields };
    this.all.push(node);
    return node;
  }
}
