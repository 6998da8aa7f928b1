// The fleet: pools, workers, limits and rates, with who holds and who waits.
import type { VNode } from "preact";
import { useAnswer } from "./api";
import { type Column, Table } from "./list";
import type { Fleet, Lock, Party, Worker } from "./model";
import { Badge, Faint, Heading, Loaded, When } from "./parts";
import { RunTable } from "./runs";
import { Parties } from "./waits";
import { count, figure, groupBy, sum } from "./words";

interface Pool { name: string; workers: Worker[]; waiters: Party[] }

/** The pool of the machine that started a run. */
const LOCAL = "local";

/** Lists the pools that have workers, and those that runs wait for. */
function poolsOf({ workers, runs }: Fleet): Pool[] {
  const waits = runs.flatMap((run) => (run.waits ?? []).filter((w) => w.for === "pool" || w.for === "slot").map((w) => ({ pool: w.name, run: run.id, calls: w.calls, address: "" })));
  const byPool = groupBy(workers, (w) => w.pool);
  const waiting = groupBy(waits, (w) => w.pool);
  const names = [...new Set([...byPool.keys(), ...waiting.keys()])].filter((name) => name !== LOCAL).sort();
  return names.map((name) => ({ name, workers: byPool.get(name) ?? [], waiters: waiting.get(name) ?? [] }));
}

const nobody = <Faint>nobody</Faint>;

const poolColumns: Column<Pool>[] = [
  { label: "Pool", width: "minmax(0, 2fr)", cell: (p) => <>{p.name} {p.workers.every((w) => w.draining) && <Badge tone="bad">no worker</Badge>}</> },
  { label: "Workers", width: "5rem", cell: (p) => figure(p.workers.length), numeric: true },
  { label: "Slots", width: "5rem", cell: (p) => figure(sum(p.workers, (w) => w.slots)), numeric: true },
  { label: "Waiting", width: "minmax(0, 4fr)", cell: (p) => (p.waiters.length > 0 ? <Parties parties={p.waiters} /> : nobody) },
];

const workerColumns: Column<Worker>[] = [
  { label: "Worker", width: "minmax(0, 3fr)", cell: (w) => <><span class="code">{w.id}</span> <Badge tone={w.draining ? "warn" : "good"}>{w.draining ? "draining" : "ready"}</Badge></> },
  { label: "Pool", width: "minmax(0, 1fr)", cell: (w) => w.pool },
  { label: "Host", width: "minmax(0, 1.5fr)", cell: (w) => w.host },
  { label: "Slots", width: "4rem", cell: (w) => figure(w.slots), numeric: true },
  { label: "Version", width: "minmax(0, 1.5fr)", cell: (w) => w.version },
  { label: "Joined", width: "6.5rem", cell: (w) => <When time={w.since} /> },
];

const lockColumns = (name: string, holders: string): Column<Lock>[] => [
  { label: name, width: "minmax(0, 2fr)", cell: (l) => <>{l.limit} <span class="code faint">{l.key}</span></> },
  { label: "In use", width: "5rem", cell: (l) => `${figure(sum(l.holders, (p) => p.calls))} of ${figure(l.max)}`, numeric: true },
  { label: holders, width: "minmax(0, 3fr)", cell: (l) => (l.holders.length > 0 ? <Parties parties={l.holders} /> : nobody) },
  { label: "Waiting", width: "minmax(0, 3fr)", cell: (l) => (l.waiters.length > 0 ? <Parties parties={l.waiters} /> : nobody) },
];

function Section<T>({ title, none, columns, items }: { title: string; none: string; columns: Column<T>[]; items: T[] }): VNode {
  return <><h2>{title}</h2>{items.length > 0 ? <Table label={title} columns={columns} items={items} /> : <p class="none">{none}</p>}</>;
}

export function FleetView({ embedded }: { embedded: boolean }): VNode {
  const answer = useAnswer<Fleet>("fleet");
  const workers = answer.data?.workers;
  return (
    <>
      <Heading title="Fleet">{workers && !embedded && <Faint>{count(workers.length, "worker")} with {count(sum(workers, (w) => w.slots), "slot")}</Faint>}</Heading>
      {embedded && <p class="note">No fleet is named, so there are no workers or pools: each command in this folder makes its own calls. To look at a fleet, start <code>flotilla ui</code> with <code>FLOTILLA_NATS_URL</code> set.</p>}
      <Loaded answer={answer} what="the fleet">
        {(fleet) => (
          <>
            <h2>Runs under way</h2>
            {fleet.runs.length > 0 ? <RunTable runs={fleet.runs} /> : <p class="none">None that you may see.</p>}
            {!embedded && <Section title="Pools" none="No pool has a worker, and no run waits for one." columns={poolColumns} items={poolsOf(fleet)} />}
            <Section title="Limits" none="No permit is held or waited for." columns={lockColumns("Limit", "Held by")} items={fleet.locks.filter((l) => !l.rate)} />
            <Section title="Rates" none="No call is under a rate at present." columns={lockColumns("Rate", "Used in the last second by")} items={fleet.locks.filter((l) => l.rate)} />
            {!embedded && <Section title="Workers" none="No worker is alive, so runs can make only the calls that belong on their users' machines." columns={workerColumns} items={fleet.workers} />}
          </>
        )}
      </Loaded>
    </>
  );
}
