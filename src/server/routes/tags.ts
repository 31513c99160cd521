import { AUTOMATIC_TAG_PREFIX, MAX_IDS_PER_CALL, toId, toTag } from '../../limits.js';
import { problemResponse } from '../problem.js';
import { Type } from '../schema-types.js';
import type { Routes } from '../service.js';
import { Id, TagParams } from './schemas.js';

const IdInput = Type.Union([Type.String(), Type.Number()], { description: 'A decimal string, or a number up to 2^53' });

const Tag = Type.Object({
  tag: Type.String(),
  start: Id,
  step: Type.Integer(),
  max: Id,
  ordered: Type.Boolean(),
  daily: Type.Optional(Type.Object({ digits: Type.Integer(), zone: Type.String() })),
  scrambled: Type.Optional(Type.Boolean()),
  counter: Type.With(Id, { description: 'The first ID not yet leased' }),
  used: Type.Number({ description: 'The share of the range leased or skipped, from 0 to 1' }),
});

const Daily = Type.Object(
  { digits: Type.Number(), zone: Type.Optional(Type.String()) },
  { additionalProperties: false },
);

const DecodedId = Type.Object({
  counter: Type.With(Id, { description: 'The ID before scrambling' }),
  date: Type.Optional(Type.String({ format: 'date' })),
  number: Type.Optional(Type.Integer({ description: 'Its number within the day' })),
});

const TagSettings = Type.Partial(
  Type.Object({
    start: IdInput,
    step: Type.Number(),
    max: IdInput,
    ordered: Type.Boolean(),
    daily: Daily,
    scrambled: Type.Boolean(),
  }),
  {
    additionalProperties: false,
  },
);

const Advance = Type.Object(
  { to: IdInput, forget: Type.Optional(Type.Array(Type.String(), { description: 'Dead nodes to dismiss' })) },
  { additionalProperties: false },
);

const RaiseQuery = Type.Partial(
  Type.Object({
    floor: Type.String({ description: 'Moves the counter here, and does not wait for the nodes' }),
    max: Type.String({ description: 'Creates the tag, or raises its max' }),
    ordered: Type.Union([Type.Literal('true'), Type.Literal('false')]),
  }),
);

const raisePath = '/v1/tags/:tag/raise';

export const tagRoutes: Routes = async (app, { service: { allocator, access, claims } }) => {
  const response = { 200: Tag, ...problemResponse };

  app.addHook('onRequest', async (request, reply) => {
    const { tag, id } = request.params as { tag?: string; id?: string };
    const readsOne = tag !== undefined && id === undefined && (request.method === 'GET' || request.method === 'HEAD');
    access.check(request.raw, readsOne || request.routeOptions.url === raisePath ? 'read-tag' : 'admin', tag);
    reply.header('cache-control', 'no-store').header('segmint-store', allocator.store.id);
  });
  // Every setting is optional, so the body is too.
  app.addHook('preValidation', async (request) => void (request.body ??= {}));

  app.get(
    '/v1/tags',
    {
      schema: {
        summary: 'List the tags',
        response: { 200: Type.Object({ tags: Type.Array(Tag) }), ...problemResponse },
      },
    },
    async (_request, reply) => ({ tags: await claims.withRoomForListing(reply, () => allocator.listTags()) }),
  );

  app.get('/v1/tags/:tag', { schema: { summary: 'Show a tag', params: TagParams, response } }, ({ params }) =>
    allocator.getTag(params.tag),
  );

  app.get(
    '/v1/tags/:tag/ids/:id',
    {
      schema: {
        summary: 'Decode an ID of a scrambled or daily tag',
        params: Type.Object({ ...TagParams.properties, id: Type.String() }),
        response: { 200: DecodedId, ...problemResponse },
      },
    },
    ({ params }) => allocator.decode(params.tag, params.id),
  );

  app.put(
    '/v1/tags/:tag',
    { schema: { summary: 'Create a tag. Repeating it is harmless', params: TagParams, body: TagSettings, response } },
    ({ params, body }) => allocator.createTag(params.tag, body),
  );

  app.post(
    '/v1/tags/:tag/advance',
    {
      schema: {
        summary: 'Answers once no node will issue an ID below `to`',
        params: TagParams,
        body: Advance,
        response,
      },
    },
    ({ params, body }) => allocator.advance(params.tag, body.to, { forget: body.forget }),
  );

  const summary = "For routers: makes an AUTO_INCREMENT column's tag, or moves a tag past a supplied ID";
  app.post(
    raisePath,
    { schema: { summary, params: TagParams, querystring: RaiseQuery, response } },
    async (request) => {
      const { params, query } = request;
      const tag = toTag(params.tag);
      const floor = query.floor === undefined ? undefined : toId(query.floor, 'floor');
      const max = query.max === undefined ? undefined : toId(query.max, 'max');
      // A tag that an admin has made may serve others too, so a drawer may skip only what it could draw in one call.
      const isHarmless = async (): Promise<boolean> =>
        max === undefined && (floor ?? 0n) <= (await allocator.counter(tag)) + BigInt(MAX_IDS_PER_CALL);
      if (!tag.startsWith(AUTOMATIC_TAG_PREFIX) && !(await isHarmless())) access.check(request.raw, 'admin', tag);
      return allocator.raise(tag, { floor, max, ordered: query.ordered === 'true' });
    },
  );
};
