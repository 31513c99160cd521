/** A date passed to `execute`. mysql2 sends it as a DATETIME, whereas `query` writes it as a string. */
export class DateTime extends Date {
  /** As MySQL prints it, in the driver's time zone. */
  readonly text: string;

  constructor(date: Date, textWithMs: string) {
    super(date);
    this.text = textWithMs.endsWith('.000') ? textWithMs.slice(0, -4) : `${textWithMs}000`;
  }
}
