import { element } from "./browser";
import type { Connection } from "./connection";

/** As a cell's output. gpudesk_notebook/live_panel.py has the same. */
export const LIVE_PANEL = {
  "text/html": '<div class="gpudesk-live-panel"></div>',
  "text/plain": "The gpudesk panel",
};

const shownIn = new WeakMap<Element, Map<string, { node: HTMLElement; html: string }>>();

/** Replaces only what has changed. A button that has the keyboard's focus keeps it. */
export function showSections(parent: Element, sections: Record<string, string>): void {
  const shown = shownIn.get(parent) ?? new Map<string, { node: HTMLElement; html: string }>();
  shownIn.set(parent, shown);
  for (const [name, html] of Object.entries(sections)) {
    if (shown.get(name)?.html === html) continue;
    const node = shown.get(name)?.node ?? parent.appendChild(element("div"));
    const focused = node.contains(document.activeElement) && document.activeElement?.ariaLabel;
    node.innerHTML = html;
    shown.set(name, { node, html });
    [...node.querySelectorAll("button")].find((button) => button.ariaLabel === focused)?.focus();
  }
}

export function feedLivePanels(connection: Connection): void {
  connection.status.connect((_, { sections }) => {
    for (const panel of document.querySelectorAll(".gpudesk-live-panel")) showSections(panel, sections);
  });
}
