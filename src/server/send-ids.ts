import type { ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import { atEndOfTurn } from '../stages.js';

/** For a longer answer, waiting saves nothing and would only hold memory. */
const MAX_HELD_BYTES = 4096;

/** Answers with ASCII text that carries IDs. No onSend hook runs, and only headers set on the raw response are kept. */
export function sendIds(reply: FastifyReply, storeId: string, type: string, text: string): void {
  const { raw } = reply.hijack();
  if (text.length > MAX_HELD_BYTES) write(raw, storeId, type, text);
  else {
    atEndOfTurn(() => {
      try {
        write(raw, storeId, type, text);
      } catch (error) {
        // A host's patch of the response may throw, and here Fastify can't catch it.
        raw.destroy(error as Error);
      }
    });
  }
}

function write(response: ServerResponse, storeId: string, type: string, text: string): void {
  // A host application may have answered meanwhile, as on a timeout of its own.
  if (response.headersSent) return;
  // prettier-ignore
  response.writeHead(200, [
    'content-type', type,
    'content-length', String(text.length),
    'cache-control', 'no-store',
    'segmint-store', storeId,
  ]);
  // Given the text, end() would add an empty chunk to it, and two chunks take a slower way to the socket.
  response.cork();
  response.write(text, 'latin1');
  response.uncork();
  response.end();
}
