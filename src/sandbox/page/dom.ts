export type Child = Node | string | false | undefined;

/** Strings become text nodes, so nothing that the bot or a person wrote is ever parsed as HTML. */
export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: string | Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

export function byId<Type extends HTMLElement = HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

const keys = new WeakMap<Element, string>();

/** Redraws only the children whose data changed, so the others keep their focus, selection and animation. */
export function sync<Item>(parent: Element, items: Item[], draw: (item: Item) => Element): void {
  const wanted = new Map(items.map((item) => [JSON.stringify(item), item]));
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const place = Array.from(parent.children).findIndex((child) => child.contains(focused));
  const drawn = new Map<string, Element>();
  for (const child of Array.from(parent.children)) {
    const key = keys.get(child);
    if (key !== undefined && wanted.has(key)) drawn.set(key, child);
    else child.remove();
  }
  [...wanted].forEach(([key, item], index) => {
    const child = drawn.get(key) ?? draw(item);
    keys.set(child, key);
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
  if (focused && !focused.isConnected) refocus(parent.children[place], focused);
}

/** Focus never moves to another button, or Enter would take a step that nobody chose. */
function refocus(redrawn: Element | undefined, before: Element): void {
  if (!(redrawn instanceof HTMLElement)) return;
  const controls = Array.from(redrawn.querySelectorAll<HTMLElement>(before.tagName));
  const same = controls.find(({ textContent }) => textContent === before.textContent);
  if (!same) redrawn.tabIndex = -1;
  (same ?? redrawn).focus({ preventScroll: true });
}
