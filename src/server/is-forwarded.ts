/** What reverse proxies, tunnels and meshes add: Forwarded, X-Forwarded-For, X-Real-IP, Via and their kin. */
const PROXY_HEADER =
  /forwarded|(real|client|connecting|remote|originating)[-_]?(ip|addr)|^via$|^(x-envoy|x-original|tailscale|l5d)-/;

/** Whether a proxy passed the request on, so that its caller may be anywhere. Names are in lower case. */
export function isForwarded(headers: object): boolean {
  for (const name in headers) if (PROXY_HEADER.test(name)) return true;
  return false;
}
