// Run `npm install`, then `flotilla up`. Change the greeting with
// `flotilla config set audience you`, and clean up with `flotilla destroy`.
import * as pulumi from "@pulumi/pulumi";
import * as fs from "fs";

// An entry without text is a folder.
interface Entry {
    path: string;
    text?: string;
}

const disk: pulumi.dynamic.ResourceProvider<Entry, Entry> = {
    async create(entry: Entry) {
        if (entry.text === undefined) {
            fs.mkdirSync(entry.path);
        } else {
            fs.writeFileSync(entry.path, entry.text);
        }
        return { id: entry.path, outs: entry };
    },
    async diff(_id: string, olds: Entry, news: Entry) {
        const replaces = (["path", "text"] as const).filter((key) => olds[key] !== news[key]);
        return { changes: replaces.length > 0, replaces, deleteBeforeReplace: true };
    },
    async delete(path: string, entry: Entry) {
        if (entry.text === undefined) {
            fs.rmdirSync(path);
        } else {
            fs.unlinkSync(path);
        }
    },
};

class DiskEntry extends pulumi.dynamic.Resource {
    constructor(name: string, path: pulumi.Input<string>, text?: string) {
        super(disk, name, { path, text });
    }
}

const audience: string = new pulumi.Config().require("audience");
const folder = new DiskEntry("folder", "site");
const page = new DiskEntry("page", pulumi.interpolate`${folder.id}/index.html`, `<h1>Hello, ${audience}</h1>\n`);

export const home: pulumi.Output<string> = page.id;
