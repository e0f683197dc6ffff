import type { CodeCell, ICodeCellModel } from "@jupyterlab/cells";
import type { IOutput } from "@jupyterlab/nbformat";
import type { Kernel } from "@jupyterlab/services";

import type { ExecutionUpdate, InputPrompt } from "./messages";

type CurrentKernel = () => Kernel.IKernelConnection | null | undefined;

/** JupyterLab's own box for `input()`, which it offers only to the tab that has run the cell. */
interface AsksForInput {
  onInputRequest(request: object, future: Pick<Kernel.IShellFuture, "sendInputReply">): void;
}

interface Shown {
  outputs: IOutput[];
  /** What the cell has made of them. */
  items: unknown[];
  promptId?: string;
}

/** One execution as the server sends it. Only outputs that have changed are drawn again. */
export class FollowedOutputs {
  private latest: ExecutionUpdate | undefined;
  private outputs: IOutput[] = [];
  private shown: Shown | undefined;

  get version(): number | undefined {
    return this.latest?.version;
  }

  /** From then on the cell is the user's to clear. */
  get hasShownTheEnd(): boolean {
    return this.latest?.isDone === true && this.shown?.outputs === this.outputs;
  }

  update(update: ExecutionUpdate): void {
    const outputs = this.outputs.slice(0, update.length);
    for (const { index, output, continues } of update.changes) {
      const text = continues ? (outputs[index]?.text as string) : "";
      const lines = text.slice(0, text.lastIndexOf("\n") + 1);
      outputs[index] = continues ? { ...output, text: lines + (output.text as string) } : output;
    }
    [this.latest, this.outputs] = [update, outputs];
  }

  show(model: ICodeCellModel, widget: CodeCell | undefined, kernel: CurrentKernel): void {
    if (!this.latest) return;
    const { isDone, count, prompt } = this.latest;
    const { outputs } = this;
    const shown = this.canGoOn(model, prompt) ? this.shown : undefined;
    if (!shown) model.outputs.clear();
    model.trusted = true;
    outputs.forEach((output, index) => {
      if (index >= model.outputs.length) model.outputs.add(output);
      else if (output !== shown?.outputs[index]) model.outputs.set(index, output);
    });
    model.executionCount = isDone ? count : null;
    model.executionState = isDone ? "idle" : "running";
    if (prompt && widget && !shown?.promptId) ask(widget, prompt, kernel);
    this.shown = {
      outputs,
      items: outputs.map((_, index) => model.outputs.get(index)),
      promptId: widget && prompt?.header.msg_id,
    };
  }

  /** Not if the cell has other outputs by now, which must not become trusted, or shows a question that is settled. */
  private canGoOn(model: ICodeCellModel, prompt: InputPrompt | null): boolean {
    if (!this.shown) return false;
    const { outputs, items, promptId } = this.shown;
    const isSameKind = (output: IOutput, index: number) =>
      output.output_type === this.outputs[index]?.output_type && output.name === this.outputs[index].name;
    const isInCell =
      items.length === model.outputs.length && items.every((item, i) => item === model.outputs.get(i));
    const isSettled = promptId !== undefined && promptId !== prompt?.header.msg_id;
    return isInCell && outputs.every(isSameKind) && !isSettled;
  }
}

function ask({ outputArea }: CodeCell, { header, ...content }: InputPrompt, kernel: CurrentKernel): void {
  (outputArea as unknown as AsksForInput).onInputRequest(
    { header, content },
    { sendInputReply: (reply, parent) => kernel()?.sendInputReply(reply, parent) },
  );
}
