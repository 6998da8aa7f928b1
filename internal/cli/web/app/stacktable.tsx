import type { VNode } from "preact";
import { type Column, Table } from "./list";
import type { Stack } from "./model";
import { Badge, Faint, StackLink, StatusBadge, When } from "./parts";
import { link } from "./route";
import { count, figure } from "./words";

/** The link to a run, unless the user may not see that. */
const toRun = (id: string): string | undefined => (id ? link("runs", id) : undefined);

export function LastRun({ stack: { last_run: run, limited } }: { stack: Stack }): VNode {
  if (limited) return <Faint>only its outputs are yours to read</Faint>;
  if (!run) return <Faint>none kept</Faint>;
  return <a class="plain" href={toRun(run.id)}><StatusBadge status={run.status} /> {run.command} <Faint><When time={run.started} /></Faint></a>;
}

export function Drift({ stack: { drift } }: { stack: Stack }): VNode {
  if (!drift) return <span class="faint" title="No kept run has read all of the stack's objects.">not checked</span>;
  return (
    <a class="plain" href={toRun(drift.run)} title={`Checked ${new Date(drift.checked).toLocaleString()}`}>
      {drift.objects > 0 ? <Badge tone="warn">{count(drift.objects, "object")}</Badge> : <Faint>none</Faint>}
    </a>
  );
}

export function PendingCreates({ stack }: { stack: Stack }): VNode {
  if (stack.pending === 0) return <Faint>none</Faint>;
  return <a class="plain" href={link("stacks", stack.name, { tab: "pending" })}><Badge tone="bad">{count(stack.pending, "create")}</Badge></a>;
}

const columns: Column<Stack>[] = [
  { label: "Stack", width: "minmax(0, 3fr)", cell: (s) => <StackLink name={s.name} />, order: (s) => s.name },
  { label: "Owner", width: "minmax(0, 1fr)", cell: (s) => s.owner, order: (s) => s.owner },
  { label: "Resources", width: "6rem", cell: (s) => !s.limited && figure(s.resources), order: (s) => s.resources, numeric: true },
  { label: "Last run", width: "minmax(0, 2.4fr)", cell: (s) => <LastRun stack={s} />, order: (s) => Date.parse(s.last_run?.started ?? "") || 0 },
  { label: "Drift", width: "7rem", cell: (s) => !s.limited && <Drift stack={s} />, order: (s) => s.drift?.objects ?? -1 },
  { label: "Pending", width: "6.5rem", cell: (s) => !s.limited && <PendingCreates stack={s} />, order: (s) => s.pending },
];

export function StackTable({ stacks }: { stacks: Stack[] }): VNode {
  // Where nobody logs in, no stack has an owner.
  const owned = stacks.some((s) => s.owner);
  return <Table label="Stacks" columns={columns.filter((c) => owned || c.label !== "Owner")} items={stacks} keyOf={(s) => s.name} />;
}
