import type { Answer, Link, RowOptions } from '../backend/link.js';
import type { Source } from '../backend/source.js';
import { cteFinder } from '../logical/edit-statement.js';
import type { Bound } from '../sql/bound.js';
import { words } from '../sql/cursor.js';
import type { Statement } from '../sql/parse.js';
import { unknownCalls } from '../sql/portable.js';
import { findAll } from '../sql/walk.js';

const lockFunctions = words('GET_LOCK RELEASE_LOCK RELEASE_ALL_LOCKS');
const lockQuestions = words('IS_USED_LOCK IS_FREE_LOCK');
const mentionsLock = /_lock/i;

/** Whether it is a SELECT that takes or frees named locks, and needs nothing else from its connection. */
export function usesOnlyLocks({ sql, root }: Statement): boolean {
  if (root.kind !== 'query' || !mentionsLock.test(sql)) return false;
  const calls = unknownCalls(root);
  const others = calls.filter((name) => !lockQuestions.has(name));
  const isCte = cteFinder(root);
  return (
    others.length > 0 &&
    others.every((name) => lockFunctions.has(name)) &&
    findAll(root, 'table').every((ref) => !ref.schema && isCte(ref))
  );
}

/** A logical connection's named locks. They are held by a real connection to the first source, kept until `release`. */
export class NamedLocks {
  readonly #link: Link;

  static async open(source: Source): Promise<NamedLocks> {
    return new NamedLocks(await source.acquireForLocks());
  }

  private constructor(link: Link) {
    this.#link = link;
  }

  get threadId(): number {
    return this.#link.threadId;
  }

  run(bound: Bound, options: RowOptions | undefined): Promise<Answer> {
    const { sql, values } = bound.sendable({ start: 0, end: bound.statement.sql.length });
    return this.#link.query(sql, options, values);
  }

  async ping(): Promise<void> {
    await this.#link.query('DO 1');
  }

  /** Never fails. */
  release(): Promise<void> {
    return this.#link.query('DO RELEASE_ALL_LOCKS()').then(
      () => this.#link.release(),
      () => this.#link.destroy(),
    );
  }
}
