import { SegmintError } from '../../errors.js';
import type { Value } from '../../mysql/quote.js';
import { Bound } from './bound.js';
import { withoutOuterComments } from './outer-comments.js';
import { boundForExecute } from './parameters-as-text.js';
import { StatementCache } from './statement-cache.js';

/** A statement as a caller gives it. */
export interface Request {
  readonly sql: string;
  /** One for each `?`. Without them, statements that differ only in their literals share their planning. */
  readonly values?: readonly Value[] | undefined;
  /** Whether the values are a prepared statement's parameters, rather than to be written in as literals. */
  readonly prepared?: boolean;
}

/** Turns a request into a parsed statement and its values. */
export class Binder {
  readonly statements: StatementCache;

  constructor(cachedCharacters?: number) {
    this.statements = new StatementCache(cachedCharacters);
  }

  bind(request: Request): Bound {
    return (!request.prepared && this.#bindCommented(request)) || this.#bind(request);
  }

  /** A comment that differs from call to call would have each one parsed and planned anew. */
  #bindCommented({ sql, values }: Request): Bound | undefined {
    const parts = withoutOuterComments(sql);
    if (!parts) return undefined;
    try {
      const bound = this.#bind({ sql: parts.rest, values });
      bound.comment = parts.comment;
      return bound.isDml() ? bound : undefined;
    } catch {
      return undefined;
    }
  }

  #bind({ sql, values, prepared }: Request): Bound {
    let bound;
    if (!values) bound = this.statements.bindLiterals(sql);
    else
      bound = prepared
        ? boundForExecute(this.statements.parse(sql), values)
        : Bound.of(this.statements.parse(sql), values);
    const [wanted, given] = [bound.statement.params.length, bound.values.length];
    if (given < wanted)
      throw new SegmintError(
        'SEGMINT_INVALID_ARGUMENT',
        `The statement has ${wanted} placeholders but ${given} parameters`,
      );
    return bound;
  }
}
