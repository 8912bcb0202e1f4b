// npm runs this for `npm pack` and for an install from Git, but also for `npm ci --omit=dev`, which has no compiler.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

if (existsSync("node_modules/typescript")) execSync("npm run -s build", { stdio: "inherit" });
