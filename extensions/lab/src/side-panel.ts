import type { ILabShell } from "@jupyterlab/application";
import { infoIcon } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";

import { element } from "./browser";
import type { Connection } from "./connection";

// Below this, two side panels push each other out of the window.
const ROOM_FOR_BOTH_PX = 700;

/** All of the server's sections: GPU, quota, queue and the rest. */
export class SidePanel extends Widget {
  private readonly sections = new Map<string, { node: HTMLElement; html: string }>();

  constructor(
    connection: Connection,
    private readonly shell: ILabShell | null,
  ) {
    super();
    this.id = "gpudesk-details";
    this.title.icon = infoIcon;
    this.title.caption = "GPU, quota and queue";
    connection.status.connect((_, { sections }) => {
      for (const [name, html] of Object.entries(sections)) this.showSection(name, html);
    });
  }

  protected override onAfterShow(): void {
    if (window.innerWidth < ROOM_FOR_BOTH_PX) this.shell?.collapseLeft();
  }

  /** A button that has the keyboard's focus keeps it. */
  private showSection(name: string, html: string): void {
    const shown = this.sections.get(name);
    if (shown?.html === html) return;
    const node = shown?.node ?? this.node.appendChild(element("div"));
    const focused = node.contains(document.activeElement) && document.activeElement?.ariaLabel;
    node.innerHTML = html;
    this.sections.set(name, { node, html });
    [...node.querySelectorAll("button")].find((button) => button.ariaLabel === focused)?.focus();
  }
}
