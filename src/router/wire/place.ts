const usesValues = /^(SELECT|WITH|INSERT|REPLACE|UPDATE|DELETE|CALL|SET|DO)$/;
const usesRows = /^(SELECT|WITH|INSERT|REPLACE|UPDATE|DELETE)$/;
/** These keep no text, and leave the dialect and the character set as they are. */
const leavesNothing = /^(SELECT|WITH|INSERT|REPLACE|UPDATE|DELETE|CALL|DO|BEGIN|START|COMMIT|ROLLBACK|)$/;
/** After these a string is a value, and so may be written in hexadecimal. Elsewhere it may be a name or a path. */
const beforeValue = /^([(,=<]|>|LIKE|REGEXP|RLIKE|WHEN|THEN|ELSE|BETWEEN|AND|BINARY)$/;
const namingClauses = new Set(['GROUP', 'HAVING', 'WINDOW', 'ORDER', 'RETURNING']);

/** Where in a call the next piece stands. */
export class Place {
  previous = '';
  #beforePrevious = '';
  #verb = '';
  #depth = 0;
  /** The depths at which a list of a SELECT's columns is open. A string there is also its column's name. */
  readonly #lists: number[] = [];
  #hasNamingClause = false;
  #followsOther = false;

  get takesValue(): boolean {
    const isPath = this.previous === '>' && /^[->]$/.test(this.#beforePrevious);
    const isColumn = this.#lists.at(-1) === this.#depth && this.previous === ',';
    return usesValues.test(this.#verb) && beforeValue.test(this.previous) && !isPath && !isColumn;
  }

  /** Whether the text here is read as the call began, and is of no use once it has ended. That of stored code is. */
  get isPassing(): boolean {
    return !this.#followsOther && usesValues.test(this.#verb);
  }

  /** Whether the router may read an expression's text here: to name a column, to match it with another, or as a setting. */
  get showsText(): boolean {
    return this.#lists.length > 0 || this.#hasNamingClause || !usesRows.test(this.#verb);
  }

  pass(key: string): void {
    if (key === ';') this.#endStatement();
    else if (!this.#verb && key !== '(') this.#verb = key;
    const isInList = this.#lists.at(-1) === this.#depth;
    if (key === 'SELECT' && !isInList) this.#lists.push(this.#depth);
    else if (isInList && (key === 'FROM' || key === ')' || key === ';')) this.#lists.pop();
    this.#depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    this.#hasNamingClause ||= namingClauses.has(key);
    this.#beforePrevious = this.previous;
    this.previous = key;
  }

  #endStatement(): void {
    this.#followsOther ||= !leavesNothing.test(this.#verb);
    this.#verb = '';
    this.#hasNamingClause = false;
  }
}
