import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { ADMIN_TOKEN } from '../support/node.ts';
import { eventually, launchScript, root, Missing } from '../support/processes.ts';

export const readYaml = (path) => parse(readFileSync(join(root, path), 'utf8'), { merge: true });

export const manifestPaths = readdirSync(join(root, 'k8s'), { recursive: true })
  .filter((path) => path.endsWith('.yaml'))
  .map((path) => join('k8s', path));

export const pod = readYaml('k8s/base/deployment.yaml').spec.template.spec;
export const [container] = pod.containers;

/**
 * Runs the Deployment's command and environment, from source, until its startup probe passes. With no network of its
 * own, a pod here gets a loopback address in place of 0.0.0.0.
 */
export async function startPod({ address, databaseUrl, extraEnv = [] }) {
  const secret = { 'database-url': databaseUrl, 'admin-token': ADMIN_TOKEN };
  const env = Object.fromEntries(
    [...container.env, ...extraEnv].map(({ name, value, valueFrom }) => [
      name,
      value?.replace('0.0.0.0', address) ?? secret[valueFrom.secretKeyRef.key],
    ]),
  );
  const [, script, ...args] = container.command;
  const process = launchScript(script.replace(/^dist(.*)js$/, 'src$1ts'), args, { env });
  const urlOf = (name) => `http://${address}:${container.ports.find((port) => port.name === name).containerPort}`;
  const probe = async (kind) => {
    const { port, path } = container[`${kind}Probe`].httpGet;
    return (await fetch(urlOf(port) + path)).status;
  };
  await eventually(async () => process.child.exitCode !== null || (await probe('startup')) === 200);
  if (process.child.exitCode !== null) throw new Error((await process.exited).stderr);
  return { ...process, url: urlOf('http'), probe };
}

/** Loopback addresses that no other test run has, so that the manifest's own ports are free on them. */
export function podAddress(number) {
  if (process.platform !== 'linux') throw new Missing('no loopback address but 127.0.0.1');
  return `127.${1 + ((process.pid >> 8) % 250)}.${process.pid % 256}.${number}`;
}
