/** A fault stops the bot or its rollouts. A warning limits what it can do, or could not be checked. */
export type Finding = { level: "ok"; text: string } | { level: "warning" | "fault"; text: string; fix: string };

export const ok = (text: string): Finding => ({ level: "ok", text });
export const warning = (text: string, fix: string): Finding => ({ level: "warning", text, fix });
export const fault = (text: string, fix: string): Finding => ({ level: "fault", text, fix });
