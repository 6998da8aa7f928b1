// One run, live.
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { useAnswer } from "./api";
import { Cancel, Verdict } from "./decide";
import { type Column, List, Table } from "./list";
import { Log } from "./log";
import type { Diag, Run, Standing } from "./model";
import { Badge, Changes, type Choice, Choices, Empty, Facts, Faint, Heading, Loaded, NoMatch, Search, StackLink, StatusBadge, type Tone, Took, When } from "./parts";
import { PlanTab } from "./plan";
import { here, link, matcher, useParam } from "./route";
import { titleOf, userOf } from "./runs";
import { TraceTab } from "./trace";
import { Awaited } from "./waits";
import { count, figure, sum } from "./words";

export function RunView({ id }: { id: string }): VNode {
  const path = `runs/${encodeURIComponent(id)}`;
  const [final, setFinal] = useState(false);
  const answer = useAnswer<Run>(path, { every: 1000, final });
  if (answer.data?.ended && !final) setFinal(true);
  return (
    <>
      {!answer.data && <Heading title={id} above={<a href={link("runs")}>Runs</a>} />}
      <Loaded answer={answer} what="this run">{(run) => <Shown run={run} path={path} />}</Loaded>
    </>
  );
}

const SHOWN_ERRORS = 3;

function Shown({ run, path }: { run: Run; path: string }): VNode {
  const tab = useParam("tab");
  const errors = run.diags.filter((d) => !d.warning);
  const tabs: Choice[] = [
    { value: "", label: "Plan" },
    ...(run.estate ? [{ value: "stacks", label: "Stacks", count: run.stacks.length }] : []),
    { value: "log", label: "Log", count: run.lines },
    { value: "trace", label: "Trace" },
    ...(run.diags.length > 0 ? [{ value: "problems", label: errors.length > 0 ? "Errors" : "Warnings", count: errors.length || run.diags.length }] : []),
  ];
  const bodies: Record<string, VNode> = {
    stacks: <Standings run={run} />,
    log: <Log run={run} path={path} />,
    trace: <TraceTab run={run} path={path} />,
    problems: <Problems run={run} />,
  };
  return (
    <>
      <Heading title={titleOf(run)} above={<><a href={link("runs")}>Runs</a> / <span class="code">{run.id}</span></>}>
        <span role="status"><StatusBadge status={run.status} /> {run.stopping && <Badge tone="warn">stopping</Badge>}</span>
        {!run.ended && !run.stopping && <Cancel run={run} path={path} />}
      </Heading>
      <Facts facts={[
        ["Stack", run.estate || !run.stack ? null : <StackLink name={run.stack} />],
        [userOf(run) ? "By" : "From", [userOf(run), run.host].filter(Boolean).join(" on ")],
        ["Started", <When time={run.started} />],
        [run.ended ? "Took" : "So far", <Took started={run.started} ended={run.ended} />],
        ["Calls ended", callsEnded(run)],
      ]} />
      {run.review ? <Verdict run={run} review={run.review} path={path} /> : !run.ended && <Activity run={run} />}
      {errors.length > 0 && tab !== "problems" && (
        <div class="note bad first-errors">
          {errors.slice(0, SHOWN_ERRORS).map((diag) => <Problem diag={diag} />)}
          {errors.length > SHOWN_ERRORS && <a href={here({ tab: "problems", q: "", show: "" })}>See all {figure(errors.length)} errors</a>}
        </div>
      )}
      <Choices kind="tabs" label="Parts of the run" param="tab" current={tab} choices={tabs} />
      {Object.hasOwn(bodies, tab) ? bodies[tab] : <PlanTab run={run} path={path} />}
    </>
  );
}

function callsEnded({ calls }: Run): string {
  const parts = [
    calls.done > 0 && count(calls.done, "change"),
    calls.read > 0 && count(calls.read, "read"),
    calls.failed > 0 && `${figure(calls.failed)} failed`,
    calls.pending > 0 && `${figure(calls.pending)} pending`,
  ];
  return parts.filter(Boolean).join(", ");
}

const SHOWN_WAITS = 6;

/** Waiting against working, at this moment. */
function Activity({ run }: { run: Run }): VNode {
  const waits = run.waits ?? [];
  const working = run.working ?? 0;
  const waiting = sum(waits, (w) => w.calls);
  return (
    <section class="note activity" aria-label="What the run is doing">
      {working + waiting > 0 && (
        <div class="balance">
          <strong class="working">{figure(working)} working</strong>
          <div class="bar" aria-hidden="true"><span class="working" style={{ flexGrow: String(working) }} /><span class="waiting" style={{ flexGrow: String(waiting) }} /></div>
          <strong class="waiting">{figure(waiting)} waiting</strong>
        </div>
      )}
      {waits.slice(0, SHOWN_WAITS).map((wait) => <p><Awaited wait={wait} run={run.id} /></p>)}
      {waits.length > SHOWN_WAITS && <p><a href={link("fleet")}>And {count(waits.length - SHOWN_WAITS, "other thing")}</a></p>}
      {working + waits.length === 0 && <p class="faint">The run waits for nothing, and has no call at a provider: its configuration or program is being evaluated.</p>}
    </section>
  );
}

function Problem({ diag }: { diag: Diag }): VNode {
  const place = [diag.address, diag.file && `${diag.file}:${diag.line}`].filter(Boolean).join(", ");
  return (
    <div class="problem">
      <p><strong>{diag.warning ? "Warning" : "Error"}: {diag.summary}</strong> {place && <span class="code faint">{place}</span>}</p>
      {diag.detail && <p class="detail">{diag.detail}</p>}
    </div>
  );
}

function Problems({ run }: { run: Run }): VNode {
  if (run.diags.length === 0) return <Empty title="No errors or warnings" />;
  return (
    <>
      <List items={run.diags} height={80}>{(diag) => <div class="spaced"><div class={diag.warning ? "note warn" : "note bad"}><Problem diag={diag} /></div></div>}</List>
      {run.more_diags > 0 && <p class="faint"><code>flotilla logs {run.id}</code> shows {figure(run.more_diags)} more.</p>}
    </>
  );
}

const standingTones: Record<string, Tone> = { planned: "busy", applied: "good", failed: "bad", held: "warn", waiting: "warn" };

const standingColumns: Column<Standing>[] = [
  { label: "Folder", width: "minmax(0, 2fr)", cell: (s) => <a href={link("stacks", s.name)} title={s.name}>{s.folder}</a>, order: (s) => s.folder },
  {
    label: "Status", width: "minmax(0, 3fr)", order: (s) => s.status,
    cell: (s) => (s.status ? <><Badge tone={standingTones[s.status] ?? "plain"}>{s.status}</Badge> <Faint>{s.because}</Faint></> : <Faint>not planned</Faint>),
  },
  {
    label: "Changes", width: "minmax(0, 2fr)", order: (s) => s.counts.add + s.counts.change + s.counts.destroy,
    cell: (s) => (s.status === "planned" || s.status === "applied") && <Changes counts={s.counts} done={s.status === "applied"} />,
  },
];

function Standings({ run }: { run: Run }): VNode {
  const query = useParam("q");
  const found = useMemo(() => {
    const matches = matcher(query);
    return run.stacks.filter((s) => matches(`${s.folder} ${s.name} ${s.status}`));
  }, [run.stacks, query]);
  return (
    <>
      <div class="tools"><Search label="Find a folder or a status" /></div>
      {found.length > 0 ? <Table label="The run's stacks" columns={standingColumns} items={found} keyOf={(s) => s.folder} /> : <NoMatch things="stacks" />}
    </>
  );
}
