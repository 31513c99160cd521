import type { IncomingMessage } from 'node:http';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { hasCode, messageOf } from '../../errors.js';
import type { Range } from '../../range.js';
import { sendProblem, toFailure } from '../problem.js';
import { sendIds } from '../send-ids.js';
import type { Routes } from '../service.js';
import { LeafKeys, withoutParameters } from './leaf-keys.js';
import { JSON_TEXT, parameter, sendUncached, spellings, TEXT } from './servlet.js';

const hidden = { schema: { hide: true } };

export const leafRoutes: Routes = async (app, { service }) => {
  const { allocator, access, metrics } = service;
  const { segments, snowflakes } = allocator;
  const meter = metrics.meter('leaf');
  const storeId = allocator.store.id;

  // Leaf answers every failure with a 500. It has no tokens, so a refusal keeps its own status.
  app.setErrorHandler((error, _request, reply) => {
    const failure = toFailure(error, service);
    if (hasCode(failure, 'SEGMINT_UNAUTHENTICATED', 'SEGMINT_FORBIDDEN')) return sendProblem(reply, failure);
    const { code, message } = failure;
    const body = JSON.stringify({ status: 500, error: 'Internal Server Error', code, message });
    sendUncached(reply.code(500), JSON_TEXT, body);
  });

  const keys = new LeafKeys(allocator);
  type Drawn = Range[] | Promise<Range[]>;

  function route(path: string, draw: (request: IncomingMessage, key: string) => Drawn): void {
    app.all<{ Params: { key: string } }>(path, hidden, (request, reply) => {
      const answered = meter.start();
      const send = (ranges: Range[]): void => {
        sendIds(reply, storeId, TEXT, String(ranges[0]!.first));
        answered?.();
      };
      const ids = draw(request.raw, request.params.key);
      if (Array.isArray(ids)) send(ids);
      else ids.then(send).catch((error: unknown) => reply.send(error));
    });
  }

  const takeId = (tag: string): Drawn => segments.tryTake(tag, 1) ?? segments.take(tag, 1);
  const takeSnowflake = (): Drawn => snowflakes.tryTake(1) ?? snowflakes.take(1);
  const drawId = (request: IncomingMessage, tag: string): Drawn =>
    access.admitBehindGateway(request, 'ids', tag)?.then(() => takeId(tag)) ?? takeId(tag);

  async function drawByNewKey(request: IncomingMessage, key: string): Promise<Range[]> {
    // Before the store is asked. The token's own tags are checked once the tag is known.
    await access.admitBehindGateway(request, 'ids');
    return drawId(request, await keys.resolve(key));
  }

  route('/api/segment/get/:key', (request, sent) => {
    const key = withoutParameters(sent);
    const tag = keys.known(key);
    return tag === undefined ? drawByNewKey(request, key) : drawId(request, tag);
  });
  // Before a slash, Spring sees no extension.
  route('/api/segment/get/:key/', (request, key) => drawId(request, withoutParameters(key)));
  for (const path of ['/api/snowflake/get/:key', '/api/snowflake/get/:key/'])
    route(path, (request) => access.admitBehindGateway(request, 'ids')?.then(takeSnowflake) ?? takeSnowflake());

  for (const path of spellings('/decodeSnowflakeId')) app.all(path, hidden, answerDecode);

  async function answerDecode(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    await access.admitBehindGateway(request.raw, 'ids');
    return sendUncached(reply, JSON_TEXT, JSON.stringify(decode(parameter(request, 'snowflakeId') ?? '')));
  }

  function decode(id: string): Record<string, string> {
    try {
      const { time, worker, sequence } = allocator.decodeSnowflake(id);
      const timestamp = `${time.getTime()}(${localTime(time)})`;
      return { timestamp, workerId: String(worker), sequenceId: String(sequence) };
    } catch (error) {
      return { errorMsg: messageOf(error) };
    }
  }
};

/** `yyyy-MM-dd HH:mm:ss.SSS`, in this machine's zone. */
function localTime(time: Date): string {
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().replace('T', ' ').replace('Z', '');
}
