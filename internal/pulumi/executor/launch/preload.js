// Pulumi's SDK asks util.inspect to colour the stack of an uncaught error. Some
// Node releases, 20.20 among them, then loop until memory runs out on a frame
// such as node_modules/@pulumi/output.ts, which the SDK's source maps produce.
// Flotilla drops colours anyway.
"use strict";
const util = require("util");
util.inspect = new Proxy(util.inspect, {
  apply(inspect, self, args) {
    const [subject, options] = args;
    const coloured = options && options.colors && subject && subject.stack;
    return Reflect.apply(inspect, self, coloured ? [subject, { ...options, colors: false }] : args);
  },
});
