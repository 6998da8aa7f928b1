// A run's log. Each line is fetched once.
import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { type Answer, asProblem, get, useRepeat, worthRepeating } from "./api";
import { List } from "./list";
import type { LogLine, Run } from "./model";
import { Empty, Faint, type Filter, Loaded, NoMatch, Search, useFilters } from "./parts";
import { matcher, useParam } from "./route";
import { duration } from "./words";

export function Log({ run, path }: { run: Run; path: string }): VNode {
  const [answer, setAnswer] = useState<Answer<LogLine[]>>({});
  const have = answer.data;
  const behind = !have || have.length < run.lines;
  useRepeat(`${behind} ${have?.length}`, 1000, async (signal) => {
    if (!behind) return false;
    try {
      const more = await get<LogLine[]>(`${path}/log?from=${have?.length ?? 0}`, signal);
      if (!signal.aborted) setAnswer({ data: [...(have ?? []), ...more] });
    } catch (error) {
      if (!signal.aborted) setAnswer({ data: have, problem: asProblem(error) });
      return worthRepeating(error);
    }
    return true;
  });
  return (
    <Loaded answer={answer} what="the log">
      {(lines) => (lines.length > 0 ? <Lines lines={lines} live={!run.ended} /> : <Empty title="The log is empty">{run.ended ? "The run read and changed no object." : "Each call appears here as it starts and ends."}</Empty>)}
    </Loaded>
  );
}

function wording({ stage, action, address, text }: LogLine): string {
  const subject = [stage !== "output" && action, address].filter(Boolean).join(" ");
  return [subject, text].filter(Boolean).join(": ");
}

const filters: Filter<LogLine>[] = [
  { value: "trouble", label: "Trouble", takes: (l) => ["failed", "pending", "retrying", "skipped"].includes(l.stage) },
  { value: "output", label: "Output", takes: (l) => l.stage === "output" || l.stage === "notice" },
];

function Lines({ lines, live }: { lines: LogLine[]; live: boolean }): VNode {
  const query = useParam("q");
  const show = useParam("show");
  const [chips, takes] = useFilters(lines, filters);
  const [follow, setFollow] = useState(false);
  const found = useMemo(() => {
    const matches = matcher(query);
    return lines.filter((l) => takes(l) && matches(`${l.stage} ${l.action ?? ""} ${l.address ?? ""} ${l.text ?? ""}`));
  }, [lines, query, show]);
  useEffect(() => {
    if (follow) window.scrollTo(0, document.documentElement.scrollHeight);
  }, [follow, found]);
  return (
    <>
      <div class="tools">
        <Search label="Find in the log" />
        {chips}
      </div>
      {found.length === 0 ? <NoMatch things="lines" /> : (
        <div class="log">
          <List items={found} height={22}>
            {(l) => (
              <div class={`line ${l.stage}`}>
                <span class="stage">{l.stage}</span>{" "}
                <span>{wording(l)} {!!l.took && <Faint>{duration(l.took)}</Faint>}</span>
              </div>
            )}
          </List>
        </div>
      )}
      {live && <label class="follow"><input type="checkbox" checked={follow} onChange={() => setFollow(!follow)} /> Follow the end</label>}
    </>
  );
}
