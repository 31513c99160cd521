import { LRUCache } from 'lru-cache';
import { invariant } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { quoteValue } from '../../mysql/quote.js';
import { zip } from '../../zip.js';

const printable = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));
const batchSize = 1000;

/** Text in pieces, which cost more to join than to hash. Equal weights may be cut differently. */
export type Weight = readonly string[];

/** Gives strings that a collation calls equal one weight, so that they share a shard. Only the server knows which. */
export class Collation {
  readonly #source: Database;
  readonly #name: string;
  readonly #known = new LRUCache<string, Weight>({ max: 50_000 });
  #ascii: Promise<{ space: string; weights: string[] | undefined }> | undefined;

  constructor(source: Database, name: string) {
    this.#source = source;
    this.#name = name;
  }

  /** Weights in hexadecimal, without those of trailing spaces. */
  async weigh(texts: readonly string[]): Promise<Weight[]> {
    const { space, weights } = await (this.#ascii ??= this.#learnAscii());
    const found = texts.map((text) => (weights && asciiWeight(text, weights)) ?? this.#known.get(text));
    const unknown = found.includes(undefined) ? [...new Set(texts.filter((_, at) => found[at] === undefined))] : [];
    const answers = unknown.length > 0 ? await this.#ask(unknown) : [];
    const asked = new Map(zip(unknown, answers).map(([text, weight]) => [text, [weight]]));
    for (const [text, weight] of asked) this.#known.set(text, weight);
    return texts.map((text, at) => {
      const weight = found[at] ?? asked.get(text);
      invariant(weight, 'the server weighs every text');
      return withoutSpaces(weight, space);
    });
  }

  /** ASCII can be weighed here, unless the collation has several levels or reads two letters as one. */
  async #learnAscii(): Promise<{ space: string; weights: string[] | undefined }> {
    try {
      const pairs = printable.map((first) => printable.map((second) => first + second).join(''));
      const answers = await this.#ask([...printable, ...pairs]);
      const weights = answers.splice(0, printable.length);
      const additive = weights.every(
        (first, index) => answers[index] === weights.map((second) => first + second).join(''),
      );
      return { space: weights[0] ?? '', weights: additive ? weights : undefined };
    } catch (error) {
      this.#ascii = undefined;
      throw error;
    }
  }

  async #ask(texts: readonly string[]): Promise<string[]> {
    const charset = this.#name.split('_')[0];
    const weights: string[] = [];
    for (let at = 0; at < texts.length; at += batchSize) {
      const items = texts
        .slice(at, at + batchSize)
        .map(
          (text, index) =>
            `HEX(WEIGHT_STRING(CONVERT(${quoteValue(text)} USING ${charset}) COLLATE ${this.#name})) AS w${index}`,
        );
      const rows = await this.#source.control<Record<string, string>[]>(`SELECT ${items.join(', ')}`);
      weights.push(...rows.flatMap(Object.values));
    }
    return weights;
  }
}

/** Undefined for a text with any other character. */
function asciiWeight(text: string, weights: readonly string[]): Weight | undefined {
  const weight = new Array<string>(text.length);
  for (let at = 0; at < text.length; at++) {
    const next = weights[text.charCodeAt(at) - 32];
    if (next === undefined) return undefined;
    weight[at] = next;
  }
  return weight;
}

function withoutSpaces(weight: Weight, space: string): Weight {
  const last = weight.at(-1) ?? '';
  if (!space || (last.length >= space.length && !last.endsWith(space))) return weight;
  let text = weight.join('');
  while (text.endsWith(space)) text = text.slice(0, -space.length);
  return [text];
}
