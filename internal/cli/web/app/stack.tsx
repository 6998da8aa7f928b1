// One stack: its resources, outputs, versions, runs and links.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useAnswer } from "./api";
import { Graph } from "./graph";
import { type Column, Table } from "./list";
import type { Contents, Output, Pending, Resource, Stack, StackHistory, Version } from "./model";
import { Badge, type Choice, Choices, Empty, Facts, Faint, Heading, Loaded, NoMatch, RunLink, Search, When } from "./parts";
import { here, link, matcher, useParam } from "./route";
import { RunTable } from "./runs";
import { Drift, LastRun, PendingCreates } from "./stacktable";
import { shortName } from "./words";

export function StackView({ name }: { name: string }): VNode {
  const tab = useParam("tab");
  const version = useParam("version");
  const estate = useAnswer<Stack[]>("stacks", { every: 4000 });
  const history = useAnswer<StackHistory>(`stack?${new URLSearchParams({ name })}`);
  const contents = useAnswer<Contents>(`contents?${new URLSearchParams({ name, version })}`);
  const stack = estate.data?.find((s) => s.name === name);
  const chosen = useMemo(() => (stack ? [stack] : []), [stack]);
  const heading = <Heading title={shortName(name)} above={<a href={link("stacks")}>Stacks</a>} />;
  if (history.problem && !history.data) return <>{heading}<Loaded answer={history} what="this stack">{() => null}</Loaded></>;
  if (estate.data && !stack && history.data?.runs.length === 0) {
    return <>{heading}<Empty title="No such stack">It has been deleted, or has never been made. <a href={link("stacks")}>See all stacks</a></Empty></>;
  }

  const tabs: Choice[] = [
    { value: "", label: "Resources", count: contents.data?.resources.length },
    { value: "outputs", label: "Outputs", count: contents.data?.outputs.length },
    ...(contents.data?.pending.length || tab === "pending" ? [{ value: "pending", label: "Pending creates", count: contents.data?.pending.length }] : []),
    { value: "versions", label: "Versions", count: history.data?.versions.length },
    { value: "runs", label: "Runs", count: history.data?.runs.length },
    { value: "links", label: "Links" },
  ];
  const body = (): VNode => {
    switch (tab) {
      case "outputs":
        return <Loaded answer={contents} what="the outputs">{(c) => <Outputs outputs={c.outputs} />}</Loaded>;
      case "pending":
        return <Loaded answer={contents} what="the pending creates">{(c) => <PendingList pending={c.pending} />}</Loaded>;
      case "versions":
        return <Loaded answer={history} what="the versions">{(h) => <Versions name={name} versions={h.versions} />}</Loaded>;
      case "runs":
        return <Loaded answer={history} what="the runs">{(h) => (h.runs.length > 0 ? <RunTable runs={h.runs} /> : <Empty title="No run of this stack is kept" />)}</Loaded>;
      case "links":
        return <Loaded answer={estate} what="the links">{(all) => (stack ? <Graph stacks={all} chosen={chosen} /> : <Empty title="The stack holds nothing yet" />)}</Loaded>;
      default:
        return <Loaded answer={contents} what="the resources">{(c) => <Resources resources={c.resources} />}</Loaded>;
    }
  };
  return (
    <>
      {heading}
      {stack && (
        <Facts facts={[
          ["Name", shortName(name) === name ? null : name],
          ["Owner", stack.owner],
          ["Last run", <LastRun stack={stack} />],
          ["Drift", <><Drift stack={stack} />{stack.drift && <Faint> (checked <When time={stack.drift.checked} />)</Faint>}</>],
          ["Pending creates", <PendingCreates stack={stack} />],
        ]} />
      )}
      {version && <p class="note warn">These are the resources and outputs of version {version}. <a href={here({ version: "" })}>Show the present ones</a></p>}
      <Choices kind="tabs" label="Parts of the stack" param="tab" current={tab} choices={tabs} />
      {body()}
    </>
  );
}

const resourceColumns: Column<Resource>[] = [
  {
    label: "Address", width: "minmax(0, 3fr)", order: (r) => r.address,
    cell: (r) => <><span class="code">{r.address}</span> {r.notes?.map((note) => <Badge tone={["data", "read", "protected"].includes(note) ? "plain" : "warn"}>{note}</Badge>)}</>,
  },
  { label: "Type", width: "minmax(0, 1.3fr)", cell: (r) => r.type, order: (r) => r.type },
  { label: "ID", width: "minmax(0, 2fr)", cell: (r) => r.id && <span class="code faint">{r.id}</span> },
];

function Resources({ resources }: { resources: Resource[] }): VNode {
  const query = useParam("q");
  const found = useMemo(() => {
    const matches = matcher(query);
    return resources.filter((r) => matches(`${r.address} ${r.id ?? ""} ${r.notes?.join(" ") ?? ""}`));
  }, [resources, query]);
  if (resources.length === 0) return <Empty title="The stack has no resources" />;
  return (
    <>
      <div class="tools"><Search label="Find an address or an ID" /></div>
      {found.length > 0 ? <Table label="Resources" columns={resourceColumns} items={found} /> : <NoMatch things="resources" />}
    </>
  );
}

const outputColumns: Column<Output>[] = [
  { label: "Output", width: "minmax(0, 1fr)", cell: (o) => <span class="code">{o.name}</span> },
  { label: "Value", width: "minmax(0, 3fr)", cell: (o) => (o.sensitive ? <Badge tone="plain">sensitive</Badge> : <pre>{o.value}</pre>) },
];

function Outputs({ outputs }: { outputs: Output[] }): VNode {
  return outputs.length > 0 ? <Table label="Outputs" columns={outputColumns} items={outputs} /> : <Empty title="The stack has no outputs" />;
}

const pendingColumns: Column<Pending>[] = [
  { label: "Address", width: "minmax(0, 2fr)", cell: (p) => <span class="code">{p.address}</span> },
  { label: "Action", width: "6rem", cell: (p) => p.action },
  { label: "Since", width: "7rem", cell: (p) => <When time={p.since} /> },
  { label: "Run", width: "13rem", cell: (p) => p.run && <RunLink id={p.run} /> },
  { label: "Reason", width: "minmax(0, 3fr)", cell: (p) => p.reason },
];

function PendingList({ pending }: { pending: Pending[] }): VNode {
  if (pending.length === 0) return <Empty title="Nothing is pending" />;
  return (
    <>
      <p class="note warn">
        What came of these calls is not known, so their objects may exist. Flotilla does not repeat them, and holds back what depends on them.
        In the stack's folder, <code>flotilla state pending</code> says what to look for, and <code>flotilla state resolve</code> ends each.
      </p>
      <Table label="Pending creates" columns={pendingColumns} items={pending} />
    </>
  );
}

function Versions({ name, versions }: { name: string; versions: Version[] }): VNode {
  if (versions.length === 0) return <Empty title="The stack has no versions" />;
  const columns: Column<Version>[] = [
    { label: "Version", width: "minmax(0, 1fr)", cell: (v) => (v === versions[0]
      ? <><a href={link("stacks", name)}>Version {v.version}</a> <Badge tone="plain">present</Badge></>
      : <a href={link("stacks", name, { version: v.version })}>Version {v.version}</a>) },
    { label: "Made", width: "minmax(0, 1fr)", cell: (v) => <When time={v.time} /> },
    { label: "Command", width: "minmax(0, 1fr)", cell: (v) => v.command },
    { label: "Run", width: "13rem", cell: (v) => <RunLink id={v.run} /> },
  ];
  return <Table label="Versions" columns={columns} items={versions} />;
}
