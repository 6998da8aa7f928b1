// Which stacks a graph shows, and which of them it draws as one. Nobody can read 600 boxes.
import type { Stack } from "./model";
import { groupBy } from "./words";

/** The most boxes that a graph has, unless a chain of stacks is longer. */
const READABLE = 48;
/** More stacks than this that have no link are drawn as one box in any graph. */
const LOOSE = 6;

type Links = (stack: Stack) => Stack[];

/** Gives the links among some stacks: to those that each needs, and to those that need it. */
function linksOf(stacks: Stack[]): { needs: Links; users: Links } {
  const byName = new Map(stacks.map((s) => [s.name, s]));
  const needs = new Map(stacks.map((s) => [s, s.needs.flatMap((name) => byName.get(name) ?? [])]));
  const users = new Map<Stack, Stack[]>(stacks.map((s) => [s, []]));
  for (const [stack, list] of needs) for (const need of list) users.get(need)!.push(stack);
  return { needs: (s) => needs.get(s)!, users: (s) => users.get(s)! };
}

/** Gives the chosen stacks, with all that they need and all that need them, however indirectly. */
export function related(stacks: Stack[], chosen: Stack[]): Stack[] {
  const reach = (links: Links): Set<Stack> => {
    const reached = new Set(chosen);
    for (const stack of reached) for (const next of links(stack)) reached.add(next);
    return reached;
  };
  const { needs, users } = linksOf(stacks);
  const before = reach(needs);
  const after = reach(users);
  return stacks.filter((s) => before.has(s) || after.has(s));
}

/** Gives a function that works a number out of those of a stack's links, once for each stack. */
function folding(links: Links, combine: (numbers: number[]) => number): (stack: Stack) => number {
  const known = new Map<Stack, number>();
  const of = (stack: Stack): number => {
    if (!known.has(stack)) {
      // Links come from different runs, and so may form a circle.
      known.set(stack, 0);
      known.set(stack, combine(links(stack).map(of)));
    }
    return known.get(stack)!;
  };
  return of;
}

/** Numbers stacks alike if their links lead to stacks that are numbered alike. */
function shapes(links: Links): (stack: Stack) => number {
  const numbers = new Map<string, number>();
  return folding(links, (linked) => {
    const shape = [...new Set(linked)].sort().join();
    if (!numbers.has(shape)) numbers.set(shape, numbers.size);
    return numbers.get(shape)!;
  });
}

/** Groups stacks as finely as can be read. Chosen stacks are never grouped with others. */
export function cluster(stacks: Stack[], chosen: Set<Stack>): Stack[][] {
  const { needs, users } = linksOf(stacks);
  const names = (list: Stack[]): string[] => list.map((s) => s.name);
  const loose = (s: Stack): boolean => needs(s).length + users(s).length === 0;
  const manyLoose = stacks.filter(loose).length > LOOSE;
  const above = shapes(needs);
  const below = shapes(users);
  const depth = folding(needs, (depths) => Math.max(-1, ...depths) + 1);
  const ways: ((stack: Stack) => unknown)[] = [
    (s) => (manyLoose && loose(s) ? null : s.name),
    (s) => [names(needs(s)), names(users(s))],
    (s) => [above(s), below(s)],
    (s) => (loose(s) ? null : depth(s)),
  ];
  let clusters: Stack[][] = [];
  for (const way of ways) {
    clusters = [...groupBy(stacks, (s) => JSON.stringify([chosen.has(s), way(s)])).values()];
    if (clusters.length <= READABLE) break;
  }
  return clusters;
}

/** Gives what some names have in common, with "*" for the rest: "app-*-prod". */
export function pattern(names: string[]): string {
  const parts = names.map((name) => name.split(/([^\p{L}\p{N}]+)/u));
  const first = parts[0]!;
  const shortest = Math.min(...parts.map((p) => p.length));
  let head = 0;
  while (head < shortest && parts.every((p) => p[head] === first[head])) head++;
  let tail = 0;
  while (head + tail < shortest && parts.every((p) => p.at(-1 - tail) === first.at(-1 - tail))) tail++;
  return `${first.slice(0, head).join("")}*${first.slice(first.length - tail).join("")}`;
}
