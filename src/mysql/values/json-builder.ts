import { invariant } from '../../errors.js';
import type { Need } from './codec.js';
import { JsonMembers } from './json-members.js';
import { stringLiteral } from './strings.js';

/** The typed members in a part of a document: its own type, or those of its members by their number from 1. */
interface Types {
  own?: string;
  readonly within: Map<number, Types>;
}

const maxQuotedLength = 1000;
const maxMergedRuns = 100;

/**
 * Writes SQL that gives a document back, from its text as MySQL prints it and the types that the text has lost. An
 * object or array with typed members is merged from runs: plain members as text, and the others as SQL. JSON_SET would
 * be shorter, but it searches the whole object or array for each member that it sets.
 */
export class JsonBuilder {
  readonly sql: string;
  readonly needs: ReadonlySet<Need>;
  /** One character for each byte. */
  readonly #text: string;
  readonly #parameters: Buffer[] | undefined;
  readonly #members = new JsonMembers();
  #at = 0;

  constructor(text: string, types: Record<string, string>, parameters?: Buffer[]) {
    this.#text = text;
    this.#parameters = parameters;
    const document = Object.keys(types).length === 0 ? this.#string(text) : this.#value(treeOf(types));
    this.sql = this.#members.around(`CAST(${document} AS JSON)`, parameters);
    this.needs = this.#members.needs;
  }

  #value({ own, within }: Types): string {
    if (own) return this.#members.sqlOf(own, this.#take());
    const isObject = this.#text[this.#at++] === '{';
    const [open, close, make] = isObject ? ['{', '}', 'JSON_OBJECT'] : ['[', ']', 'JSON_ARRAY'];
    const runs: string[] = [];
    for (let number = 1; this.#text[this.#at] !== close;) {
      const typed = within.has(number);
      const items: string[] = [];
      while (this.#text[this.#at] !== close && within.has(number) === typed) {
        if (number > 1) this.#at += ', '.length;
        const key = isObject ? this.#take() : '';
        if (isObject) this.#at += ': '.length;
        const inner = within.get(number++);
        if (!inner) items.push(key ? `${key}:${this.#take()}` : this.#take());
        else items.push(key ? `${this.#string(JSON.parse(key))},${this.#value(inner)}` : this.#value(inner));
      }
      runs.push(typed ? `${make}(${items})` : this.#string(`${open}${items}${close}`));
    }
    this.#at++;
    return merged(runs);
  }

  /** The text of the next key or value. */
  #take(): string {
    const [text, start] = [this.#text, this.#at];
    let [depth, inString] = [0, false];
    for (; this.#at < text.length; this.#at++) {
      const character = text.charAt(this.#at);
      if (character === '\\') this.#at++;
      else if (character === '"') inString = !inString;
      else if (inString) continue;
      else if (depth === 0 && ',:]}'.includes(character)) break;
      else if ('[{'.includes(character)) depth++;
      else if (']}'.includes(character)) depth--;
    }
    invariant(this.#at > start, 'a JSON document has the members that were listed');
    return text.slice(start, this.#at);
  }

  /** Text is quoted where no mode could read it otherwise, which halves it. */
  #string(text: string): string {
    const quotable = !(this.#parameters && text.length > maxQuotedLength) && !/^$|[^ -~]|['\\?]/.test(text);
    return quotable ? `'${text}'` : stringLiteral('utf8mb4', Buffer.from(text, 'latin1'), this.#parameters);
  }
}

/** Merges many runs as a tree, since the server copies all that it has merged for each run that it adds. */
function merged(runs: readonly string[]): string {
  if (runs.length === 1) return runs.join();
  const size = Math.ceil(runs.length / maxMergedRuns);
  const groups = Array.from({ length: Math.ceil(runs.length / size) }, (_, at) =>
    runs.slice(at * size, (at + 1) * size),
  );
  return `JSON_MERGE_PRESERVE(${groups.map(merged)})`;
}

function treeOf(types: Record<string, string>): Types {
  const root: Types = { within: new Map() };
  for (const [place, type] of Object.entries(types)) {
    let part = root;
    for (const number of place.split('.').slice(1).map(Number)) {
      const inner = part.within.get(number) ?? { within: new Map() };
      part.within.set(number, inner);
      part = inner;
    }
    part.own = type;
  }
  return root;
}
