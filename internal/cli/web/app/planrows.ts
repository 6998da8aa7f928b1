// Turns a plan into the rows of one long list, with like changes and like stacks together.
import type { Action, Group, Member, Plan } from "./model";
import { matcher } from "./route";
import { count, groupBy, some } from "./words";

export type Row =
  | { kind: "head"; id: number; group: Group; members: Member[] }
  | { kind: "line"; text: string }
  | { kind: "like"; text: string; differs: boolean }
  | { kind: "more"; id: number; text: string }
  | { kind: "end" };

/** How much of a group is shown. At "some" its first change is whole, and the others are summed up. */
export type Extent = "none" | "some" | "all";

/** What is lost comes first. */
export const actions: Action[] = ["delete", "replace", "forget", "update", "create", "other", "outputs", "drift"];

const NAMED = 4;
const SHOWN = 3;
const SHOWN_LOSSES = 25;

export const nameOf = (m: Member): string => [m.folder && `[${m.folder}]`, m.address].filter(Boolean).join(" ");

const lines = (text = ""): Row[] => (text ? text.split("\n").map((line) => ({ kind: "line", text: line })) : []);

const likewise = (text: string, differs = ""): Row[] => [{ kind: "like", text, differs: differs !== "" }, ...lines(differs)];

/** Names members by their stacks. Stacks that have the same ones are named together. */
function whereabouts(members: Member[]): string {
  const stacks = [...groupBy(members, (m) => m.folder ?? "")].map(([folder, own]) => ({ folder, addresses: some(own.map((m) => m.address), NAMED) }));
  const sets = [...groupBy(stacks, (s) => s.addresses)].map(([addresses, alike]) => {
    const folders = alike.map((s) => s.folder);
    const where = folders.length > 1 ? `in each of ${count(folders.length, "stack")}: ${some(folders, NAMED)}` : folders[0] && `in ${folders[0]}`;
    return `${addresses} ${where}`.trim();
  });
  return sets.slice(0, NAMED).join("; ") + (sets.length > NAMED ? "; and more" : "");
}

function others(id: number, group: Group, members: Member[], extent: Extent): Row[] {
  const each = (list: Member[]): Row[] => list.flatMap((m) => likewise(nameOf(m), m.differs));
  if (extent === "all" || members.length <= SHOWN) return each(members);
  // What is destroyed is named one by one.
  if (group.action === "delete" || group.action === "replace") {
    const left = members.length - SHOWN_LOSSES;
    return left > 0 ? [...each(members.slice(0, SHOWN_LOSSES)), { kind: "more", id, text: `Show the other ${count(left, "change")}` }] : each(members);
  }
  const variants = [...groupBy(members, (m) => m.differs ?? "")].sort((a, b) => b[1].length - a[1].length);
  const hidden = variants.slice(SHOWN).flatMap(([, alike]) => alike).length;
  const text = hidden > 0 ? `Show each one; ${count(hidden, "more change")} ${hidden > 1 ? "have" : "has"} other values` : "Show each one";
  return [...variants.slice(0, SHOWN).flatMap(([differs, alike]) => likewise(whereabouts(alike), differs)), { kind: "more", id, text }];
}

export function rowsOf(plan: Plan, query: string, action: string, extents: Map<number, Extent>): Row[] {
  const matches = matcher(query);
  const groups = [...plan.groups.entries()].sort(([, a], [, b]) => actions.indexOf(a.action) - actions.indexOf(b.action));
  return groups.flatMap(([id, group]): Row[] => {
    if (action && group.action !== action) return [];
    const first = group.members[0];
    const text = query && group.lines.join("\n");
    // A change that has no line of its own says what the first one does.
    const members = query ? group.members.filter((m) => matches(`${nameOf(m)}\n${m.differs ?? text}`)) : group.members;
    if (members.length === 0) return [];
    const head: Row = { kind: "head", id, group, members };
    const extent = extents.get(id) ?? (query ? "all" : "some");
    if (extent === "none") return [head, { kind: "end" }];
    return [head, ...lines(group.lines.join("\n")), ...others(id, group, members.filter((m) => m !== first), extent), { kind: "end" }];
  });
}
