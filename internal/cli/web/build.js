// Builds the page into dist, which is committed so that the binary needs only Go.
// With --check it writes nothing, and fails if dist is not what the source gives.
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const { outputFiles } = await build({
  entryPoints: { app: "app/main.tsx", style: "app/style/index.css" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  legalComments: "none",
  banner: { js: "// Built from ../app by build.js. For the libraries in it, see licences.txt." },
  write: false,
});

/** @type {Map<string, string>} */
const files = new Map(outputFiles.map((file) => [basename(file.path), file.text]));
for (const name of ["index.html", "icon.svg"]) files.set(name, readFileSync(`app/${name}`, "utf8"));

/** @type {Record<string, {version: string, dev?: boolean}>} */
const packages = JSON.parse(readFileSync("package-lock.json", "utf8")).packages;
const licences = Object.entries(packages)
  .filter(([folder, info]) => folder !== "" && !info.dev)
  .map(([folder, info]) => `${folder.replace("node_modules/", "")} ${info.version}\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}\n`);
files.set("licences.txt", ["Flotilla's page includes these libraries.\n", ...licences].join(`\n${"-".repeat(72)}\n\n`));

for (const [name, text] of files) {
  if (!process.argv.includes("--check")) {
    writeFileSync(`dist/${name}`, text);
  } else if (readFileSync(`dist/${name}`, "utf8") !== text) {
    console.error(`dist/${name} is not built from the present source; run "make page"`);
    process.exitCode = 1;
  }
}
