export const figure = (n: number): string => n.toLocaleString("en");

export const count = (n: number, thing: string): string => `${figure(n)} ${thing}${n === 1 ? "" : "s"}`;

export function duration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)} ms`;
  if (seconds < 10) return `${(ms / 1000).toFixed(1)} s`;
  if (minutes < 1) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Words a time by its distance from now: "3 min ago", "in 2 h". */
export function relative(time: number, now: number): string {
  const minutes = Math.round(Math.abs(now - time) / 60_000);
  if (minutes < 1) return time > now + 5000 ? "in under a minute" : "just now";
  const hours = Math.round(minutes / 60);
  const span = minutes < 60 ? `${minutes} min` : hours < 48 ? `${hours} h` : `${Math.round(hours / 24)} days`;
  return time > now ? `in ${span}` : `${span} ago`;
}

/** Names the first few of some things. */
export function some(names: string[], most: number): string {
  const more = names.length - most;
  return more > 1 ? `${names.slice(0, most).join(", ")} and ${figure(more)} more` : names.join(", ");
}

/** Groups items, in the order in which their keys first appear. */
export function groupBy<T>(items: Iterable<T>, key: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const name = key(item);
    const group = groups.get(name);
    if (group) group.push(item);
    else groups.set(name, [item]);
  }
  return groups;
}

export const sum = <T>(items: T[], of: (item: T) => number): number => items.reduce((total, item) => total + of(item), 0);

/** Sets a sentence's first letter in upper case, and ends it. */
export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");

/** Without a fleet, the stacks of an estate are named by their state files. This gives the folder of such a file. */
export const shortName = (stack: string): string => /^\.\/(.+)\/terraform\.tfstate$/.exec(stack)?.[1] ?? stack;
