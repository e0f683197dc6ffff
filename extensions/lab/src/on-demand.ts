import type { JupyterFrontEnd } from "@jupyterlab/application";
import { PageConfig, URLExt } from "@jupyterlab/coreutils";
import type { ILauncher } from "@jupyterlab/launcher";
import { ServerConnection } from "@jupyterlab/services";
import { terminalIcon } from "@jupyterlab/ui-components";

const COMMAND = "gpudesk:gpu-terminal";

export function isOnDemand(): boolean {
  return PageConfig.getOption("gpudeskOnDemand") === "true";
}

export function offerGpuTerminal({ commands, serviceManager }: JupyterFrontEnd, launcher: ILauncher): void {
  const { serverSettings, terminals } = serviceManager;
  if (!isOnDemand() || !terminals.isAvailable()) return;
  commands.addCommand(COMMAND, {
    label: "Terminal on the GPU",
    caption: "It holds the GPU while something runs in it",
    icon: terminalIcon,
    async execute({ cwd }) {
      const query = URLExt.objectToQueryString({ cwd: typeof cwd === "string" ? cwd : "" });
      const url = URLExt.join(serverSettings.baseUrl, "gpudesk/terminal") + query;
      const reply = await ServerConnection.makeRequest(url, { method: "POST" }, serverSettings);
      if (!reply.ok) throw await ServerConnection.ResponseError.create(reply);
      const { name } = (await reply.json()) as { name: string };
      await terminals.refreshRunning();
      const terminal: unknown = await commands.execute("terminal:open", { name });
      return terminal;
    },
  });
  launcher.add({ command: COMMAND, category: "Other", rank: 0 });
}
