/** A date passed to `execute`. mysql2 sends it as a DATETIME, whereas `query` writes it as a string. */
export class DateTime extends Date {
  /** As MySQL prints it, in the driver's time zone. */
  readonly text: string;

  constructor(date: Date, textWithMs: string, padded = false) {
    super(date);
    this.text = !padded && textWithMs.endsWith('.000') ? textWithMs.slice(0, -4) : `${textWithMs}000`;
  }

  /** The same, with six decimals even on a whole second. */
  padded(): DateTime {
    return this.text.includes('.') ? this : new DateTime(this, `${this.text}.000`, true);
  }
}
