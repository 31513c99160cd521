import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import { SegmintError } from '../../errors.js';
import type { Claim } from './budget.js';
import type { Service } from '../service.js';

/** The text, the strings cut from it, and one more copy on the way to the database. */
const COPIES = 3;
/** What common JSON takes in all, for each byte. Reserving it beforehand lets large bodies wait rather than fail. */
const USUAL_SWELL = 8;
const CHUNK_BYTES = 64;
/** An object or array, and the text that it becomes as a parameter. */
const CONTAINER_BYTES = 128;
const KEY_BYTES = 8;
const VALUE_BYTES = 24;
/** MySQL's own limit for a document is 100. */
const MAX_DEPTH = 200;

/** Makes the routes of `app` read JSON within the budget. Their `onRequest` hooks run before any of it is read. */
export function readJsonBodies(app: FastifyInstance, { budget, claims }: Service): void {
  // A parser is not given the response.
  app.decorateRequest('segmintClaim', null);
  app.addHook('preParsing', async (request, reply, payload) => {
    const claim = claims.of(reply.raw);
    request.setDecorator('segmintClaim', claim);
    const { 'content-length': length, 'transfer-encoding': encoding } = request.headers;
    if (encoding) return Readable.from(counted(payload, claim), { objectMode: false, highWaterMark: 0 });
    // Fastify refuses one that is too long unread.
    if (Number(length) <= request.routeOptions.bodyLimit)
      await claim.reserve(Math.min(Number(length) * USUAL_SWELL, budget.largestBytes - claim.bytes));
    return payload;
  });

  const parse = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, text, done) => {
    try {
      request.getDecorator<Claim>('segmintClaim').recount(text.length * COPIES + structureBytes(text));
    } catch (error) {
      return done(error as Error);
    }
    void parse(request, text, done);
  });
}

/** A body of unknown length is counted as it comes. */
async function* counted(body: Readable, claim: Claim): AsyncGenerator<Buffer> {
  for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    claim.take(chunk.length * COPIES + CHUNK_BYTES);
    yield chunk;
  }
}

/** What parsing will add to the text's own size. `[{},{}]` grows twentyfold. */
function structureBytes(json: string): number {
  let [bytes, depth, inString] = [0, 0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') inString = !inString;
    else if (inString) at += Number(character === '\\');
    else if (character === ',') bytes += VALUE_BYTES;
    else if (character === ':') bytes += KEY_BYTES;
    else if (character === '}' || character === ']') depth--;
    else if (character === '{' || character === '[') {
      bytes += CONTAINER_BYTES;
      if (++depth > MAX_DEPTH) throw new SegmintError('SEGMINT_TOO_LARGE', `JSON may nest ${MAX_DEPTH} levels deep`);
    }
  }
  return bytes;
}
