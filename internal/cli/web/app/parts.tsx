// The small parts that all views are made of.
import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Answer } from "./api";
import type { Counts, Status } from "./model";
import { here, link, replace, useParam } from "./route";
import { Signal } from "./signal";
import { duration, figure, relative, sentence, shortName } from "./words";

const clock = new Signal(Date.now());
setInterval(() => clock.set(Date.now()), 1000);

export function When({ time }: { time: string }): VNode {
  clock.use();
  return <time dateTime={time} title={new Date(time).toLocaleString()}>{relative(Date.parse(time), Date.now())}</time>;
}

export function Took({ started, ended }: { started: string; ended?: string }): VNode {
  const ms = (ended ? Date.parse(ended) : clock.value) - Date.parse(started);
  clock.use();
  return <>{ended || ms >= 10_000 ? duration(ms) : `${Math.max(Math.floor(ms / 1000), 0)} s`}</>;
}

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

export const Badge = ({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode => <span class={`badge ${tone}`}>{children}</span>;

export const tones: Record<Status, Tone> = { planning: "busy", applying: "busy", waiting: "warn", succeeded: "good", failed: "bad", cancelled: "plain" };

export const StatusBadge = ({ status }: { status: Status }): VNode => <Badge tone={tones[status]}>{status}</Badge>;

export const StackLink = ({ name }: { name: string }): VNode => <a href={link("stacks", name)} title={name}>{shortName(name)}</a>;

export const RunLink = ({ id }: { id: string }): VNode => <a class="code" href={link("runs", id)}>{id}</a>;

export const Faint = ({ children }: { children: ComponentChildren }): VNode => <span class="faint">{children}</span>;

export function Changes({ counts, done }: { counts: Counts; done?: boolean }): VNode {
  const kinds: [number, string, string, string][] = [
    [counts.import, "to import", "imported", "other"],
    [counts.add, "to add", "added", "create"],
    [counts.change, "to change", "changed", "update"],
    [counts.destroy, "to destroy", "destroyed", "delete"],
    [counts.forget, "to forget", "forgotten", "forget"],
  ];
  const shown = kinds.filter(([n]) => n > 0);
  if (shown.length === 0) return <Faint>no resource changes</Faint>;
  return <span class="changes">{shown.map(([n, future, past, action]) => <><span class={action}>{figure(n)} {done ? past : future}</span> </>)}</span>;
}

export function Heading({ title, above, children }: { title: string; above?: ComponentChildren; children?: ComponentChildren }): VNode {
  useEffect(() => { document.title = `${title} · Flotilla`; }, [title]);
  return (
    <div class="heading">
      {above && <div class="above">{above}</div>}
      <div class="title"><h1>{title}</h1>{children}</div>
    </div>
  );
}

export function Facts({ facts }: { facts: [string, ComponentChildren][] }): VNode {
  return <dl class="facts">{facts.map(([name, value]) => value != null && value !== "" && <div key={name}><dt>{name}</dt><dd>{value}</dd></div>)}</dl>;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return <div class="empty"><h2>{title}</h2>{children && <p>{children}</p>}</div>;
}

/** Shows an answer, or says why there is none. */
export function Loaded<T>({ answer, what, children }: { answer: Answer<T>; what: string; children: (data: T) => ComponentChildren }): VNode {
  const { data, problem } = answer;
  if (data !== undefined) return <>{children(data)}</>;
  switch (problem?.kind) {
    case undefined:
      return <div class="empty loading" role="status">Loading {what}…</div>;
    case "empty":
      return <Empty title="Nothing has run here yet">Run <code>flotilla apply</code> in this folder, and this page will follow. To look at a fleet, start <code>flotilla ui</code> with <code>FLOTILLA_NATS_URL</code> set.</Empty>;
    case "refused":
      return <Empty title={`You may not see ${what}`}>{sentence(problem.message)}</Empty>;
    case "failed":
      return <Empty title={`Cannot show ${what}`}>{sentence(problem.message)}</Empty>;
    default:
      return <Empty title={`Waiting to load ${what}`}>The page tries again by itself.</Empty>;
  }
}

export function Search({ label }: { label: string }): VNode {
  return (
    <input
      class="search" type="search" aria-label={label} aria-keyshortcuts="/" placeholder={label} spellcheck={false}
      value={useParam("q")} onInput={(event) => replace(here({ q: event.currentTarget.value }))}
    />
  );
}

export interface Choice { value: string; label: string; count?: number }

/** Links that set one parameter. Those of the kind "tabs" also drop what belongs to the tab that is left. */
export function Choices({ kind, label, param, current, choices }: { kind: "tabs" | "chips"; label: string; param: string; current: string; choices: Choice[] }): VNode {
  const dropped = kind === "tabs" ? { q: "", show: "", sort: "", group: "" } : {};
  return (
    <nav class={kind} aria-label={label}>
      {choices.map((choice) => (
        <a key={choice.value} href={here({ ...dropped, [param]: choice.value })} aria-current={choice.value === current ? "true" : undefined}>
          {choice.label}{choice.count !== undefined && <span class="count"> {figure(choice.count)}</span>}
        </a>
      ))}
    </nav>
  );
}

export interface Filter<T> { value: string; label: string; takes: (item: T) => boolean }

/** Gives the chips of those filters that take something, and the test of the one that is chosen. */
export function useFilters<T>(items: T[], filters: Filter<T>[]): [VNode, (item: T) => boolean] {
  const current = useParam("show");
  const choices = filters.map((f) => ({ ...f, count: items.filter(f.takes).length })).filter((f) => f.count > 0 || f.value === current);
  const chips = <Choices kind="chips" label="Filter" param="show" current={current} choices={[{ value: "", label: "All", count: items.length }, ...choices]} />;
  return [chips, filters.find((f) => f.value === current)?.takes ?? (() => true)];
}

export const NoMatch = ({ things }: { things: string }): VNode => <Empty title={`No ${things} match`}><a href={here({ q: "", show: "" })}>Show all</a></Empty>;
