import { Code } from './code.js';

/** The names of the tables in a body of stored code. Of one that the router can't read, every word is given. */
export function tablesUsedBy(body: string): string[] {
  try {
    const { parts } = new Code(`CREATE PROCEDURE p() BEGIN ${body}\n; END`);
    return parts.flatMap(({ tables }) => tables.map(({ name }) => name.value));
  } catch {
    return body.split(/[^\p{L}\d_$]+/u);
  }
}
