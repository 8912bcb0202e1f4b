import type { WebClient } from "@slack/web-api";
import type { Directory } from "../commands/access.js";

/** Slack allows about 20 look-ups of groups a minute. Someone who is removed keeps their role for this long. */
const REMEMBER_MS = 60_000;

function remembering<T>(lookUp: (id: string) => Promise<T>): (id: string) => Promise<T> {
  const known = new Map<string, Promise<T>>();
  return (id) => {
    const remembered = known.get(id);
    if (remembered) return remembered;
    const answer = lookUp(id);
    known.set(id, answer);
    answer.then(
      () => setTimeout(() => known.delete(id), REMEMBER_MS).unref(),
      () => known.delete(id),
    );
    return answer;
  };
}

export interface Identity {
  teamId?: string;
  enterpriseId?: string;
}

export function slackDirectory(slack: WebClient, identify: () => Promise<Identity>): Directory {
  return {
    membersOf: remembering(async (usergroup) => (await slack.usergroups.users.list({ usergroup })).users ?? []),
    isOutsider: remembering(async (id) => {
      const [{ user }, { teamId, enterpriseId }] = await Promise.all([slack.users.info({ user: id }), identify()]);
      const isOurs =
        user?.team_id === teamId ||
        (enterpriseId !== undefined && user?.enterprise_user?.enterprise_id === enterpriseId);
      return (
        !user ||
        !isOurs ||
        [user.is_restricted, user.is_ultra_restricted, user.is_stranger, user.deleted].includes(true)
      );
    }),
  };
}
