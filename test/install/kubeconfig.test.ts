import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { delimiter, join, relative } from "node:path";
import type { TLSSocket } from "node:tls";
import { dump } from "js-yaml";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { KarmadaClient } from "../../src/kube/client.js";
import { onPath } from "../support/programs.js";
import { listen, tempFolder } from "./support.js";

const OPENSSL = onPath("openssl");

describe.skipIf(!OPENSSL)(`a kubeconfig${OPENSSL ? "" : " (skipped: no openssl on PATH)"}`, () => {
  let keys: string;
  const pem = (name: string) => readFileSync(join(keys, name), "utf8");
  beforeAll(() => {
    keys = mkdtempSync(join(tmpdir(), "keys-"));
    for (const name of ["server", "first", "second"]) {
      const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name}.crt -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1,DNS:karmada.test`;
      execFileSync(OPENSSL!, args.split(" "), { cwd: keys, stdio: "ignore" });
    }
  });
  afterAll(() => rmSync(keys, { recursive: true }));

  /** A TLS server that says who called it, and a folder for kubeconfigs. */
  async function open() {
    const refused = new Set<string | undefined>();
    const ca = [pem("first.crt"), pem("second.crt")];
    const tls = { cert: pem("server.crt"), key: pem("server.key"), ca, requestCert: true, rejectUnauthorized: false };
    const https = createServer(tls, ({ socket, url, headers, headersDistinct }, response) => {
      const peer = socket as TLSSocket;
      const token = headers.authorization?.replace("Bearer ", "");
      const name = peer.authorized ? peer.getPeerCertificate().subject.CN : undefined;
      const as = headers["impersonate-user"] && [headers["impersonate-user"], headersDistinct["impersonate-group"]];
      response.writeHead(refused.has(token) ? 401 : 200).end(JSON.stringify({ token, name, as, url }));
    });
    const server = `https://127.0.0.1:${await listen(https)}`;
    const folder = tempFolder();
    const cluster = { server, "certificate-authority-data": btoa(pem("server.crt")) };
    const write = (name: string, content: string | object) => {
      mkdirSync(join(folder, name, ".."), { recursive: true });
      writeFileSync(join(folder, name), typeof content === "string" ? content : dump(content), { mode: 0o700 });
      return join(folder, name);
    };
    const connect = (paths: string, context?: string) => {
      const client = new KarmadaClient(paths, context);
      onTestFinished(() => client.close());
      return (timeoutMs?: number) => client.request<any>({ path: "/who", timeoutMs });
    };
    const as = (user?: object, more = {}) => {
      const config = {
        "current-context": "c",
        contexts: [{ name: "c", context: { cluster: "k", ...(user && { user: "u" }) } }],
        clusters: [{ name: "k", cluster: { ...cluster, ...more } }],
        users: user ? [{ name: "u", user }] : null,
      };
      return connect(relative(".", write("config", config)));
    };
    /** `status` is an expression, in which `runs` counts the plugin's starts. */
    const plugin = (status: string, more = {}) => {
      write("runs", "");
      write(
        "bin/plugin.cjs",
        `#!${process.execPath}
        const fs = require("node:fs"), file = __dirname + "/../runs";
        fs.appendFileSync(file, "x");
        const runs = fs.statSync(file).size;
        console.log(JSON.stringify({ kind: "ExecCredential", status: ${status} }));`,
      );
      return as({ exec: { apiVersion: "client.authentication.k8s.io/v1", command: "./bin/plugin.cjs", ...more } });
    };
    return { server, cluster, folder, refused, write, connect, as, plugin };
  }

  it("may be several files with several contexts, where the first to define a name wins", async () => {
    const { server, cluster, write, connect } = await open();
    const context = (name: string, user = name) => ({ name, context: { cluster: name, user } });
    write("b/token", "from-b\n");
    const first = write("a/config", {
      "current-context": "staging",
      contexts: [context("staging"), context("production"), { name: "half-made", context: {} }],
      users: [{ name: "staging", user: { token: "from-a" } }],
    });
    const second = write("b/config", {
      "current-context": "production",
      contexts: [{ name: "orphan", context: { cluster: "staging", user: "gone" } }],
      clusters: [
        { name: "staging", cluster },
        { name: "production", cluster: { ...cluster, server: `${server}/k8s/clusters/p/` } },
      ],
      users: ["staging", "production"].map((name) => ({ name, user: { tokenFile: "token" } })),
    });
    const paths = [write("empty", ""), `${first}.missing`, first, second].join(delimiter);
    expect(await connect(paths)()).toEqual({ token: "from-a", url: "/who" });
    expect(await connect(paths, "production")()).toEqual({ token: "from-b", url: "/k8s/clusters/p/who" });
    expect(() => connect(paths, "prod")).toThrow(/no context "prod".*staging, production/);
    expect(() => connect(paths, "orphan")).toThrow('no user "gone"');
  });

  it("may hold a client certificate, or name files beside it that are renewed", async () => {
    const { as, folder } = await open();
    const inline = as({ "client-certificate-data": btoa(pem("first.crt")), "client-key-data": btoa(pem("first.key")) });
    expect((await inline()).name).toBe("first");

    copyFileSync(join(keys, "server.crt"), join(folder, "ca.crt"));
    const authority = { "certificate-authority-data": null, "certificate-authority": "ca.crt" };
    const who = as({ "client-certificate": "tls.crt", "client-key": "./tls.key" }, authority);
    for (const name of ["first", "second"]) {
      for (const part of ["crt", "key"]) copyFileSync(join(keys, `${name}.${part}`), join(folder, `tls.${part}`));
      expect((await who()).name).toBe(name);
    }
  });

  it("has the server's certificate checked, with a user or without", async () => {
    const { as } = await open();
    const stranger = { "certificate-authority-data": btoa(pem("first.crt")) };
    expect(await as()()).toEqual({ url: "/who" });
    expect(await as({}, { "tls-server-name": "karmada.test" })()).toEqual({ url: "/who" });
    await expect(as({}, { "tls-server-name": "other.test" })()).rejects.toThrow(/altnames/);
    await expect(as({ token: "t" }, stranger)()).rejects.toThrow(/self.signed/);
  });

  it("follows a rotating token file, which outranks a token beside it", async () => {
    const { as, write } = await open();
    const who = as({ token: "stale", tokenFile: "run/token" });
    for (const token of ["one", "two"]) {
      write("run/token", `${token}\n`);
      expect((await who()).token).toBe(token);
    }
  });

  it("impersonates a user with its groups", async () => {
    const { as } = await open();
    expect((await as({ token: "t", as: "bot", "as-groups": ["a", "b"] })()).as).toEqual(["bot", ["a", "b"]]);
  });

  it("runs a plugin once for many requests, and again when its token is refused or expires", async () => {
    const { plugin, refused } = await open();
    const who = plugin(`{ token: "t" + runs, expirationTimestamp: runs === 2 ? "2020-01-01T00:00:00Z" : undefined }`);
    const answers = [...(await Promise.all([who(), who(), who()])), await who()];
    expect(answers.map(({ token }) => token)).toEqual(["t1", "t1", "t1", "t1"]);
    refused.add("t1");
    await expect(who()).rejects.toMatchObject({ status: 401 });
    expect([(await who()).token, (await who()).token, (await who()).token]).toEqual(["t2", "t3", "t3"]);
  });

  it("gives a plugin its arguments, variables and cluster, and takes a certificate from it", async () => {
    const { plugin, server } = await open();
    const certificate = JSON.stringify({ clientCertificateData: pem("second.crt"), clientKeyData: pem("second.key") });
    const told =
      "[process.argv[2], process.env.REGION, JSON.parse(process.env.KUBERNETES_EXEC_INFO).spec.cluster.server]";
    const more = { args: ["get"], env: [{ name: "REGION", value: "eu" }], provideClusterInfo: true };
    expect(await plugin(`{ ...${certificate}, token: ${told}.join() }`, more)()).toMatchObject({
      name: "second",
      token: `get,eu,${server}`,
    });
  });

  it("says what is wrong with a plugin, and does not wait for one past the request's deadline", async () => {
    const { plugin } = await open();
    await expect(plugin("{}", { command: "./absent", installHint: "Get it." })()).rejects.toThrow(
      "not installed. Get it.",
    );
    await expect(plugin(`(console.error("log in first"), process.exit(1))`)()).rejects.toThrow("failed. log in first");
    await expect(plugin(`console.log("hunter2")`)()).rejects.toThrow(
      /printed no ExecCredential with a token or a certificate$/,
    );
    await expect(plugin(`{ token: "late" }`)(1)).rejects.toThrow("has not answered");
  });
});
