// What travels over the server's `gpudesk/socket`. A test holds the fields to tabs/messages.py.
// A page that is loaded after an upgrade may meet an older server, without the optional fields.
import type { IOutput } from "@jupyterlab/nbformat";
import type { KernelMessage } from "@jupyterlab/services";

/** What a button in the panel or in a notice does. */
export type Action =
  | "cancel"
  | "extend"
  | "keep"
  | "move"
  | "park"
  | "park-anyway"
  | "reset-packages"
  | "shut-down"
  | AssignmentAction
  | VariablesAction;
export type AssignmentAction = "fetch-assignment" | "hand-in";
export type VariablesAction = "delete-variables" | "load-variables" | "start-fresh";

export interface Notice {
  /** It changes when the same matter is news again. */
  id: string;
  text: string;
  action: Action | null;
  label: string | null;
  /** Whether open files are saved when it appears. */
  save: boolean;
  level?: "warning" | "success";
}

export interface StatusMessage {
  /** HTML, in which the server has escaped all text. */
  sections: Record<string, string>;
  /** For the status bar. */
  summary: string;
  notices: Notice[];
  /** The address of the GPU notebook that the user has waited for, once it is ready. */
  moveTo: string | null;
  /** This tab's place among the user's open tabs, from 0. */
  turn?: number;
  job?: string;
  /** The notebooks into which the server has failed to write. */
  unsavedOutputs?: string[];
  /** The site's help address. */
  help?: string | null;
}

export interface FarewellMessage {
  /** Why the notebook ends. */
  farewell: string;
  otherTabs?: number;
}

export interface KeptMessage {
  /** After the farewell: what became of each notebook's variables. */
  kept: string[];
}

export interface Outcome {
  /** To show in the file browser. */
  folder?: string;
  worked: boolean;
  text: string;
}

export interface LastSave {
  path: string;
  /** Where the document is now. A file that someone else has changed gets a copy beside it. */
  at?: string;
  problem?: string;
}

/** Goes to the server with a cell's request, in the metadata under "gpudesk". */
export interface CellOrigin {
  /** Stands for this notebook in this tab. */
  tab: string;
  path: string;
  /** In the file. A new cell belongs in front of the one that is there. */
  index: number;
  /** Its index in the tab. */
  order: number;
  /** What the file may have for it: its saved source, and what has been run since. */
  sources: string[];
  /** Whether the file lacks it, or has it empty. */
  isNew: boolean;
  /** The ids of some other cells in the file. */
  neighbours: string[];
  /** The id of the cell's execution before this one. */
  earlier: string | null;
}

export interface CellPlace {
  cell: string;
  index: number;
  source: string;
}

/** What a tab's save has put into the file of one execution. */
export interface SavedCell {
  id: string;
  isDone: boolean;
  /** Null if the tab has it from the kernel itself. */
  version: number | null;
  /** Null if the user has deleted the cell, or discarded the changes. */
  place: CellPlace | null;
}

export interface InputPrompt {
  prompt: string;
  password: boolean;
  header: KernelMessage.IInputRequestMsg["header"];
}

export interface OutputChange {
  index: number;
  output: IOutput;
  /** Whether the text replaces only the unfinished line of the text so far. */
  continues: boolean;
}

/** How an execution has gone on since the last update. Only a first one has `earlier` and `place`. */
export interface ExecutionUpdate {
  tab: string;
  id: string;
  version: number;
  isDone: boolean;
  count: number | null;
  prompt: InputPrompt | null;
  length: number;
  changes: OutputChange[];
  /** The executions of this cell that it has replaced. */
  earlier?: string[];
  place?: CellPlace;
}

/** The file of this `tab` may have changed. */
export interface FileChange {
  tab: string;
  /** Those of its unfinished executions that the server no longer has. */
  gone: string[];
}

export type Message =
  | StatusMessage
  | FarewellMessage
  | KeptMessage
  | { outcome: Outcome }
  | { lastSave: LastSave }
  | { execution: ExecutionUpdate }
  | { changed: FileChange };

export interface UnsavedDocument {
  path: string;
  model: { type: "notebook" | "file"; format: "json" | "text"; content: unknown };
  /** Of the version that this tab has opened. */
  hash: string;
}

export type Request =
  | {
      action:
        "extend" | "keep" | "move" | "park" | "park-anyway" | "reset-packages" | "saved" | "saving" | "use";
    }
  | { action: "cancel" | AssignmentAction | VariablesAction; target: string }
  | { action: "follow"; target: { tab: string; path: string; unfinished: string[] } }
  | { action: "cleared"; target: { id: string } }
  | { action: "unfollow"; target: { tab: string } }
  | { action: "saved-cells"; target: { tab: string; path: string; cells: SavedCell[] } }
  | { action: "last-save"; target: UnsavedDocument };
