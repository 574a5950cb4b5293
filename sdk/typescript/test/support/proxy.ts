import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** Stands between a pool and its server, and fails on request. */
export async function startProxy(target: string) {
  const url = new URL(target);
  const port = Number(url.port);
  const sockets = new Set<Socket>();
  let isDown = false;
  let trigger: string | undefined;
  const server = createServer((near) => {
    if (isDown) return void near.destroy();
    const far = connect(port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from
        .on("error", () => to.destroy())
        .on("close", () => to.destroy())
        .pipe(to);
    }
    near.on("data", (data) => {
      if (trigger !== undefined && data.includes(trigger)) far.unpipe().resume();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.port = String((server.address() as AddressInfo).port);
  return {
    url: url.href,
    setDown(down: boolean) {
      isDown = down;
      if (down) sockets.forEach((socket) => socket.destroy());
    },
    /** Open connections go silent, as behind a NAT that has forgotten them. New ones work. */
    forgetConnections() {
      sockets.forEach((socket) => socket.unpipe().resume());
    },
    /** A connection gets no more answers once it has sent this text. */
    hangAt(text: string) {
      trigger = text;
    },
    stop() {
      this.setDown(true);
      server.close();
    },
  };
}
