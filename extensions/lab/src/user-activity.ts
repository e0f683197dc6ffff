import type { Connection } from "./connection";

const REPORT_MS = 3000;

/** Someone who types, clicks or scrolls is not idle. */
export function reportUserActivity(connection: Connection): void {
  let reportedAt = 0;
  const report = () => {
    if (Date.now() - reportedAt < REPORT_MS) return;
    reportedAt = Date.now();
    connection.send({ action: "use" });
  };
  for (const kind of ["keydown", "pointerup", "wheel"]) {
    document.addEventListener(kind, report, { capture: true, passive: true });
  }
}
