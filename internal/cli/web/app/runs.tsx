// The list of runs.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useAnswer } from "./api";
import { type Column, Table } from "./list";
import type { RunRow } from "./model";
import { Empty, type Filter, Heading, Loaded, NoMatch, Search, StatusBadge, Took, useFilters, When } from "./parts";
import { link, matcher, useParam } from "./route";
import { Doing } from "./waits";

export const titleOf = (run: RunRow): string => (run.stack ? `${run.command} ${run.stack}` : run.command);

/** Without a fleet, or on one without logins, there is only one user, whose name says nothing. */
export const userOf = (run: RunRow): string => (run.user === "embedded" || run.user === "anonymous" ? "" : run.user ?? "");

const columns: Column<RunRow>[] = [
  { label: "Run", width: "minmax(0, 2fr)", cell: (r) => <a href={link("runs", r.id)} title={r.id}>{titleOf(r)}</a>, order: (r) => r.stack },
  { label: "Status", width: "minmax(0, 3fr)", cell: (r) => <><StatusBadge status={r.status} /> <Doing run={r} /></>, order: (r) => r.status },
  { label: "By", width: "minmax(0, 0.9fr)", cell: (r) => userOf(r) || r.host, order: (r) => r.user ?? "" },
  { label: "Started", width: "6.5rem", cell: (r) => <When time={r.started} />, order: (r) => Date.parse(r.started) },
  { label: "Took", width: "6.5rem", cell: (r) => <Took started={r.started} ended={r.ended} />, numeric: true },
];

export const RunTable = ({ runs }: { runs: RunRow[] }): VNode => <Table label="Runs" columns={columns} items={runs} keyOf={(r) => r.id} />;

const filters: Filter<RunRow>[] = [
  { value: "open", label: "Under way", takes: (r) => !r.ended },
  { value: "approval", label: "Waiting for approval", takes: (r) => r.status === "waiting" },
  { value: "failed", label: "Failed", takes: (r) => r.status === "failed" },
];

export function RunsView(): VNode {
  return (
    <>
      <Heading title="Runs" />
      <Loaded answer={useAnswer<RunRow[]>("runs")} what="the runs">
        {(runs) => (runs.length > 0 ? <Runs runs={runs} /> : <Empty title="No runs">There is none that you may see. Each plan, apply and edit of a state appears here as it starts.</Empty>)}
      </Loaded>
    </>
  );
}

function Runs({ runs }: { runs: RunRow[] }): VNode {
  const query = useParam("q");
  const show = useParam("show");
  const [chips, takes] = useFilters(runs, filters);
  const found = useMemo(() => {
    const matches = matcher(query);
    const taken = runs.filter((r) => takes(r) && matches(`${titleOf(r)} ${r.id} ${r.user ?? ""} ${r.status}`));
    return taken.sort((a, b) => Number(!!a.ended) - Number(!!b.ended));
  }, [runs, query, show]);
  return (
    <>
      <div class="tools"><Search label="Find a stack, a user or a run" />{chips}</div>
      {found.length > 0 ? <RunTable runs={found} /> : <NoMatch things="runs" />}
    </>
  );
}
