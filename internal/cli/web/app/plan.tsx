// A run's plan, as a diff.
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { useAnswer } from "./api";
import { List } from "./list";
import type { Action, Plan, Run } from "./model";
import { Changes, Choices, Empty, Faint, Loaded, NoMatch, Search } from "./parts";
import { actions, type Extent, type Row, rowsOf } from "./planrows";
import { useParam } from "./route";
import { count, figure, sum } from "./words";

const labels: Record<Action, string> = {
  delete: "Destroy", replace: "Replace", forget: "Forget", update: "Update", create: "Create", other: "Other", outputs: "Outputs", drift: "Drift",
};

export function PlanTab({ run, path }: { run: Run; path: string }): VNode {
  const number = Number(useParam("plan")) || run.plans;
  if (run.plans === 0 && (run.ended || run.status !== "planning")) {
    return <Empty title="This run has shown no plan">It applied a saved plan, edited or only read the state, or stopped before it had one.</Empty>;
  }
  if (run.plans === 0) {
    const progress = run.estate ? `${figure(run.stacks.filter((s) => s.status).length)} of ${count(run.stacks.length, "stack")} are planned. ` : "";
    return <Empty title="The plan is being made">{progress}It appears here when it is whole.</Empty>;
  }
  const rounds = Array.from({ length: run.plans }, (_, i) => ({ value: String(i + 1), label: `Plan ${i + 1}` }));
  return (
    <>
      {run.plans > 1 && (
        <div class="tools">
          <Choices kind="chips" label="Plans" param="plan" current={String(number)} choices={rounds} />
          <Faint>Some stacks could be planned only after others were applied.</Faint>
        </div>
      )}
      <Fetched key={number} path={`${path}/plan?number=${number}`} />
    </>
  );
}

function Fetched({ path }: { path: string }): VNode {
  return (
    <Loaded answer={useAnswer<Plan>(path, { final: true })} what="the plan">
      {(plan) => (plan.groups.length > 0 ? <Diff plan={plan} /> : <Empty title="No changes">The plan has nothing to do.</Empty>)}
    </Loaded>
  );
}

function Diff({ plan }: { plan: Plan }): VNode {
  const query = useParam("q");
  const show = useParam("show");
  const [extents, setExtents] = useState(new Map<number, Extent>());
  const rows = useMemo(() => rowsOf(plan, query, show, extents), [plan, query, show, extents]);
  const choices = actions
    .map((action) => ({ value: action, label: labels[action], count: sum(plan.groups, (g) => (g.action === action ? g.members.length : 0)) }))
    .filter((choice) => choice.count > 0);
  const extend = (id: number, extent: Extent): void => setExtents(new Map(extents).set(id, extent));

  const draw = (row: Row): VNode => {
    switch (row.kind) {
      case "head": {
        const { id, group, members } = row;
        const open = extents.get(id) !== "none";
        const folder = group.members[0]?.folder;
        const stacks = new Set(members.map((m) => m.folder)).size;
        return (
          <button type="button" class={`change ${group.action}`} aria-expanded={open} onClick={() => extend(id, open ? "none" : "some")}>
            <span class="action">{labels[group.action]}</span>{" "}
            <span class="subject">{folder && <Faint>[{folder}] </Faint>}{group.title}</span>{" "}
            {group.members.length > 1 && <span class="times">{figure(members.length)} alike{stacks > 1 && `, in ${count(stacks, "stack")}`}</span>}
          </button>
        );
      }
      case "line":
        return <Line text={row.text} />;
      case "like":
        return <div class="line like"><Faint>Likewise</Faint> {row.text}{row.differs && <Faint>, but with:</Faint>}</div>;
      case "more":
        return <div class="line like"><button type="button" class="link" onClick={() => extend(row.id, "all")}>{row.text}</button></div>;
      case "end":
        return <div class="end" />;
    }
  };
  return (
    <>
      <div class="tools">
        <Search label="Find an address, a stack or a value" />
        <Choices kind="chips" label="Filter" param="show" current={show} choices={[{ value: "", label: "All" }, ...choices]} />
        <strong class="switch"><Changes counts={plan.counts} /></strong>
      </div>
      {rows.length > 0 ? <div class="diff"><List items={rows} height={22}>{draw}</List></div> : <NoMatch things="changes" />}
    </>
  );
}

/** A long line wraps under its own start. On a narrow window the spaces that align its "=" are dropped. */
function Line({ text }: { text: string }): VNode {
  const [, indent = "", name = "", gap = "", rest = ""] = /^( *)(?:((?:\S+ )?\S+)( +)(?= = ))?(.*)$/s.exec(text) ?? [];
  return <div class={`line indented ${toneOf(text)}`} style={{ "--indent": String(indent.length) }}>{name}<span class="gap">{gap}</span>{rest}</div>;
}

const signs: Record<string, string> = { "+": "create", "-": "delete", "~": "update", "-/+": "replace", "+/-": "replace", "#": "comment" };

function toneOf(line: string): string {
  if (line.endsWith("# forces replacement")) return "replace";
  return signs[/^\s*(\S+) /.exec(line)?.[1] ?? ""] ?? "";
}
