// Runs a kubeconfig's credential plugin as kubectl does. client-node starts one process for each request unless the
// credential has an expiry, keeps one that was refused, waits for ever, and does not set KUBERNETES_EXEC_INFO.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { bufferFromFileOrString, type Cluster } from "@kubernetes/client-node";
import { z } from "zod";
import { redactText } from "../common/redact.js";

const TIMEOUT_MS = 30_000;
/** A credential is renewed this long before its end, so that it does not expire on the way. */
const MARGIN_MS = 10_000;

export const execConfig = z.object({
  apiVersion: z.string().default("client.authentication.k8s.io/v1beta1"),
  command: z.string(),
  args: z.array(z.coerce.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string() })).nullish(),
  installHint: z.string().nullish(),
  provideClusterInfo: z.boolean().nullish(),
});

const execCredential = z.object({
  status: z
    .object({
      token: z.string(),
      clientCertificateData: z.string(),
      clientKeyData: z.string(),
      expirationTimestamp: z.string().nullable(),
    })
    .partial()
    .refine(({ token, clientKeyData }) => token || clientKeyData),
});

export type Credential = z.output<typeof execCredential>["status"];

export class ExecPlugin {
  private current?: Credential;
  private running?: Promise<Credential>;

  constructor(
    private readonly config: z.output<typeof execConfig>,
    private readonly cluster: Cluster,
  ) {}

  async credential(signal: AbortSignal): Promise<Credential> {
    const { current } = this;
    if (current && !(Date.parse(current.expirationTimestamp ?? "") - MARGIN_MS < Date.now())) return current;
    signal.throwIfAborted();
    const running = (this.running ??= this.run().finally(() => (this.running = undefined)));
    // A request keeps its own deadline, while the plugin goes on for the next.
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(new Error(`credential plugin ${this.config.command} has not answered`));
      signal.addEventListener("abort", giveUp);
      void running.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
    });
  }

  /** The server refused it. */
  forget(credential: Credential | undefined): void {
    if (this.current === credential) this.current = undefined;
  }

  private async run(): Promise<Credential> {
    const { apiVersion, command, args, env, installHint, provideClusterInfo } = this.config;
    const { server, caFile, caData, tlsServerName, skipTLSVerify, proxyUrl } = this.cluster;
    const cluster = {
      server,
      "certificate-authority-data": bufferFromFileOrString(caFile, caData)?.toString("base64"),
      "tls-server-name": tlsServerName,
      "insecure-skip-tls-verify": skipTLSVerify,
      "proxy-url": proxyUrl,
    };
    const spec = { interactive: false, ...(provideClusterInfo && { cluster }) };
    const started = promisify(execFile)(command, args ?? [], {
      timeout: TIMEOUT_MS,
      killSignal: "SIGKILL",
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
      },
    });
    started.child.stdin?.end();
    // Node's own messages quote the arguments or the output, and either may hold a secret.
    const { stdout } = await started.catch(({ code, stderr = "" }: { code?: unknown; stderr?: string }) => {
      const cause = code === "ENOENT" ? `is not installed. ${installHint ?? ""}` : `failed. ${stderr.slice(-300)}`;
      throw new Error(redactText(`credential plugin ${command} ${cause}`.trim()));
    });
    try {
      return (this.current = execCredential.parse(JSON.parse(stdout)).status);
    } catch {
      throw new Error(`credential plugin ${command} printed no ExecCredential with a token or a certificate`);
    }
  }
}
