import type { ILabShell } from "@jupyterlab/application";
import { kernelIcon } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";

import type { Connection } from "./connection";
import { showSections } from "./sections";

// Below this, two side panels push each other out of the window.
const ROOM_FOR_BOTH_PX = 700;

/** All of the server's sections: GPU, quota, queue and the rest. */
export class SidePanel extends Widget {
  constructor(
    connection: Connection,
    private readonly shell: ILabShell | null,
  ) {
    super();
    this.id = "gpudesk-details";
    this.title.icon = kernelIcon;
    this.title.caption = "GPU, quota and queue";
    connection.status.connect((_, { sections }) => showSections(this.node, sections));
  }

  protected override onAfterShow(): void {
    if (window.innerWidth < ROOM_FOR_BOTH_PX) this.shell?.collapseLeft();
  }
}
