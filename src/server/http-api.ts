import swagger from '@fastify/swagger';
import { Ajv } from 'ajv';
import type { FastifySchemaValidationError } from 'fastify';
import { toJson } from '../to-json.js';
import { version } from '../version.js';
import { compatRoutes } from './compat/compat-routes.js';
import { dataRoutes } from './data/data-routes.js';
import { readJsonBodies } from './memory/json-bodies.js';
import { sendProblem, toFailure } from './problem.js';
import { healthRoutes } from './routes/health.js';
import { idRoutes } from './routes/ids.js';
import { tagRoutes } from './routes/tags.js';
import type { Routes } from './service.js';
import { statusRoutes } from './status/status-routes.js';

/** Every HTTP route, in a scope of its own, so that a host application's settings neither leak in nor change. */
export const httpApi: Routes = async (app, { service }) => {
  // Unlike Fastify's default validator it coerces no body, which would round an ID that was sent as a number.
  const ajv = new Ajv({ meta: false, validateSchema: false });
  app.setValidatorCompiler(({ schema }) => ajv.compile(schema));
  app.setSchemaErrorFormatter(describeMismatch);
  app.setSerializerCompiler(() => (value) => toJson(value));
  app.setErrorHandler((error, _request, reply) => sendProblem(reply, toFailure(error, service)));
  app.addHook('onSend', service.claims.onSend);

  await app.register(swagger, {
    decorator: 'segmintOpenApi',
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Segmint', version },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
  });
  app.get('/openapi.json', { schema: { hide: true } }, async () => app.getDecorator<() => object>('segmintOpenApi')());

  for (const routes of [idRoutes, compatRoutes, healthRoutes]) await app.register(routes, { service });
  // The routes that draw IDs can't afford a hook, and wait for a new token themselves.
  await app.register(async (hooked) => {
    hooked.addHook('onRequest', service.access.learnHook);
    readJsonBodies(hooked, service);
    for (const routes of [tagRoutes, dataRoutes, statusRoutes]) await hooked.register(routes, { service });
  });
};

function describeMismatch(errors: FastifySchemaValidationError[], part: string): Error {
  const { instancePath, message, params } = errors.at(-1)!;
  const unknown = params.additionalProperty as string | undefined;
  if (unknown !== undefined) return new Error(`${part}${instancePath} has unknown fields: ${unknown.slice(0, 200)}`);
  const wanted = errors.filter((error) => error.instancePath === instancePath && error.keyword !== 'anyOf');
  return new Error(`${part}${instancePath} ${wanted.map((error) => error.message).join(', or ') || message}`);
}
