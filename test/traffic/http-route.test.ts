import { describe, expect, it } from "vitest";
import { httpRoute } from "../../src/karmada/traffic/http-route.js";

const web = { name: "web", port: 80 };
const header = { name: "x-canary", value: "1" };
const routeOf = (rules: object[], status?: object) => ({
  apiVersion: "gateway.networking.k8s.io/v1",
  kind: "HTTPRoute",
  metadata: { name: "web", namespace: "shop", generation: 4 },
  spec: { parentRefs: [{ name: "edge", namespace: "infra" }], rules },
  status,
});

function divided(rules: object[], share: Parameters<typeof httpRoute.divide>[3]): any {
  const result = httpRoute.divide(routeOf(rules), "web", "canary", share);
  return typeof result === "string" ? result : result[0]!.value;
}

const weightsOf = (rule: any) => Object.fromEntries(rule.backendRefs.map(({ name, weight }: any) => [name, weight]));

describe("a weight", () => {
  it("takes its share of the Service's requests alone, at every percentage", () => {
    for (let weight = 1; weight <= 100; weight++) {
      const [rule] = divided([{ backendRefs: [{ ...web, weight: 3 }, { name: "legacy" }] }], { weight });
      const { web: stable = 0, canary, legacy } = weightsOf(rule);
      expect(canary * 100).toBe(weight * (stable + canary));
      expect(legacy * 3).toBe(stable + canary);
    }
  });

  it("leaves other rules as they are, and gives the canary the filters and the port of the backend", () => {
    const filters = [{ type: "RequestHeaderModifier" }];
    const others = [
      { matches: [{ path: { value: "/old" } }], filters: [{ type: "RequestRedirect" }] },
      {
        backendRefs: [
          { ...web, namespace: "elsewhere" },
          { ...web, kind: "Bucket" },
          { ...web, weight: 0 },
        ],
      },
    ];
    const own = { name: "main", timeouts: { request: "5s" }, filters };
    expect(divided([...others, { ...own, backendRefs: [{ ...web, filters }] }], { weight: 5 })).toEqual([
      ...others,
      {
        ...own,
        backendRefs: [
          { ...web, filters, weight: 19 },
          { name: "canary", port: 80, filters, weight: 1 },
        ],
      },
    ]);
  });
});

describe("a header", () => {
  it("gets a twin of each rule for the Service, and of each that such a twin would outrank", () => {
    const byQuery = { matches: [{ queryParams: [{ name: "beta", value: "1" }] }], backendRefs: [{ name: "beta" }] };
    const byPath = { matches: [{ path: { value: "/static" } }], backendRefs: [{ name: "static" }] };
    const rules = [byQuery, byPath, { name: "main", backendRefs: [web] }];
    expect(divided(rules, { weight: 0, header })).toEqual([
      ...rules,
      { ...byQuery, matches: [{ ...byQuery.matches[0], headers: [header] }] },
      { matches: [{ headers: [header] }], backendRefs: [{ name: "canary", port: 80, weight: 1 }] },
    ]);
  });
});

it.each([
  ["sends nothing to Service `web`", [{ backendRefs: [{ name: "other" }] }], { weight: 5 }],
  [
    "matches on the header `x-canary` itself",
    [{ matches: [{ headers: [{ name: "X-Canary" }] }], backendRefs: [web] }],
    { weight: 0, header },
  ],
  ["would need more than 16 rules", Array(9).fill({ backendRefs: [web] }), { weight: 0, header }],
  [
    "would need more than 1000000 as a weight",
    [{ backendRefs: [{ ...web, weight: 999_999 }, { name: "b" }] }],
    { weight: 1 },
  ],
])("is not divided where it %s", (cause, rules, share) => {
  expect(divided(rules, share)).toBe(cause);
});

describe("a member's route", () => {
  const parent = (status: string, observedGeneration: number) => ({
    parentRef: { name: "edge", namespace: "infra" },
    conditions: [{ type: "Accepted", status, reason: "NotAllowedByListeners", observedGeneration }],
  });
  const statusOf = (...parents: object[]) => httpRoute.statusOf(routeOf([], { parents }));

  it("is current only once its gateway has reported on this generation", () => {
    expect(statusOf(parent("True", 3))).toEqual({ isCurrent: false });
    expect(statusOf(parent("True", 4))).toEqual({ isCurrent: true });
  });

  it("is rejected by a gateway that turns it down or says nothing", () => {
    expect(statusOf(parent("False", 4)).rejection).toMatch(/`infra\/edge`: NotAllowedByListeners/);
    expect(statusOf().rejection).toMatch(/`infra\/edge`: it reports nothing/);
    expect(statusOf(parent("False", 4), parent("True", 4)).rejection).toBeUndefined();
  });
});
