import { URLExt } from "@jupyterlab/coreutils";
import type { ServerConnection } from "@jupyterlab/services";
import { type ISignal, Signal } from "@lumino/signaling";

import type {
  ExecutionUpdate,
  FarewellMessage,
  FileChange,
  LastSave,
  Message,
  Outcome,
  Request,
  StatusMessage,
} from "./messages";

const RECONNECT_MS = 3000;
const RECONNECT_AFTER_END_MS = 30_000;

/** The WebSocket to the job's server. It opens again whenever it has closed. */
export class Connection {
  readonly status = new Signal<this, StatusMessage>(this);
  readonly farewell = new Signal<this, FarewellMessage>(this);
  readonly kept = new Signal<this, string[]>(this);
  readonly outcome = new Signal<this, Outcome>(this);
  readonly lastSave = new Signal<this, LastSave>(this);
  readonly execution = new Signal<this, ExecutionUpdate>(this);
  readonly changed = new Signal<this, FileChange>(this);
  readonly opened = new Signal<this, void>(this);
  readonly closed = new Signal<this, void>(this);
  /** From the farewell until a new server answers. */
  hasEnded = false;
  /** Undefined until the server has spoken, and with one that is too old to keep outputs. */
  job: string | undefined;
  private isNew = true;
  private socket: WebSocket;

  constructor(private readonly settings: ServerConnection.ISettings) {
    this.socket = this.open();
  }

  /** Returns whether it could be sent. */
  send(request: Request): boolean {
    const isOpen = this.socket.readyState === WebSocket.OPEN;
    if (isOpen) this.socket.send(JSON.stringify(request));
    return isOpen;
  }

  /** Resolves to the first of the answers that matches, or to null if the connection is lost. */
  ask<T>(request: Request, answers: ISignal<this, T>, matches?: (answer: T) => boolean): Promise<T | null> {
    return new Promise((resolve) => {
      const finish = (answer: T | null) => {
        answers.disconnect(onAnswer);
        this.closed.disconnect(onClosed);
        resolve(answer);
      };
      const onAnswer = (_: this, answer: T) => {
        if (matches?.(answer) ?? true) finish(answer);
      };
      const onClosed = () => finish(null);
      answers.connect(onAnswer);
      this.closed.connect(onClosed);
      if (!this.send(request)) finish(null);
    });
  }

  private open(): WebSocket {
    const { wsUrl, token, appendToken } = this.settings;
    const query = appendToken && token ? `?token=${token}` : "";
    const socket = new WebSocket(URLExt.join(wsUrl, "gpudesk/socket") + query);
    socket.onopen = () => {
      this.hasEnded = false;
      this.isNew = true;
    };
    socket.onmessage = ({ data }: MessageEvent<string>) => this.receive(JSON.parse(data) as Message);
    socket.onclose = () => {
      this.closed.emit();
      setTimeout(() => (this.socket = this.open()), this.hasEnded ? RECONNECT_AFTER_END_MS : RECONNECT_MS);
    };
    return socket;
  }

  private receive(message: Message): void {
    if ("farewell" in message) {
      this.hasEnded = true;
      this.farewell.emit(message);
    } else if ("kept" in message) {
      this.kept.emit(message.kept);
    } else if ("outcome" in message) {
      this.outcome.emit(message.outcome);
    } else if ("lastSave" in message) {
      this.lastSave.emit(message.lastSave);
    } else if ("execution" in message) {
      this.execution.emit(message.execution);
    } else if ("changed" in message) {
      this.changed.emit(message.changed);
    } else if ("sections" in message && !this.hasEnded) {
      this.job = message.job;
      if (this.isNew) this.opened.emit();
      this.isNew = false;
      this.status.emit(message);
    }
  }
}
