import mysql from 'mysql2';

const { Types } = mysql;
const keywords = new Map([
  [Types.DATE, 'DATE'],
  [Types.TIME, 'TIME'],
  [Types.DATETIME, 'TIMESTAMP'],
  [Types.TIMESTAMP, 'TIMESTAMP'],
]);

/** A prepared statement's parameter of a type that JavaScript lacks: a date, a time, a DECIMAL or JSON. */
export class TypedText {
  /** Its number in the protocol. */
  readonly type: number;
  /** As MySQL prints it. */
  readonly text: string;

  constructor(type: number, text: string) {
    this.type = type;
    this.text = text;
  }

  get isTemporal(): boolean {
    return keywords.has(this.type);
  }

  /** A literal of its type. A date with a zero part has none, but its string is stored and compared alike. */
  get sql(): string {
    const { type, text } = this;
    if (type === Types.DECIMAL || type === Types.NEWDECIMAL) {
      if (/^-?\d+(\.\d+)?$/.test(text)) return text;
      return `CAST(${mysql.escape(text)} AS DECIMAL(65, 30))`;
    }
    const keyword = keywords.get(type);
    return keyword && !/^\d+-(00|\d+-00)/.test(text) ? `${keyword} '${text}'` : mysql.escape(text);
  }
}
