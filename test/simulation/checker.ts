import { Ledger } from '../support/ledger.ts';

/** Sees only calls and their results, and holds them to the promises of docs/guarantees.md. */
export class Checker {
  violations = [];
  pending = 0;
  issued = 0;
  #ledgers = new Map();
  /** For a node's view of a stream, or everyone's view of an ordered one: what later calls must exceed. */
  #above = new Map();
  #excused = new Set();

  /** `stream` is a tag's settings, or `{ tag: 'snowflakes' }`. `call` gives ranges. Gives whether it succeeded. */
  async watch(node, { tag, ordered, max }, count, call) {
    const scope = ordered ? tag : `${tag} on ${node.name}`;
    let last = this.#above.get(scope) ?? -1n;
    this.pending++;
    try {
      const ranges = await call();
      const got = ranges.reduce((sum, range) => sum + range.count, 0);
      if (got !== count) this.violations.push(`${scope}: got ${got} IDs, not ${count}`);
      if (this.#excused.has(tag)) return true;
      if (!this.#ledgers.has(tag)) this.#ledgers.set(tag, new Ledger());
      for (const range of ranges) {
        if (range.first <= last) this.violations.push(`${scope}: ${range.first} does not rise above ${last}`);
        last = range.first + BigInt(range.count - 1);
        this.#ledgers.get(tag).addRange(range.first, range.count, node.name);
      }
      if (last > max) this.violations.push(`${scope}: ${last} is past the max`);
      this.#raise(scope, last);
      this.issued += count;
      return true;
    } catch (error) {
      const expected = ['SEGMINT_UNAVAILABLE', 'SEGMINT_CLOSED', 'SEGMINT_EXHAUSTED', 'SEGMINT_UNKNOWN_TAG'].includes(
        error.code,
      );
      if (!expected) this.violations.push(`${scope}: ${error.stack}`);
      node.lastError = error;
      return false;
    } finally {
      this.pending--;
    }
  }

  advanced(node, tag, to) {
    this.#raise(`${tag} on ${node.name}`, to - 1n);
  }

  /** After a restore that the guarantees say they don't cover, nothing more is promised of this tag. */
  excuse(tag) {
    this.#excused.add(tag);
  }

  isExcused(tag) {
    return this.#excused.has(tag);
  }

  finish() {
    if (this.pending > 0) this.violations.push(`${this.pending} calls hang`);
    for (const [tag, ledger] of this.#ledgers) {
      this.violations.push(...ledger.duplicates().map((duplicate) => `${tag}: duplicate ${duplicate}`));
    }
    return this.violations;
  }

  #raise(scope, id) {
    if (id > (this.#above.get(scope) ?? -1n)) this.#above.set(scope, id);
  }
}
