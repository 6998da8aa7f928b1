// Drives whatever `pulumi` is on PATH through the Automation API, and writes one line
// of JSON for each step. ../gosdk/automation does the same in Go.
//
//   node driver.js life|ten local|inline CLOUD BACKEND
const fs = require("fs");
const path = require("path");
const auto = require("@pulumi/pulumi/automation");
const program = require("./index.js");

const [scenario, kind, cloud, backend] = process.argv.slice(2);

function open(how, stackName) {
  const args = kind === "inline" ? { stackName, projectName: "demo", program } : { stackName, workDir: process.cwd() };
  return auto.LocalWorkspace[how](args);
}

async function step(name, work) {
  const line = { step: name, events: [] };
  try {
    line.result = await work({ onEvent: (event) => line.events.push(event) });
  } catch (error) {
    line.error = error.name;
    line.text = error.message;
  }
  fs.writeSync(1, JSON.stringify(line) + "\n");
}

async function appears(id) {
  while (!fs.existsSync(path.join(cloud, "objects", id))) {
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

const settings = { password: { value: "open sesame", secret: true }, size: { value: "small" } };

async function life() {
  await step("select a missing stack", () => open("selectStack", "dev"));
  const stack = await open("createOrSelectStack", "dev");
  const { workspace } = stack;
  const up = (options) => stack.up(options).then(({ outputs, summary }) => ({ outputs, summary }));
  const extra = (inputs) => stack.setConfig("extra", { value: JSON.stringify(inputs) });
  await step("make it again", () => open("createStack", "dev"));

  await step("set config", async () => {
    await stack.setAllConfig({ ...settings, spare: { value: "-1" } });
    await stack.setConfig("site.value", { value: "hello" }, true);
    await stack.setConfig("site.token", { value: "--not a flag", secret: true }, true);
    await stack.removeConfig("spare");
    return { all: await stack.getAllConfig(), one: await stack.getConfig("site.token", true) };
  });
  await step("tags", async () => {
    await stack.setTag("team", "web");
    return { one: await stack.getTag("team"), all: await stack.listTags() };
  });
  await step("preview", async (options) => (await stack.preview(options)).changeSummary);
  await step("up", (options) => up({ ...options, message: "the first" }));
  await step("stacks", async () => ({ all: await workspace.listStacks(), user: (await workspace.whoAmI()).user }));

  await stack.setAllConfig({ size: { value: "large" }, "site.value": { value: "goodbye" } }, true);
  await step("expect no changes", (options) => stack.preview({ ...options, expectNoChanges: true }));
  await step("update and replace", up);

  await extra({ gate: "open" });
  const held = step("up that is held", up);
  await appears("dev-extra-1");
  await step("a second update at once", () => stack.refresh());
  await step("outputs meanwhile", () => stack.outputs());
  fs.writeFileSync(path.join(cloud, "open"), "");
  await held;

  const locks = path.join(backend, ".pulumi/locks/organization/demo/dev");
  fs.mkdirSync(locks, { recursive: true });
  fs.writeFileSync(path.join(locks, "dead.json"), '{"pid": 1, "username": "gone", "hostname": "elsewhere", "timestamp": "2020-01-01T00:00:00Z"}');
  await step("a lock that was left behind", () => stack.refresh());
  await step("cancel", () => stack.cancel());
  fs.rmSync(path.join(cloud, "objects", "dev-extra-1"));
  await step("refresh", async (options) => (await stack.refresh(options)).summary);

  await extra({ fail: "create" });
  await step("up that fails", up);
  await step("refresh config", async () => {
    await stack.removeAllConfig(["extra", "size"]);
    return stack.refreshConfig();
  });

  await step("export and import", async () => {
    await stack.importStack(await stack.exportStack());
    return (await stack.exportStack()).deployment.resources;
  });
  fs.writeFileSync(path.join(cloud, "objects", "found-1"), '{"value": "by hand"}');
  await step("import a resource", async () => {
    const resources = [{ type: "toy:index:Thing", name: "found", id: "found-1" }];
    return (await stack.import({ resources, protect: false, generateCode: false })).summary;
  });
  await step("remove a stack that has resources", () => workspace.removeStack("dev"));
  await step("destroy", async (options) => (await stack.destroy(options)).summary);
  await step("history", () => stack.history(3, 1, true));
  await step("remove", async () => {
    await workspace.removeStack("dev");
    return workspace.listStacks();
  });
}

// The cloud answers no create of a site until all ten have begun.
async function ten() {
  const one = async (name) => {
    const stack = await open("createStack", name);
    await stack.setAllConfig({ ...settings, site: { value: '{"meet": "10"}' } });
    const { outputs } = await stack.up();
    await stack.destroy();
    await stack.workspace.removeStack(name);
    return outputs.site.value;
  };
  await step("ten", () => Promise.all(Array.from({ length: 10 }, (_, i) => one(`s${i}`))));
}

({ life, ten })[scenario]().catch((error) => {
  console.error(error);
  process.exit(1);
});
