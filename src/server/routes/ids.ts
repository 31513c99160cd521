import type { TObject } from 'typebox';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { MAX_BLOCK, MAX_IDS_PER_CALL, parseCount } from '../../limits.js';
import { joinIds, type Range } from '../../range.js';
import { toJson } from '../../to-json.js';
import { IDS_PER_RANGE } from '../memory/budget.js';
import { problemResponse } from '../problem.js';
import { Type } from '../schema-types.js';
import { sendIds } from '../send-ids.js';
import type { Routes } from '../service.js';
import { Id, TagParams } from './schemas.js';

const IdList = Type.Object({ ids: Type.Array(Id) });
const RangeList = Type.Object({
  ranges: Type.Array(Type.Object({ first: Id, count: Type.Integer(), increment: Type.Integer() })),
  ordered: Type.Boolean({ description: 'If true, keep none of the IDs for later, unless `expiresInMs` is given' }),
  day: Type.Optional(Type.Integer({ description: "A daily tag's date, as yyyymmdd" })),
  expiresInMs: Type.Optional(Type.Integer({ description: 'The IDs may be issued until this long after you asked' })),
  scrambled: Type.Optional(Type.Boolean()),
});
const Decoded = Type.Object({
  time: Type.String({ format: 'date-time' }),
  worker: Type.Integer(),
  sequence: Type.Integer(),
});

/** Each route reads only the parameters that its path has. */
type IdRequest = FastifyRequest<{
  Params: { tag: string; id: string };
  Querystring: { count?: unknown; needed?: unknown };
}>;
/** JSON, or IDs to be listed. */
type Answer = string | Range[];

function countQuery(maximum: number): TObject {
  return Type.Object({ count: Type.Optional(Type.Integer({ minimum: 1, maximum, default: 1 })) });
}

const RangesQuery = Type.Object({
  ...countQuery(MAX_BLOCK).properties,
  needed: Type.Optional(Type.Integer({ minimum: 1, description: 'Of a daily tag, grants little more than this many' })),
});

function countOf({ query: { count } }: IdRequest, limit: number): number {
  return count === undefined ? 1 : parseCount(count, limit);
}

function jsonOf(answer: Answer): string {
  return typeof answer === 'string' ? answer : `{"ids":["${joinIds(answer, '","')}"]}`;
}

/** The hot routes. While IDs are in memory they run no hook and make no promise. */
export const idRoutes: Routes = async (app, { service: { allocator, access, metrics, claims } }) => {
  const { segments, snowflakes } = allocator;
  const storeId = allocator.store.id;

  // Here the schemas only describe: a validator would read "1e3" or "0x10" as a count, and cost more than the check.
  app.setValidatorCompiler(() => () => true);
  // Some HTTP libraries label even an empty POST as a form or as JSON. A body is never read.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _body, done) => done(null));

  function handler(
    route: string,
    answer: (request: IdRequest, reply: FastifyReply) => Answer | Promise<Answer>,
  ): (request: FastifyRequest, reply: FastifyReply) => void {
    const meter = metrics.meter(route);
    return (request, reply) => {
      const answered = meter.start();
      const fail = (error: unknown): void => void reply.send(error);
      // It catches for itself, since each further promise costs an ordered tag some of its rate.
      const send = (given: Answer): void => {
        try {
          sendIds(reply, storeId, 'application/json', jsonOf(given));
          answered?.();
        } catch (error) {
          fail(error);
        }
      };
      const asked = request as IdRequest;
      const given =
        access.admit(asked.raw, 'ids', asked.params.tag)?.then(() => answer(asked, reply)) ?? answer(asked, reply);
      if (given instanceof Promise) given.then(send, fail);
      else send(given);
    };
  }

  const answers = (body: TObject): object => ({ 200: body, ...problemResponse });
  const querystring = countQuery(MAX_IDS_PER_CALL);

  app.post(
    '/v1/tags/:tag/ids',
    { schema: { summary: 'Draw IDs', params: TagParams, querystring, response: answers(IdList) } },
    handler('ids', (request, reply) => {
      const { tag } = request.params;
      const count = countOf(request, MAX_IDS_PER_CALL);
      return claims.withRoomForIds(reply, count, () => segments.tryTake(tag, count) ?? segments.take(tag, count));
    }),
  );

  const summary = "Lease ranges of IDs. Fewer than asked for may be granted near the tag's end";
  app.post(
    '/v1/tags/:tag/ranges',
    { schema: { summary, params: TagParams, querystring: RangesQuery, response: answers(RangeList) } },
    handler('ranges', (request, reply) => {
      const [{ tag }, count] = [request.params, countOf(request, MAX_BLOCK)];
      const needed =
        request.query.needed === undefined ? undefined : parseCount(request.query.needed, MAX_BLOCK, 'needed');
      return claims.withRoomForIds(reply, segments.mostRanges(tag, count) * IDS_PER_RANGE, () =>
        segments.takeRanges(tag, count, { needed }).then(toJson),
      );
    }),
  );

  app.post(
    '/v1/snowflakes',
    { schema: { summary: 'Draw snowflakes', querystring, response: answers(IdList) } },
    handler('snowflakes', (request, reply) => {
      const count = countOf(request, MAX_IDS_PER_CALL);
      return claims.withRoomForIds(reply, count, () => snowflakes.tryTake(count) ?? snowflakes.take(count));
    }),
  );

  app.get(
    '/v1/snowflakes/:id',
    {
      schema: { summary: 'Decode a snowflake', params: Type.Object({ id: Type.String() }), response: answers(Decoded) },
    },
    handler('decode', ({ params }) => toJson(allocator.decodeSnowflake(params.id))),
  );
};
