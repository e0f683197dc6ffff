// What travels over the server's `gpudesk/socket`. A test holds the fields to status/lab_messages.py.
// A page that is loaded after an upgrade may meet an older server, without `level`, `turn` and `otherTabs`.

/** What a button in the panel or in a notice does. */
export type Action = "cancel" | "extend" | "keep" | "move" | "reset-packages" | "shut-down" | VariablesAction;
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
  worked: boolean;
  text: string;
}

export interface LastSave {
  path: string;
  /** Where the document is now. A file that someone else has changed gets a copy beside it. */
  at?: string;
  problem?: string;
}

export type Message =
  StatusMessage | FarewellMessage | KeptMessage | { outcome: Outcome } | { lastSave: LastSave };

export interface UnsavedDocument {
  path: string;
  model: { type: "notebook" | "file"; format: "json" | "text"; content: unknown };
  /** Of the version that this tab has opened. */
  hash: string;
}

export type Request =
  | { action: "extend" | "keep" | "move" | "reset-packages" | "saved" | "saving" | "use" }
  | { action: "cancel" | VariablesAction; target: string }
  | { action: "last-save"; target: UnsavedDocument };
