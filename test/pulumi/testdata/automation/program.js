// The program of the stacks that driver.js makes, inline or as a project's index.js.
const pulumi = require("@pulumi/pulumi");

class Thing extends pulumi.CustomResource {
  constructor(name, inputs) {
    super("toy:index:Thing", name, { ...inputs, serial: undefined });
  }
}

module.exports = async () => {
  const config = new pulumi.Config();
  const prefix = pulumi.getStack();
  const site = new Thing(`${prefix}-site`, config.requireObject("site"));
  const db = new Thing(`${prefix}-db`, { value: config.requireSecret("password"), fixed: config.require("size") });
  if (config.get("extra")) {
    new Thing(`${prefix}-extra`, { ...config.requireObject("extra"), after: [site.id, db.id] });
  }
  pulumi.log.warn("mind the gap");
  return { site: site.serial, password: db.value, nested: { sizes: [1, config.require("size")] } };
};
