import type { Write } from "../context.js";
import type { BotObject } from "../model/status.js";

export interface DesiredObject {
  key: BotObject;
  /** Changes whenever its manifest does. Missing while it is not wanted. */
  content?: string;
  /** These have to be up to date before it is created. */
  createAfter?: BotObject[];
  /** The actions that must not be taken now, and those that may wait for other clusters. */
  blocked: (Write["action"] | false)[];
  batched: Write["action"][];
  /** What an update does, for the audit log. */
  describe?: () => string;
}
