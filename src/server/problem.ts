import { STATUS_CODES } from 'node:http';
import type { FastifyError, FastifyReply } from 'fastify';
import { errorStatuses, SegmintError } from '../errors.js';
import { Type } from './schema-types.js';
import type { Service } from './service.js';

const Problem = Type.Object({
  title: Type.String(),
  status: Type.Integer(),
  code: Type.String({ enum: Object.keys(errorStatuses) }),
  detail: Type.String(),
});

/** For a route's `response` schema. */
export const problemResponse = {
  default: { description: 'A failure', content: { 'application/problem+json': { schema: Problem } } },
};

/** Counts a failure, and gives it the form that a caller may see. What was not expected goes to the log instead. */
export function toFailure(error: unknown, { metrics, log }: Service): SegmintError {
  const failure = error instanceof SegmintError ? error : fromFramework(error as Partial<FastifyError>);
  metrics.countFailure(failure.code);
  if (failure.code === 'SEGMINT_INTERNAL') log.error({ stack: (error as Error).stack }, 'A request failed');
  return failure;
}

/** `members` add to the body, or replace its own. */
export function toProblem(
  { code, message }: SegmintError,
  members?: object,
): { status: number; headers: Record<string, string>; body: string } {
  const status = errorStatuses[code];
  const headers = { 'content-type': 'application/problem+json', ...(status === 503 && { 'retry-after': '1' }) };
  const body = JSON.stringify({ title: STATUS_CODES[status], status, code, detail: message, ...members });
  return { status, headers, body };
}

export function sendProblem(reply: FastifyReply, failure: SegmintError, members?: object): void {
  const { status, headers, body } = toProblem(failure, members);
  if (status === 401 && !reply.hasHeader('www-authenticate')) reply.header('www-authenticate', 'Bearer');
  reply.code(status).headers(headers).send(body);
}

function fromFramework({ code, statusCode = 500, message = '' }: Partial<FastifyError>): SegmintError {
  // Its own message quotes the query, where tinyid's callers put their token.
  if (code === 'FST_ERR_BAD_URL') return new SegmintError('SEGMINT_INVALID_ARGUMENT', 'The path has a bad % escape');
  if (statusCode === 413) return new SegmintError('SEGMINT_TOO_LARGE', message);
  if (statusCode === 415)
    return new SegmintError('SEGMINT_INVALID_ARGUMENT', 'Send the body as Content-Type: application/json');
  if (statusCode < 500) return new SegmintError('SEGMINT_INVALID_ARGUMENT', message);
  return new SegmintError('SEGMINT_INTERNAL', "The request failed. The cause is in the node's log");
}
