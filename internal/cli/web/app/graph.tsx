// The graph of stacks. dagre places the boxes; they are plain links, so that keys reach them.
import { Graph as Layout, layout, type Point } from "@dagrejs/dagre";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { cluster, pattern, related } from "./clusters";
import type { Stack, Status } from "./model";
import { Badge, Faint, StatusBadge, tones } from "./parts";
import { here, link, useParam } from "./route";
import { StackTable } from "./stacktable";
import { count, figure, groupBy, shortName, sum } from "./words";

const WIDTH = 248;
const HEIGHT = 76;
/** A graph starts at no smaller a zoom than this, and is scrolled if it does not fit. */
const LEGIBLE = 0.75;

interface Picture { width: number; height: number; boxes: Point[]; arrows: { from: number; to: number; path: string }[] }

/** Gives the links between clusters, by their numbers. One that a longer way implies is left out of a dense graph. */
function linksBetween(clusters: Stack[][]): [number, number][] {
  const numbers = new Map(clusters.flatMap((members, i) => members.map((s) => [s.name, i] as const)));
  const needs = clusters.map((members, i) => new Set(members.flatMap((s) => s.needs.flatMap((name) => numbers.get(name) ?? [])).filter((n) => n !== i)));
  const dense = sum(needs, (set) => set.size) > 3 * clusters.length;
  return needs.flatMap((direct, to) => {
    const implied = new Set(dense ? [...direct].flatMap((n) => [...needs[n]!]) : []);
    for (const n of implied) for (const next of needs[n]!) implied.add(next);
    return [...direct].filter((from) => !implied.has(from) || implied.has(to)).map((from): [number, number] => [from, to]);
  });
}

function curve(points: Point[]): string {
  return points.map((p, i) => {
    const before = points[i - 1];
    const middle = before && (before.x + p.x) / 2;
    return before ? `C${middle},${before.y} ${middle},${p.y} ${p.x},${p.y}` : `M${p.x},${p.y}`;
  }).join("");
}

function draw(boxes: number, links: [number, number][]): Picture {
  const graph = new Layout().setGraph({ rankdir: "LR", nodesep: 14, ranksep: 56, marginx: 20, marginy: 20 });
  for (let i = 0; i < boxes; i++) graph.setNode(String(i), { width: WIDTH, height: HEIGHT });
  for (const [from, to] of links) graph.setEdge(String(from), String(to), {});
  layout(graph);
  const centres: Point[] = Array.from({ length: boxes }, (_, i) => graph.node(String(i)));
  const side = (i: number, sign: number): Point => ({ x: centres[i]!.x + (sign * WIDTH) / 2, y: centres[i]!.y });
  const arrows = links.map(([from, to]) => {
    // A link to the next column needs no help to get round other boxes.
    const between: Point[] = graph.edge(String(from), String(to)).points.slice(1, -1);
    return { from, to, path: curve([side(from, 1), ...(between.length > 1 ? between : []), side(to, -1)]) };
  });
  return { width: graph.graph().width, height: graph.graph().height, boxes: centres, arrows };
}

function nameOf(members: Stack[]): string {
  const names = members.map((s) => shortName(s.name));
  return names.length > 1 ? pattern(names) : names[0]!;
}

const gravity: Status[] = ["failed", "waiting", "applying", "planning", "cancelled", "succeeded"];

function Box({ members, at, dim, onPoint }: { members: Stack[]; at: Point; dim: boolean; onPoint: (on: boolean) => void }): VNode {
  const first = members[0]!;
  const many = members.length > 1;
  const name = nameOf(members);
  const byStatus = groupBy(members, (s) => s.last_run?.status ?? "");
  const status = gravity.find((s) => byStatus.has(s));
  const owners = new Set(members.map((s) => s.owner));
  const drifted = sum(members, (s) => s.drift?.objects ?? 0);
  const pending = sum(members, (s) => s.pending);
  const about = [many && count(members.length, "stack"), members.some((s) => !s.limited) && count(sum(members, (s) => s.resources), "resource"), owners.size > 1 ? count(owners.size, "owner") : first.owner];
  return (
    <a
      class={`box ${status ? tones[status] : "plain"} ${many ? "many" : ""} ${dim ? "dim" : ""}`} title={name}
      href={many ? here({ group: first.name }) : link("stacks", first.name)}
      style={{ left: `${at.x - WIDTH / 2}px`, top: `${at.y - HEIGHT / 2}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` }}
      onPointerEnter={() => onPoint(true)} onPointerLeave={() => onPoint(false)} onFocus={() => onPoint(true)} onBlur={() => onPoint(false)}
    >
      <strong>{name}</strong>
      <Faint>{about.filter(Boolean).join(" · ")}</Faint>
      <span>
        {status && (many ? <Badge tone={tones[status]}>{figure(byStatus.get(status)!.length)} {status}</Badge> : <StatusBadge status={status} />)}{" "}
        {pending > 0 && <Badge tone="bad">{figure(pending)} pending</Badge>}{" "}
        {drifted > 0 && <Badge tone="warn">{figure(drifted)} drifted</Badge>}
      </span>
    </a>
  );
}

/** Shows the chosen stacks among those that they are linked with. */
export function Graph({ stacks, chosen }: { stacks: Stack[]; chosen: Stack[] }): VNode {
  const picked = useMemo(() => new Set(chosen), [chosen]);
  const clusters = useMemo(() => cluster(related(stacks, chosen), picked), [stacks, picked]);
  const links = useMemo(() => linksBetween(clusters), [clusters]);
  const picture = useMemo(() => draw(clusters.length, links), [clusters.length, links.join(" ")]);
  const frame = useRef<HTMLDivElement>(null);
  const [zoom, setZoom] = useState(1);
  const [pointed, setPointed] = useState(-1);
  const group = useParam("group");
  const opened = clusters.find((members) => members.length > 1 && members.some((s) => s.name === group));

  const fitting = (): number => Math.min(frame.current!.clientWidth / picture.width, (0.7 * window.innerHeight) / picture.height, 1);
  useLayoutEffect(() => setZoom(Math.max(fitting(), LEGIBLE)), [picture]);
  const drag = (event: PointerEvent): void => {
    if (event.pointerType === "mouse" && event.buttons === 1) frame.current!.scrollBy(-event.movementX, -event.movementY);
  };
  // Tab goes through the boxes column by column.
  const order = clusters.map((_, i) => i).sort((a, b) => picture.boxes[a]!.x - picture.boxes[b]!.x || picture.boxes[a]!.y - picture.boxes[b]!.y);
  return (
    <>
      <div class="graph">
        <div class="frame" ref={frame} role="group" aria-label="Graph of stacks" onPointerMove={drag}>
          <div class="picture" style={{ width: `${picture.width}px`, height: `${picture.height}px`, zoom: String(zoom) }}>
            <svg width={picture.width} height={picture.height} aria-hidden="true">
              <marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0L8,4L0,8z" /></marker>
              {picture.arrows.map(({ from, to, path }) => <path class={from === pointed || to === pointed ? "arrow lit" : "arrow"} d={path} marker-end="url(#tip)" />)}
            </svg>
            {order.map((i) => {
              const members = clusters[i]!;
              return <Box key={members[0]!.name} members={members} at={picture.boxes[i]!} dim={!picked.has(members[0]!)} onPoint={(on) => setPointed(on ? i : -1)} />;
            })}
          </div>
        </div>
        <div class="legend">
          <Faint>
            {links.length > 0 ? "An arrow leads from a stack to one that reads it or comes after it." : "No run has found a link between these stacks: a remote state, a stack reference or an “after”."}
            {clusters.some((members) => members.length > 1) && " Stacks that stand alike are drawn as one; open it to list them."}
          </Faint>
          <button type="button" aria-label="Zoom out" onClick={() => setZoom(Math.max(zoom / 1.25, 0.1))}>−</button>
          <button type="button" aria-label="Zoom in" onClick={() => setZoom(Math.min(zoom * 1.25, 2))}>+</button>
          <button type="button" onClick={() => setZoom(fitting())}>Fit</button>
        </div>
      </div>
      {opened && (
        <>
          <h2 ref={reveal} key={group}>{nameOf(opened)} <Faint>{count(opened.length, "stack")}</Faint></h2>
          <StackTable stacks={opened} />
        </>
      )}
    </>
  );
}

function reveal(heading: HTMLElement | null): void {
  heading?.scrollIntoView({ block: "nearest" });
}
