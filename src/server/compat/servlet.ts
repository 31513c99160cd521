import type { FastifyReply, FastifyRequest } from 'fastify';

type Fields = Record<string, string | string[] | undefined> | undefined;

export const TEXT = 'text/plain;charset=UTF-8';
export const JSON_TEXT = 'application/json;charset=UTF-8';

/** Spring also matches a path with a slash, a file extension or `;parameters` at its end. */
export function spellings(path: string): string[] {
  return [path, `${path}/`, `${path}.:extension`, `${path};:parameters`];
}

/** A field of the query, or else of a form body. An empty one counts as missing. */
export function parameter({ query, body }: FastifyRequest, name: string): string | undefined {
  return ((query as Fields)?.[name] || (body as Fields)?.[name])?.toString() || undefined;
}

/** For answers with no IDs. A cache that kept a failure, which tinyid sends as a 200, would prolong it. */
export function sendUncached(reply: FastifyReply, type: string, body: string): FastifyReply {
  return reply.type(type).header('cache-control', 'no-store').send(body);
}
