import { useEffect, useState } from "preact/hooks";
import { Signal } from "./signal";

/** Why a request failed. "gone" says that the command no longer answers; the others are the server's. */
export class Problem extends Error {
  constructor(public kind: "token" | "gone" | "unreachable" | "empty" | "refused" | "failed", message: string) {
    super(message);
  }
}

/** What stands between the page and the fleet, if anything. */
export const outage = new Signal<"token" | "gone" | "unreachable" | null>(null);

/** Counts the times that everything was to be asked for again at once. */
const refreshes = new Signal(0);
export const refresh = (): void => refreshes.set(refreshes.value + 1);
document.addEventListener("visibilitychange", refresh);
// Another tab has been given a new token.
window.addEventListener("storage", refresh);

// Storage belongs to one port, so no other server on this machine can read the token.
const TOKEN = "flotilla-token";

/** Takes the token from a link that "flotilla ui" has made, and reports whether it had one. */
export async function takeToken(link: string): Promise<boolean> {
  const [, kind, secret] = /#(token|ticket)=(\w+)/.exec(link) ?? [];
  if (!secret) return false;
  // A ticket that is spent leaves any token that the browser has.
  const token = kind === "token" ? secret : await send("POST", "token", { Authorization: `Bearer ${secret}` }).then((r) => r.json(), () => null);
  if (token) localStorage.setItem(TOKEN, token);
  refresh();
  return true;
}

async function send(method: string, path: string, headers: Record<string, string>, signal?: AbortSignal): Promise<Response> {
  let response: Response;
  try {
    response = await fetch(`api/${path}`, { method, signal, headers: { Authorization: `Bearer ${localStorage.getItem(TOKEN)}`, ...headers } });
  } catch (error) {
    if (!signal?.aborted) outage.set("gone");
    throw new Problem("gone", String(error));
  }
  if (response.ok || response.status === 304) {
    outage.set(null);
    return response;
  }
  // An answer that is not ours comes from a forwarder whose other end has gone.
  const { kind, message }: Pick<Problem, "kind" | "message"> = await response.json().catch(() => ({ kind: "gone", message: response.statusText }));
  outage.set(kind === "token" || kind === "gone" || kind === "unreachable" ? kind : null);
  throw new Problem(kind, message);
}

export async function post<T>(path: string): Promise<T> {
  try {
    return await (await send("POST", path, {})).json();
  } finally {
    refresh();
  }
}

export interface Answer<T> { data?: T; problem?: Problem }

/** The last answers, so that going back shows a view at once. */
const kept = new Map<string, { tag: string; data: unknown }>();
const KEPT = 12;

/** Gives the very same object as before if the answer has not changed. */
export async function get<T>(path: string, signal: AbortSignal): Promise<T> {
  let entry = kept.get(path);
  const response = await send("GET", path, entry ? { "If-None-Match": entry.tag } : {}, signal);
  if (!entry || response.status !== 304) entry = { tag: response.headers.get("ETag") ?? "", data: await response.json() };
  kept.delete(path);
  kept.set(path, entry);
  for (const old of [...kept.keys()].slice(0, -KEPT)) kept.delete(old);
  return entry.data as T;
}

const SECOND = 1000;
/** A view waits this many times as long as its answers take, so that looking costs a fleet little. */
const THRIFT = 25;

/**
 * Calls ask now, and again for as long as it says so and the page can be seen. It starts
 * over when the key changes.
 */
export function useRepeat(key: string, every: number, ask: (signal: AbortSignal) => Promise<boolean>): void {
  const round = refreshes.use();
  useEffect(() => {
    const stop = new AbortController();
    let timer = 0;
    let tookBefore = 0;
    const turn = async (): Promise<void> => {
      const began = performance.now();
      const again = await ask(stop.signal);
      // One slow answer, such as the first, says little; nor does an outage.
      const took = outage.value ? 0 : performance.now() - began;
      const pause = Math.min(Math.max(THRIFT * Math.min(took, tookBefore), every), 30 * SECOND);
      tookBefore = took;
      if (again && !stop.signal.aborted && !document.hidden) timer = window.setTimeout(turn, pause);
    };
    void turn();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, round]);
}

export const asProblem = (error: unknown): Problem => (error instanceof Problem ? error : new Problem("gone", String(error)));

/** A refusal is not asked for again and again, since each goes into the audit trail. */
export const worthRepeating = (error: unknown): boolean => asProblem(error).kind !== "refused";

/** Keeps an answer current. One that is final is asked for only until it has come. */
export function useAnswer<T>(path: string, { final = false, every = 2 * SECOND } = {}): Answer<T> {
  const [state, setState] = useState<Answer<T> & { path: string }>({ path: "" });
  useRepeat(`${final} ${path}`, every, async (signal) => {
    try {
      const data = await get<T>(path, signal);
      if (!signal.aborted) setState((was) => (was.path === path && was.data === data && !was.problem ? was : { path, data }));
      return !final;
    } catch (error) {
      // What was shown stays during an outage, but not after a refusal.
      if (!outage.value) kept.delete(path);
      if (!signal.aborted) setState({ path, data: kept.get(path)?.data as T | undefined, problem: asProblem(error) });
      return worthRepeating(error);
    }
  });
  return state.path === path ? state : { data: kept.get(path)?.data as T | undefined };
}
