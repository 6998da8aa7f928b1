// Loaded into a provider plugin on Node. A component may register a child from a
// callback long after Construct has returned, and only the process itself knows
// whether such a callback is still to come. For each byte that Flotilla sends, this
// sends one back as soon as nothing but the plugin's own server is waiting.
"use strict";
const net = require("net");

/** @type {Set<string>} What a plugin holds even when it has nothing to do. */
const standing = new Set(["TCPServerWrap", "TCPSocketWrap", "PipeWrap", "TTYWrap"]);

/** @returns {boolean} */
function atRest() {
  // Neither list has what was told not to keep the process alive.
  const outgoing = process._getActiveHandles().some((handle) => handle.remotePort && !handle.server);
  return !outgoing && process.getActiveResourcesInfo().every((kind) => standing.has(kind));
}

/** @param {import("net").Socket} socket @returns {void} */
function answerAtRest(socket) {
  setTimeout(() => (atRest() ? socket.write(".") : answerAtRest(socket)), 20).unref();
}

// Of the processes that a wrapper may start, the plugin is the one that listens.
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (/** @type {unknown[]} */ ...args) {
  net.Server.prototype.listen = listen;
  const { FLOTILLA_REST_PORT: port, FLOTILLA_NODE_OPTIONS: options } = process.env;
  delete process.env.FLOTILLA_REST_PORT;
  delete process.env.FLOTILLA_NODE_OPTIONS;
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
  if (port && process.getActiveResourcesInfo) {
    const socket = net.connect(Number(port), "127.0.0.1").unref();
    socket.on("data", () => answerAtRest(socket)).on("error", () => socket.destroy());
  }
  return listen.apply(this, args);
};
