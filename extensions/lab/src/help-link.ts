import { element } from "./browser";
import type { Connection } from "./connection";

const ASK = /\b((?:ask|tell) (?:the|an|your) administrator)\b/i;
let address: string | null = null;

export function followHelpAddress(connection: Connection): void {
  connection.status.connect((_, { help }) => (address = help ?? null));
}

/** Its "ask the administrator" leads to the site's help address. */
export function paragraph(text: string): HTMLElement {
  const node = element("p", { className: "gpudesk-message" });
  const pieces = text
    .split(ASK)
    .map((textContent, index) =>
      address && index % 2
        ? element("a", { href: address, target: "_blank", rel: "noopener", textContent })
        : textContent,
    );
  node.append(...pieces);
  return node;
}

/** For a notification, whose text can hold no link. */
export function helpButtons(text: string): { label: string; callback: () => void }[] {
  const url = ASK.test(text) && address;
  return url
    ? [{ label: "Ask the administrator", callback: () => void window.open(url, "_blank", "noopener") }]
    : [];
}
