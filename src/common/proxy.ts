// Node's fetch ignores HTTPS_PROXY, HTTP_PROXY and NO_PROXY. Karmada has its kubeconfig's `proxy-url` instead.
import type { Dispatcher } from "undici";

let proxy: Dispatcher | undefined;

/** Sends every fetch of this process through the proxy that its environment names, if any. */
export async function useProxy(): Promise<void> {
  if (!Object.entries(process.env).some(([name, value]) => value && /^https?_proxy$/i.test(name))) return;
  const { EnvHttpProxyAgent, setGlobalDispatcher } = await import("undici");
  setGlobalDispatcher((proxy = new EnvHttpProxyAgent()));
}

/** For a WebSocket, which does not go through fetch. */
export function proxyInUse(): Dispatcher | undefined {
  return proxy;
}
