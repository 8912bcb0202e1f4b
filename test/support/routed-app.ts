import { APP } from "./fleet-objects.js";
import { probeApp } from "./probe-app.js";

export const GATEWAY_API = "gateway.networking.k8s.io/v1";

/** Gateways are shared, so each namespace is its own host name. */
export function routeFor(host: string, rules: object[] = [{ backendRefs: [{ name: APP, port: 80 }] }]): any {
  return {
    apiVersion: GATEWAY_API,
    kind: "HTTPRoute",
    metadata: { name: "web" },
    spec: { parentRefs: [{ name: "gateway", namespace: "default" }], hostnames: [host], rules },
  };
}

/** The probe app, whose policy takes the route `web` too. */
export function routedApp(options: Parameters<typeof probeApp>[0] = {}): [policy: any, deployment: any, service: any] {
  const [deployment, service, policy] = probeApp({ scheduling: "Duplicated", replicas: 4, ...options });
  policy.spec.resourceSelectors.push({ apiVersion: GATEWAY_API, kind: "HTTPRoute", name: "web" });
  return [policy, deployment, service];
}
