import type { VariableValue } from '../../backend/variables.js';
import type { Handler } from '../../sql/parse-procedure.js';

/** A parameter or a local variable. */
export interface Local {
  readonly name: string;
  readonly type: string;
  /** The session's user variable that holds its value. */
  readonly variable: string;
}

export interface OpenCursor {
  readonly sql: string;
  /** Where it was declared, which decides what its names mean. */
  readonly scope: Scope;
  /** Gives each row as SQL. Undefined while it is closed. */
  rows?: Iterator<VariableValue['sql'][], undefined> | undefined;
}

export interface Raised {
  readonly errno: number;
  readonly sqlState: string;
  readonly isWarning?: boolean;
}

interface Declared {
  local: Local;
  cursor: OpenCursor;
  condition: string;
}

/** What one block of a running procedure has declared. */
export class Scope {
  readonly outer: Scope | undefined;
  readonly handlers: Handler[] = [];
  /** Set for a handler's body: the error that it handles, and the block whose handlers it can't use. */
  readonly handling: { readonly error: Error; readonly block: Scope } | undefined;
  readonly #declared = new Map<string, unknown>();

  constructor(outer?: Scope, handling?: Scope['handling']) {
    this.outer = outer;
    this.handling = handling;
  }

  declare<Kind extends keyof Declared>(kind: Kind, name: string, value: Declared[Kind]): void {
    this.#declared.set(`${kind} ${name}`, value);
  }

  find<Kind extends keyof Declared>(kind: Kind, name: string): Declared[Kind] | undefined {
    return (this.#declared.get(`${kind} ${name.toLowerCase()}`) as Declared[Kind]) ?? this.outer?.find(kind, name);
  }

  get locals(): Local[] {
    return [...this.#declared].flatMap(([key, value]) => (key.startsWith('local ') ? (value as Local) : []));
  }

  get handledError(): Error | undefined {
    return this.handling?.error ?? this.outer?.handledError;
  }

  /** The innermost block's handler for an error or a warning. Within a block, the one that names it most closely. */
  handlerFor(raised: Raised): { handler: Handler; block: Scope } | undefined {
    if (this.handling) return this.handling.block.outer?.handlerFor(raised);
    const { errno, sqlState, isWarning } = raised;
    const kind = sqlState.startsWith('02') ? 'not found' : isWarning ? 'sqlwarning' : 'sqlexception';
    for (const wanted of [String(errno), `'${sqlState.toLowerCase()}'`, kind]) {
      const handler = this.handlers.find(({ conditions }) =>
        conditions.some((each) => (this.find('condition', each) ?? each) === wanted),
      );
      if (handler) return { handler, block: this };
    }
    return this.outer?.handlerFor(raised);
  }
}
