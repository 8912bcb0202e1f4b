// Judges every change to one app's objects in the members as it is made. It owes nothing to the bot's view.
import { isDeepStrictEqual } from "node:util";
import type { KarmadaSandbox } from "../../../src/sandbox/karmada/index.js";
import type { Pod } from "../../../src/sandbox/karmada/kinds.js";
import { holds } from "../../../src/sandbox/karmada/objects.js";
import { MEMBERS } from "../../support/world.js";
import { type App, type Revision, ROUTE_DELAY_MS, SIZES, versionOf, workloadsOf } from "./apps.js";

/** A gateway's proxies go on using a route's old backends for this long. */
const PROXY_LAG_MS = ROUTE_DELAY_MS / 2;

/** What people have asked for so far. Outside a rollout there is none, and no pod may start. */
export interface Leave {
  stable: Revision;
  release: Revision;
  clusters: string[];
  /** Pods beyond a workload's size. */
  extra: (workload: string) => number;
  mayFinalize?: boolean;
}

/** Times are by "MEMBER WORKLOAD", of the release's first pod there. */
export interface Sighting {
  started: Map<string, number>;
  ready: Map<string, number>;
  lastPodChange: number;
  /** A route sent requests to a Service of the bot's. */
  wasDivided: boolean;
}

export class Witness {
  leave?: Leave;
  private seen = nothingSeen();
  /** By pod uid, as at its start. */
  private readonly versions = new Map<string, string>();
  /** By member and Service, until when it gets requests. */
  private readonly backends = new Map(MEMBERS.map((member) => [member, new Map<string, number>()]));
  private readonly namespace: string;

  constructor(
    private readonly karmada: KarmadaSandbox,
    private readonly app: App,
    private readonly breach: (text: string) => void,
  ) {
    this.namespace = app.ns.name;
    for (const member of MEMBERS) {
      const store = karmada.storeOf(member);
      for (const pod of store.list("Pod", this.namespace)) this.versions.set(pod.metadata.uid!, this.read(member, pod));
      store.on("Pod", ({ object, old, latest }) => {
        if (latest.metadata.namespace !== this.namespace) return;
        if (!old) this.judgeStart(member, latest);
        if (object) this.noteReady(member, object);
        else this.versions.delete(latest.metadata.uid!);
        this.seen.lastPodChange = Date.now();
        this.judge(member);
      });
      for (const kind of ["ConfigMap", "Service", "HTTPRoute"] as const)
        store.on(kind, ({ latest }) => latest.metadata.namespace === this.namespace && this.judge(member));
      this.judge(member);
    }
  }

  /** To be called as soon as a rollout is closed: by then the members must be as it says. */
  close(revision: Revision, where: string) {
    const { seen, app, namespace } = this;
    [this.leave, this.seen] = [undefined, nothingSeen()];
    for (const member of MEMBERS) {
      for (const workload of workloadsOf(app.way)) {
        const pods = this.pods(member, workload);
        const others = pods.filter((pod) => this.read(member, pod) !== versionOf(revision, workload) || isCanary(pod));
        if (others.length > 0 || pods.length > SIZES[workload]!)
          this.report(member, `${where} has ended, and left ${pods.map((pod) => this.read(member, pod)).join()}`);
      }
      const service: any = this.karmada.storeOf(member).get("Service", { namespace, name: "web" });
      const requests = [service.spec.selector, this.backendsIn(member)];
      if (!isDeepStrictEqual(requests, [{ app: "web" }, app.way.route ? ["web"] : []]))
        this.report(member, `${where} has ended, and left the selector and backends ${JSON.stringify(requests)}`);
    }
    return seen;
  }

  hasStartedPods() {
    return this.seen.started.size > 0;
  }

  /** The ConfigMaps that the pods name. */
  configMapsRead() {
    const pods = MEMBERS.flatMap((member) => this.karmada.storeOf(member).list("Pod", this.namespace));
    return [...new Set(pods.flatMap((pod) => configMapOf(pod) ?? []))];
  }

  private judgeStart(member: string, pod: Pod) {
    const [workload, version, { leave }] = [workloadOf(pod), this.read(member, pod), this];
    this.versions.set(pod.metadata.uid!, version);
    const [stable, release] = [leave?.stable, leave?.release].map((each) => each && versionOf(each, workload));
    if (!leave?.clusters.includes(member) || stable === release || (version !== stable && version !== release))
      this.report(member, `not confined: nobody asked for a pod of ${workload} at ${version}`);
    const key = `${member} ${workload}`;
    if (version === release && !this.seen.started.has(key)) this.seen.started.set(key, Date.now());
  }

  private noteReady(member: string, pod: Pod) {
    const [workload, { leave, seen }] = [workloadOf(pod), this];
    const key = `${member} ${workload}`;
    const isRelease = leave && this.versions.get(pod.metadata.uid!) === versionOf(leave.release, workload);
    if (isRelease && isReady(pod) && !seen.ready.has(key)) seen.ready.set(key, Date.now());
  }

  private judge(member: string) {
    for (const workload of workloadsOf(this.app.way)) {
      const [pods, size] = [this.pods(member, workload), SIZES[workload]!];
      const ready = pods.filter(isReady).length;
      if (ready < size || pods.length > size + (this.leave?.extra(workload) ?? 0))
        this.report(member, `capacity: ${workload} has ${pods.length} pods, ${ready} of them ready, for ${size}`);
      for (const pod of pods) {
        const [before, now] = [this.versions.get(pod.metadata.uid!), this.read(member, pod)];
        if (now !== before) this.report(member, `configuration: a pod of ${workload} went from ${before} to ${now}`);
      }
    }
    if (this.app.way.route) this.judgeRequests(member);
  }

  private judgeRequests(member: string) {
    const [backends, current, now] = [this.backends.get(member)!, this.backendsIn(member), Date.now()];
    for (const [name, until] of backends) backends.set(name, Math.min(until, now + PROXY_LAG_MS));
    for (const name of current) backends.set(name, Infinity);
    if (current.some((name) => name !== "web")) this.seen.wasDivided = true;
    for (const [name, until] of backends) {
      if (until <= now) backends.delete(name);
      else if (!this.behind(member, name).some(isReady))
        this.report(member, `requests go to Service ${name}, which has no ready pod`);
    }
    if (!this.leave?.mayFinalize && this.behind(member, "web").some(isCanary))
      this.report(member, "requests for the app's own Service reach a canary pod");
  }

  private behind(member: string, name: string) {
    const service: any = this.karmada.storeOf(member).get("Service", { namespace: this.namespace, name });
    const selector = Object.entries(service?.spec.selector ?? {});
    return this.pods(member, "web").filter(
      ({ metadata }) => selector.length > 0 && selector.every(([key, value]) => metadata.labels?.[key] === value),
    );
  }

  private backendsIn(member: string): string[] {
    const route: any = this.karmada.storeOf(member).get("HTTPRoute", { namespace: this.namespace, name: "web" });
    const all = route?.spec.rules.flatMap(({ backendRefs }: any) => backendRefs) ?? [];
    return all.filter(({ weight }: any) => weight !== 0).map(({ name }: any) => name);
  }

  private pods(member: string, workload: string) {
    const all = this.karmada.storeOf(member).list("Pod", this.namespace);
    return all.filter((pod) => workloadOf(pod) === workload);
  }

  /** As `versionOf`, from what a container would see if it started now. */
  private read(member: string, pod: Pod) {
    const name = configMapOf(pod);
    const configMap: any = name && this.karmada.storeOf(member).get("ConfigMap", { namespace: this.namespace, name });
    return `${pod.spec.containers[0]!.image!.split(":").at(-1)} ${name ? (configMap?.data?.mode ?? "(no ConfigMap)") : "-"}`;
  }

  private report(member: string, text: string) {
    this.breach(`${this.app.name} in ${member}: ${text}`);
  }
}

const nothingSeen = (): Sighting => ({ started: new Map(), ready: new Map(), lastPodChange: 0, wasDivided: false });
const workloadOf = (pod: Pod) => pod.metadata.labels!.app!;
const isReady = (pod: Pod) => holds(pod, "Ready");
const isCanary = (pod: Pod) => pod.metadata.labels?.["rollout-bot/copy"] !== undefined;
const configMapOf = (pod: Pod) => pod.spec.containers[0]!.envFrom?.[0]?.configMapRef?.name;
