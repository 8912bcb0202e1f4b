import { labelsMatch } from "../../../planner/model/labels.js";
import type { Clock } from "../clock.js";
import type { Labels, Resource } from "../kinds.js";
import { header, holds } from "../objects.js";
import type { Store } from "../store.js";

/** A member's gateway `default/gateway`, and endpoints for the Services of a namespace that has a route. No request flows. */
export function runNetwork(store: Store, clock: Clock): void {
  store.put({ ...header("Gateway"), metadata: { namespace: "default", name: "gateway" } });

  function report(route: Resource): void {
    const { namespace, generation } = route.metadata;
    const { parentRefs = [] } = route.spec as { parentRefs?: { namespace?: string; name: string }[] };
    const conditions = [{ type: "Accepted", status: "True", observedGeneration: generation }];
    const served = parentRefs.filter((parent) => store.get("Gateway", { namespace, ...parent }));
    store.putStatus({ ...route, status: { parents: served.map((parentRef) => ({ parentRef, conditions })) } });
  }

  function publish({ metadata: { namespace, name }, spec }: Resource): void {
    const { selector } = spec as { selector?: Labels };
    const endpoints = store
      .list("Pod", namespace)
      .filter((pod) => selector && labelsMatch(pod.metadata.labels, { matchLabels: selector }))
      .map((pod) => ({ targetRef: { name: pod.metadata.name }, conditions: { ready: holds(pod, "Ready") } }));
    const metadata = { namespace, name, labels: { "kubernetes.io/service-name": name } };
    store.put({ ...header("EndpointSlice"), metadata, endpoints });
  }

  const enqueue = clock.queue(({ name: namespace }) => {
    store.list("HTTPRoute", namespace).forEach(report);
    store.list("Service", namespace).forEach(publish);
    for (const { metadata } of store.list("EndpointSlice", namespace))
      if (!store.get("Service", metadata)) store.remove("EndpointSlice", metadata);
  });
  for (const kind of ["HTTPRoute", "Service", "Pod"] as const) {
    store.on(
      kind,
      ({
        latest: {
          metadata: { namespace = "" },
        },
      }) => {
        if (store.list("HTTPRoute", namespace).length > 0) enqueue({ name: namespace });
      },
    );
  }
}
