import type { FastifyReply, FastifyRequest } from 'fastify';
import { hasCode } from '../../errors.js';
import { MAX_IDS_PER_CALL, parseCount } from '../../limits.js';
import { joinIds } from '../../range.js';
import { OverBudget } from '../memory/budget.js';
import { sendProblem, toFailure } from '../problem.js';
import { sendIds } from '../send-ids.js';
import type { Routes } from '../service.js';
import { JSON_TEXT, parameter, sendUncached, spellings, TEXT } from './servlet.js';
import { takeTinyidSegment } from './tinyid-segment.js';

const TOKEN_ERROR = { data: null, code: 5, message: 'token is error' };
const SYSTEM_ERROR_CODE = 6;

/** tinyid answers a failure with a 200 too: in an envelope, or on its "Simple" routes with an empty body. */
export const tinyidRoutes: Routes = async (app, { service }) => {
  const { allocator, access, metrics, claims } = service;
  const { segments, store } = allocator;
  const meter = metrics.meter('tinyid');

  app.setErrorHandler((error, request, reply) => {
    const failure = toFailure(error, service);
    // So that a load balancer tries another node.
    if (failure instanceof OverBudget) return sendProblem(reply, failure);
    if (request.routeOptions.url?.includes('Simple')) return void sendUncached(reply.code(200), TEXT, '');
    const refused = hasCode(failure as unknown, 'SEGMINT_UNAUTHENTICATED', 'SEGMINT_FORBIDDEN');
    const envelope = refused ? TOKEN_ERROR : { data: null, code: SYSTEM_ERROR_CODE, message: failure.message };
    sendUncached(reply.code(200), JSON_TEXT, JSON.stringify(envelope));
  });

  async function checkAccess(request: FastifyRequest, tag: string): Promise<void> {
    const token = parameter(request, 'token');
    if (token === undefined || access.isOpen) await access.admitBehindGateway(request.raw, 'ids', tag);
    // On tinyid's own table a wrong token is refused even by an open node, as the node beside it would.
    if (token === undefined || (access.isOpen && store.record.opened.tagTable !== 'tinyid')) return;
    await access.admitToken(token, 'ids', tag);
  }

  function route(name: string, type: string, answer: (tag: string, reply: FastifyReply) => Promise<string>): void {
    const handler = async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
      const answered = meter.start();
      const tag = parameter(request, 'bizType') ?? '';
      await checkAccess(request, tag);
      sendIds(reply, store.id, type, await answer(tag, reply));
      answered?.();
    };
    for (const path of spellings(`/tinyid/id/${name}`)) app.all(path, { schema: { hide: true } }, handler);
  }

  async function idList(tag: string, reply: FastifyReply): Promise<string> {
    const count = Math.min(
      parseCount(parameter(reply.request, 'batchSize') ?? '1', 2 ** 31 - 1, 'batchSize'),
      MAX_IDS_PER_CALL,
    );
    return claims.withRoomForIds(reply, count, async () => joinIds(await segments.take(tag, count), ','));
  }

  route('nextId', JSON_TEXT, async (tag, reply) => success(`[${await idList(tag, reply)}]`));
  route('nextIdSimple', TEXT, idList);
  route('nextSegmentId', JSON_TEXT, async (tag) => {
    const fields = Object.entries(await takeTinyidSegment(allocator, tag));
    return success(`{${fields.map(([name, value]) => `"${name}":${value}`).join(',')}}`);
  });
  route('nextSegmentIdSimple', TEXT, async (tag) => Object.values(await takeTinyidSegment(allocator, tag)).join(','));
};

/** Written as text, since its IDs are JSON numbers and may pass 2^53. */
function success(dataJson: string): string {
  return `{"data":${dataJson},"code":200,"message":""}`;
}
