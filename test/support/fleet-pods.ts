import { pathOf, type Api } from "./fleet-api.js";

const MOMENT_MS = 250;

export interface TestPod {
  name: string;
  ready: boolean;
  labels: Record<string, string>;
  /** Of the first container, as is `env`. */
  image: string;
  env: Record<string, string | undefined>;
  /** Why the first container does not run, such as `ImagePullBackOff`. */
  waiting?: string;
  /** Without the service account token that a real member mounts under a random name. */
  spec: any;
}

export interface Sighting {
  fewestReady: number;
  mostPods: number;
  /** As `mostPods`, without a peak that was over within `MOMENT_MS`. */
  mostLastingPods: number;
  started: TestPod[];
  removed: TestPod[];
}

function withoutToken(spec: any) {
  return JSON.parse(JSON.stringify(spec), (key, value) => {
    if (key !== "volumes" && key !== "volumeMounts") return value;
    const own = value.filter(({ name }: any) => !name.startsWith("kube-api-access-"));
    return own.length > 0 ? own : undefined;
  });
}

function describePod({ metadata, spec, status }: any): TestPod {
  const [{ image, env = [] }] = spec.containers;
  return {
    name: metadata.name,
    ready: status?.conditions?.some((c: any) => c.type === "Ready" && c.status === "True") ?? false,
    labels: metadata.labels ?? {},
    image,
    env: Object.fromEntries(env.map(({ name, value }: any) => [name, value])),
    waiting: status?.containerStatuses?.[0]?.state?.waiting?.reason,
    spec: withoutToken(spec),
  };
}

/** Follows the pods of a new, still empty namespace in one member. */
export async function followPods(member: Api, namespace: string) {
  const pods = new Map<string, TestPod>();
  const sightings: Sighting[] = [];
  const readyCount = () => [...pods.values()].filter(({ ready }) => ready).length;
  let resizedAt = 0;
  const lastingCount = () => (Date.now() - resizedAt >= MOMENT_MS ? pods.size : 0);

  const watch = await member.watch(`${pathOf("Pod", namespace)}?watch=true&resourceVersion=0&timeoutSeconds=3600`);
  watch.onEvent = ({ type, object }) => {
    if (type === "ERROR") return;
    const { uid, deletionTimestamp } = object.metadata;
    const known = pods.get(uid);
    const pod = type === "DELETED" || deletionTimestamp ? undefined : describePod(object);
    const lasting = lastingCount();
    if (Boolean(pod) !== Boolean(known)) resizedAt = Date.now();
    if (pod) pods.set(uid, pod);
    else pods.delete(uid);
    for (const sighting of sightings) {
      if (pod && !known) sighting.started.push(pod);
      if (known && !pod) sighting.removed.push(known);
      sighting.fewestReady = Math.min(sighting.fewestReady, readyCount());
      sighting.mostPods = Math.max(sighting.mostPods, pods.size);
      sighting.mostLastingPods = Math.max(sighting.mostLastingPods, lasting);
    }
  };

  /** A watch that has missed events would vouch for rollouts that it never saw. */
  function checkOpen() {
    if (!watch.open) throw new Error(`The watch on the pods in ${namespace} has ended`);
  }

  return {
    current() {
      checkOpen();
      return [...pods.values()];
    },
    /** Starts recording, and returns a function that tells what was seen so far. */
    record() {
      const counts = { fewestReady: readyCount(), mostPods: pods.size, mostLastingPods: pods.size };
      const sighting: Sighting = { ...counts, started: [], removed: [] };
      sightings.push(sighting);
      return () => {
        checkOpen();
        return structuredClone(sighting);
      };
    },
  };
}
