import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { findProgram, SEARCH_PATH } from '../../scripts/programs.js';
import { usesBuild } from './use-build.js';

export const root = fileURLToPath(new URL('../..', import.meta.url));

const children = new Set();
const folders = [];

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** This machine lacks something. See skip-missing.ts for what becomes of the test. */
export class Missing extends Error {
  name = 'Missing';
}

/** The path of the first of these programs or files that is there. */
export function need(...names) {
  const path = names.map(findProgram).find(Boolean);
  if (!path) throw new Missing(`no ${names[0]}`);
  return path;
}

/** A folder that is removed when this process exits. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'segmint-'));
  folders.push(folder);
  return folder;
}

/** Picks below the ephemeral range, so that no outgoing connection takes the port while its server restarts. */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 22_000);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await new Promise((resolve) => server.close(resolve));
      return port;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}

/** Polls until `check` returns something truthy without throwing, and returns that. */
export async function eventually(check, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    let cause;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`Still false after ${timeoutMs} ms: ${check}`, { cause });
    await sleep(50);
  }
}

/** Starts a program that is killed when this process exits. `exited` gives its code, stdout and stderr. */
export function launch(command, args, { env = {}, ...options } = {}) {
  const program = command.includes('/') || env.PATH ? command : need(command);
  // `env -u` sheds the loader that tap puts into every child, which slows Node's start.
  const child = spawn('env', ['-u', 'NODE_OPTIONS', program, ...args], {
    ...options,
    env: { ...process.env, PATH: SEARCH_PATH, ...env },
  });
  children.add(child);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name]?.setEncoding('utf8').on('data', (text) => (output[name] += text));
  const exited = once(child, 'close').then(([code]) => {
    children.delete(child);
    return { code, ...output };
  });
  const kill = (signal = 'SIGKILL') => {
    child.kill(signal);
    return exited;
  };
  return { child, output, exited, kill };
}

/** What Node needs in order to run a TypeScript file, named from the repository's root. */
export function nodeArguments(path) {
  if (usesBuild && path.startsWith('src/')) return [join(root, path.replace(/^src(.*)ts$/, 'dist$1js'))];
  const loaders = ['tsx', ...(usesBuild ? ['./use-build.js'] : [])];
  return [...loaders.flatMap((loader) => ['--import', import.meta.resolve(loader)]), resolve(root, path)];
}

/** Starts such a file in a process of its own. */
export function launchScript(path, args = [], options = {}) {
  return launch(process.execPath, [...nodeArguments(path), ...args], options);
}

/** Runs a program to its end, and throws with its output if it fails. */
export async function run(command, args, options = {}) {
  const result = await launch(command, args, options).exited;
  if (result.code !== 0) throw new Error(`${command} ${args.join(' ')} failed:\n${result.stdout}${result.stderr}`);
  return result;
}
