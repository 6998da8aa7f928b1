import { Signal } from "./signal";

/** Where the page is: "#/VIEW/NAME?PARAMETERS". All that a view shows follows from it, so it can be linked to. */
export interface Route { view: string; name: string; params: URLSearchParams }

type Params = Record<string, string | number | undefined>;

function read(): Route {
  const [, view = "", name = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, this takes a link that has been cut short.
  const decoded = new URLSearchParams(`name=${name.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("name") ?? "";
  return { view: view || "stacks", name: decoded, params: new URLSearchParams(query) };
}

export const route = new Signal(read());
window.addEventListener("hashchange", () => route.set(read()));

export function link(view: string, name = "", params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).flatMap(([key, value]) => (value ? [[key, String(value)]] : []))).toString();
  return `#/${view}${name && `/${encodeURIComponent(name)}`}${query && `?${query}`}`;
}

/** The link to this view with some parameters changed. An empty one is dropped. */
export function here(changes: Params): string {
  const { view, name, params } = route.value;
  return link(view, name, { ...Object.fromEntries(params), ...changes });
}

/** Goes to a link without a new entry in the history. */
export function replace(target: string): void {
  history.replaceState(null, "", target);
  route.set(read());
}

export const useParam = (name: string): string => route.use().params.get(name) ?? "";

/** Gives the test of whether a text has all the words that are searched for. */
export function matcher(query: string): (text: string) => boolean {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}
