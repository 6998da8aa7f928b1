// The estate: all stacks, as a list or as a graph.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useAnswer } from "./api";
import { Graph } from "./graph";
import type { Stack } from "./model";
import { Choices, Empty, Faint, type Filter, Heading, Loaded, NoMatch, Search, useFilters } from "./parts";
import { matcher, useParam } from "./route";
import { StackTable } from "./stacktable";
import { count, sum } from "./words";

const filters: Filter<Stack>[] = [
  { value: "running", label: "Running", takes: (s) => s.last_run?.status === "planning" || s.last_run?.status === "applying" },
  { value: "waiting", label: "Waiting", takes: (s) => s.last_run?.status === "waiting" },
  { value: "failed", label: "Failed", takes: (s) => s.last_run?.status === "failed" },
  { value: "drifted", label: "Drifted", takes: (s) => !!s.drift?.objects },
  { value: "pending", label: "Pending creates", takes: (s) => s.pending > 0 },
];

export function StacksView(): VNode {
  const answer = useAnswer<Stack[]>("stacks");
  const stacks = answer.data;
  return (
    <>
      <Heading title="Stacks">
        {!!stacks?.length && <Faint>{count(stacks.length, "stack")} with {count(sum(stacks, (s) => s.resources), "resource")}</Faint>}
      </Heading>
      <Loaded answer={answer} what="the stacks">
        {(stacks) => stacks.length > 0
          ? <Estate stacks={stacks} />
          : <Empty title="No stacks">There is none that you may see. One appears here with its first <code>flotilla apply</code> or <code>flotilla up</code>.</Empty>}
      </Loaded>
    </>
  );
}

function Estate({ stacks }: { stacks: Stack[] }): VNode {
  const query = useParam("q");
  const show = useParam("show");
  const view = useParam("as");
  const [chips, takes] = useFilters(stacks, filters);
  const found = useMemo(() => {
    const matches = matcher(query);
    return stacks.filter((s) => takes(s) && matches(`${s.name} ${s.owner}`));
  }, [stacks, query, show]);
  return (
    <>
      <div class="tools">
        <Search label="Find a stack or an owner" />
        {chips}
        <div class="switch"><Choices kind="chips" label="Show as" param="as" current={view} choices={[{ value: "", label: "List" }, { value: "graph", label: "Graph" }]} /></div>
      </div>
      {found.length === 0 ? <NoMatch things="stacks" /> : view === "graph" ? <Graph stacks={stacks} chosen={found} /> : <StackTable stacks={found} />}
    </>
  );
}
