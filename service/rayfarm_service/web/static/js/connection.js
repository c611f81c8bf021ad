// Whether the farm responds. Requests report here, and a heartbeat covers the time between them.

const HEARTBEAT_MILLISECONDS = 2000;
const HEARTBEAT_TIMEOUT_MILLISECONDS = 3000;

/** Emits "online" and "offline" on a change, and "unauthorized" with the farm's reason. */
export const connection = new EventTarget();

let online = true;
let lastResponseTime = performance.now();

/** Status 0 stands for no response. */
export const isTransientStatus = (status) => [0, 502, 503, 504].includes(status);

export function reportStatus(status) {
  if (status) lastResponseTime = performance.now();
  if (online !== isTransientStatus(status)) return;
  online = !online;
  connection.dispatchEvent(new Event(online ? "online" : "offline"));
}

/** A frozen server fails no request, and some pages make none. */
export async function runHeartbeat() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, HEARTBEAT_MILLISECONDS / 2));
    const startTime = performance.now();
    if (document.hidden || startTime - lastResponseTime < HEARTBEAT_MILLISECONDS) continue;
    const signal = AbortSignal.timeout(HEARTBEAT_TIMEOUT_MILLISECONDS);
    const { status } = await fetch("healthz", { method: "HEAD", cache: "no-store", signal }).catch(
      () => ({ status: 0 }),
    );
    if (lastResponseTime < startTime) reportStatus(status);
  }
}
