// Lets `npm test` and `npm run demo` work on a fresh clone.
import { execSync } from "node:child_process";

try {
  execSync("npm ls --include=dev", { stdio: "ignore" });
} catch {
  execSync("npm ci --include=dev --ignore-scripts --no-audit --no-fund", { stdio: "inherit" });
}
