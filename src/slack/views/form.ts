// The form that asks for a missing app or release.
import type { types } from "@slack/bolt";
import type { Reply } from "../../commands/reply.js";
import { LIMITS } from "../limits.js";
import { type Block, context, plain } from "./kit.js";

export const FORM_ID = "start";

function input(id: string, label: string, element: types.InputBlockElement, hint?: string): Block {
  const described = hint ? { optional: true, hint: plain(hint, 2000) } : {};
  return {
    type: "input",
    block_id: id,
    label: plain(label, 100),
    element: { ...element, action_id: id },
    ...described,
  };
}

export function form({ draft, apps, asksRelease }: Extract<Reply, { kind: "form" }>): types.ModalView {
  const text = { type: "plain_text_input", max_length: 1000 } as const;
  const options = apps.map((name) => ({ text: plain(name, LIMITS.buttonText), value: name }));
  const app = input("app", "App", apps.length <= LIMITS.options ? { type: "static_select", options } : text);
  const release = [
    input("tag", "Tag", text, "A new tag or digest for the image that it runs now."),
    input("image", "Or a whole image", text, "Such as registry.example/shop/web:v2"),
    input("env", "Variables", { ...text, multiline: true }, "NAME=VALUE, one on each line."),
    input("container", "Container", text, "Needed only if the pod has several."),
  ];
  const why =
    apps.length > 0
      ? "Leave the release empty to use the open rollout's, the staged one or the manifest's."
      : "The bot knows of no new release for this app. Name one.";
  return {
    type: "modal",
    callback_id: FORM_ID,
    private_metadata: draft,
    title: plain("Start a rollout", 24),
    submit: plain("Start", 24),
    close: plain("Cancel", 24),
    blocks: [...(apps.length > 0 ? [app] : []), ...(asksRelease ? [...context(why), ...release] : [])],
  };
}
