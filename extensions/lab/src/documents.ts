import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { IDocumentManager } from "@jupyterlab/docmanager";
import type { DocumentRegistry } from "@jupyterlab/docregistry";

import type { Connection } from "./connection";

export function savedOrNot(worked: boolean): string {
  return worked ? "Your open files are saved." : "Some open files could NOT be saved.";
}

/** The documents that are open in this tab. */
export class Documents {
  constructor(
    private readonly shell: JupyterFrontEnd.IShell,
    private readonly manager: IDocumentManager,
  ) {}

  get currentPath(): string | undefined {
    const widget = this.shell.currentWidget;
    return widget ? this.manager.contextForWidget(widget)?.path : undefined;
  }

  get changed(): DocumentRegistry.Context[] {
    const widgets = [...this.shell.widgets("main")];
    const contexts = new Set(widgets.flatMap((widget) => this.manager.contextForWidget(widget) ?? []));
    return [...contexts].filter(({ model, contentsModel }) => model.dirty && contentsModel);
  }

  /** Resolves to whether every one could be saved. */
  async saveAll(contexts = this.changed): Promise<boolean> {
    const results = await Promise.allSettled(contexts.map((context) => context.save()));
    return results.every(({ status }) => status === "fulfilled");
  }

  /** A hidden tab may be frozen, or its laptop shut, by the time that the notebook ends. */
  saveWhenHidden(connection: Connection): void {
    document.addEventListener("visibilitychange", () => {
      if (document.hidden && this.manager.autosave && !connection.hasEnded) void this.saveAll();
    });
  }
}
