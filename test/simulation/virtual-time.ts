const REPLACED = [
  'setTimeout',
  'clearTimeout',
  'setInterval',
  'clearInterval',
  'setImmediate',
  'performance',
  'AbortController',
];

class Timer {
  constructor(dueMs, callback, everyMs) {
    this.dueMs = dueMs;
    this.callback = callback;
    this.everyMs = everyMs;
  }
  unref() {
    return this;
  }
}

/** The real one takes longer to make than a statement takes to run. */
class PlainAbortController {
  signal = this;
  aborted = false;
  reason;
  #listeners = [];

  abort(reason) {
    if (this.aborted) return;
    Object.assign(this, { aborted: true, reason });
    for (const listener of this.#listeners.splice(0)) listener();
  }
  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }
  addEventListener(_, listener) {
    this.#listeners.push(listener);
  }
  removeEventListener(_, listener) {
    this.#listeners = this.#listeners.filter((other) => other !== listener);
  }
}

/**
 * Replaces the global timers until `uninstall`. A fake-timer library waits for a turn of the real event loop after
 * each timer, which was most of a seed's time. This waits only for the promises.
 */
export class VirtualTime {
  nowMs = 0;
  /** By falling due time, so that the next is the last. */
  #timers = [];
  #real = REPLACED.map((name) => [name, Object.getOwnPropertyDescriptor(globalThis, name)]);

  constructor() {
    const clear = (timer) => {
      const index = timer ? this.#timers.indexOf(timer) : -1;
      if (index >= 0) this.#timers.splice(index, 1);
    };
    const fakes = {
      setTimeout: (callback, ms) => {
        const timer = new Timer(this.nowMs, callback);
        timer.refresh = () => {
          clear(timer);
          return this.#add(Object.assign(timer, { dueMs: this.nowMs + Math.max(1, ms) }));
        };
        return timer.refresh();
      },
      setInterval: (callback, ms) => this.#add(new Timer(this.nowMs + ms, callback, ms)),
      setImmediate: (callback) => this.#add(new Timer(this.nowMs, callback)),
      clearTimeout: clear,
      clearInterval: clear,
      AbortController: PlainAbortController,
      performance: { now: () => this.nowMs },
    };
    for (const name of REPLACED) Object.defineProperty(globalThis, name, { value: fakes[name], configurable: true });
  }

  uninstall() {
    for (const [name, descriptor] of this.#real) Object.defineProperty(globalThis, name, descriptor);
  }

  /** Lets `ms` pass, or less if `isDone` says so. */
  async pass(ms, isDone = () => false) {
    const endMs = this.nowMs + ms;
    await null;
    for (;;) {
      // Asked for from within a promise's callback, a tick comes after every other such callback.
      await new Promise(process.nextTick);
      if (isDone()) return;
      if (!(this.#timers.at(-1)?.dueMs <= endMs)) break;
      const timer = this.#timers.pop();
      this.nowMs = timer.dueMs;
      if (timer.everyMs) this.#add(Object.assign(timer, { dueMs: this.nowMs + timer.everyMs }));
      timer.callback();
    }
    this.nowMs = endMs;
  }

  /** Lets time pass until the promise has settled. */
  async settle(promise, limitMs = 40_000) {
    let isSettled = false;
    const note = () => (isSettled = true);
    promise.then(note, note);
    await this.pass(limitMs, () => isSettled);
    if (!isSettled) throw new Error('A call hangs');
    return promise;
  }

  #add(timer) {
    let index = this.#timers.length;
    while (index > 0 && this.#timers[index - 1].dueMs <= timer.dueMs) index--;
    this.#timers.splice(index, 0, timer);
    return timer;
  }
}
