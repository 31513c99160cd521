import Fastify, { type FastifyInstance } from 'fastify';
import { SegmintError } from '../errors.js';
import { httpApi } from './http-api.js';
import type { HttpServer } from './http-server.js';
import { sendProblem, toFailure } from './problem.js';
import type { Service } from './service.js';

const MAX_BODY_BYTES = 2 ** 20;

function noCompiler(): never {
  throw new Error('unreachable: httpApi sets its compilers');
}

/** Builds a node's Fastify instance. Listening and signals are the process's business. */
export async function buildApp(service: Service, http: HttpServer): Promise<FastifyInstance> {
  // Fastify's own logger stays off, since it makes a child for each request.
  const app = Fastify({
    serverFactory: (handler) => http.create(handler),
    bodyLimit: MAX_BODY_BYTES,
    return503OnClosing: false,
    // The routes bring their own compilers, so Fastify need not load its.
    schemaController: { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } },
    // So that a tag that is too long gets its own error rather than a missing route.
    routerOptions: { maxParamLength: 16_384 },
    frameworkErrors: (error, _request, reply) => sendProblem(reply, toFailure(error, service)),
  });
  app.decorate('segmintOwnsRoot', true);
  // Or the body of a request for no route would be read and parsed. Routes that take one bring their own parser.
  app.removeAllContentTypeParsers();
  app.setNotFoundHandler(({ method, url }, reply) => {
    const message = `There is no route ${method} ${url.split('?')[0]?.slice(0, 200)}. See /openapi.json`;
    sendProblem(reply, toFailure(new SegmintError('SEGMINT_NOT_FOUND', message), service));
  });
  await app.register(httpApi, { service });
  return app;
}
