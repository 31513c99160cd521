// `npm test` and its kin have just built the source, so their imports of src/ get the build. It loads in a fraction of the
// time, and runs faster too, since tsx makes every closure set its own name.
import { readFileSync } from 'node:fs';
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

export const usesBuild = process.env.npm_lifecycle_event?.startsWith('test') ?? false;

const [source, build] = ['src', 'dist'].map((folder) => new URL(`../../${folder}/`, import.meta.url).href);

// Node runs the hooks below in a thread of their own.
if (usesBuild && isMainThread) register(import.meta.url);

export function resolve(specifier, context, next) {
  const url = /^[./]/.test(specifier) ? new URL(specifier, context.parentURL).href : specifier;
  const built = url.startsWith(source) ? build + url.slice(source.length).replace(/\.ts$/, '.js') : url;
  return isBuilt(built) ? { url: built, format: 'module', shortCircuit: true } : next(specifier, context);
}

export function load(url, context, next) {
  return isBuilt(url)
    ? { source: readFileSync(new URL(url)), format: 'module', shortCircuit: true }
    : next(url, context);
}

function isBuilt(url) {
  return url.startsWith(build) && url.endsWith('.js');
}
