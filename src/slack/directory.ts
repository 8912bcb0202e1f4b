import type { UsersInfoResponse, WebClient } from "@slack/web-api";
import type { Directory } from "../commands/context.js";
import { slackErrorOf } from "./post.js";

/** Someone who is removed keeps their role for this long. */
const REMEMBER_MS = 60_000;

/** With `orLastKnown`, an earlier answer stands in where Slack gives none. */
function remembering<T>(lookUp: (id: string) => Promise<T>): (id: string, orLastKnown?: boolean) => Promise<T> {
  const recent = new Map<string, Promise<T>>();
  const lastKnown = new Map<string, T>();
  const ask = (id: string): Promise<T> => {
    const answer = lookUp(id);
    recent.set(id, answer);
    answer.then(
      (value) => {
        lastKnown.set(id, value);
        setTimeout(() => recent.delete(id), REMEMBER_MS).unref();
      },
      () => recent.delete(id),
    );
    return answer;
  };
  return (id, orLastKnown) =>
    (recent.get(id) ?? ask(id)).catch((error: unknown) => {
      const known = orLastKnown ? lastKnown.get(id) : undefined;
      if (known === undefined) throw error;
      return known;
    });
}

export interface Identity {
  teamId?: string;
  enterpriseId?: string;
}

export function slackDirectory(slack: WebClient, identify: () => Promise<Identity>): Directory {
  // Slack allows about 20 look-ups of groups a minute, so one call reads them all.
  const groups = remembering(async () => {
    const { usergroups = [] } = await slack.usergroups.list({ include_users: true, include_disabled: true });
    return new Map(usergroups.map(({ id, users = [], date_delete: disabledAt }) => [id, disabledAt ? [] : users]));
  });
  // The workspace's list may lack a group of its organisation.
  const unlisted = remembering(async (usergroup) => (await slack.usergroups.users.list({ usergroup })).users ?? []);
  // That Slack does not show someone is an answer, for which no earlier one may stand in.
  const userOf = (id: string): Promise<UsersInfoResponse["user"]> =>
    slack.users.info({ user: id }).then(
      ({ user }) => user,
      (error: unknown) => {
        if (!["user_not_found", "user_not_visible"].includes(slackErrorOf(error) ?? "")) throw error;
        return undefined;
      },
    );
  const users = remembering(userOf);
  return {
    timeZoneOf: async (id) => (await users(id))?.tz,
    membersOf: async (group, orLastKnown) => (await groups("", orLastKnown)).get(group) ?? unlisted(group, orLastKnown),
    isOutsider: remembering(async (id) => {
      const [user, { teamId, enterpriseId }] = await Promise.all([userOf(id), identify()]);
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
