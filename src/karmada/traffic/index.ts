import { httpRoute } from "./http-route.js";
import type { Router } from "./router.js";

const ROUTERS = [httpRoute];

export function routerOf({ kind }: { kind: string }): Router {
  const router = ROUTERS.find((each) => each.kind === kind);
  if (!router) throw new Error(`the bot cannot divide requests by a ${kind}`);
  return router;
}
