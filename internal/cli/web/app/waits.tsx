// What a run waits for, and who holds it.
import type { VNode } from "preact";
import type { Party, RunRow, Wait } from "./model";
import { Badge, Faint, RunLink } from "./parts";
import { count, figure } from "./words";

const NAMED = 4;

/** Names the runs that hold a lock or wait for it. own is the run that is being looked at. */
export function Parties({ parties, own }: { parties: Party[]; own?: string }): VNode {
  const more = parties.length - NAMED;
  return (
    <>
      {parties.slice(0, NAMED).map((p) => (
        <span class="party">
          {p.run === own ? "its own calls" : p.run ? <RunLink id={p.run} /> : "a run that you may not see"}{" "}
          <Faint>{p.run && p.address ? p.address + (p.calls > 1 ? ` and ${figure(p.calls - 1)} more` : "") : count(p.calls, "call")}</Faint>{" "}
          {p.quarantined && <Badge tone="warn">quarantined</Badge>}
        </span>
      ))}
      {more > 0 && <span class="party faint">and {count(more, "more run")}</span>}
    </>
  );
}

export function Awaited({ wait, run }: { wait: Wait; run: string }): VNode {
  return (
    <span class="wait">
      {wait.calls > 0 ? `${count(wait.calls, "call")} ${wait.calls === 1 ? "waits" : "wait"}` : "Waits"} for {wait.text}
      {wait.holders.length > 0 && <>, held by <Parties parties={wait.holders} own={run} /></>}
    </span>
  );
}

/** What an open run is doing, in a row of a list. */
export function Doing({ run }: { run: RunRow }): VNode | null {
  const [first, ...others] = run.waits ?? [];
  if (first) return <><Awaited wait={first} run={run.id} />{others.length > 0 && <Faint> and {count(others.length, "other thing")}</Faint>}</>;
  return run.working ? <Faint>{count(run.working, "call")} at work</Faint> : null;
}
