// A component provider that runs on each of the three SDKs under test.
//
// Group has a slow child and one that needs its id, and exposes neither. With
// `late` it makes a third from an async apply, after so many milliseconds.
// Nest constructs itself `depth` times through the engine.
const pulumi = require("@pulumi/pulumi");
const provider = require("@pulumi/pulumi/provider");

const known = (input) => pulumi.output(input).promise();
const thing = (name, inputs, parent) =>
  new pulumi.CustomResource("toy:index:Thing", name, { ...inputs, serial: undefined }, { parent });

async function group(self, name, { late, crash, ...inputs }) {
  const slow = thing(`${name}-slow`, inputs, self);
  thing(`${name}-chained`, { needs: slow.id, delay: "100" }, self);
  if (late) {
    pulumi.output(late).apply(async (milliseconds) => {
      await new Promise((resolve) => setTimeout(resolve, Number(milliseconds)));
      if (crash) throw new Error("the late child cannot be made");
      thing(`${name}-late`, {}, self);
    });
  }
  return name;
}

async function nest(self, name, inputs) {
  const depth = Number(await known(inputs.depth));
  if (depth <= 1) return thing("leaf", {}, self).serial;
  const args = { depth: String(depth - 1), value: undefined };
  return new pulumi.ComponentResource("comp:index:Nest", `${name}-in`, args, { parent: self }, true).value;
}

provider.main(
  {
    version: "1.0.0",
    async construct(name, type, inputs, options) {
      const self = new pulumi.ComponentResource(type, name, {}, options);
      const value = await (type === "comp:index:Nest" ? nest : group)(self, name, inputs);
      return { urn: self.urn, state: { value } };
    },
  },
  process.argv.slice(2),
);
