// Where a run's time went: what "flotilla report" shows, with the same timeline.
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Bar, mountTimeline } from "../../report/timeline.js";
import { useAnswer } from "./api";
import type { Run, Trace } from "./model";
import { Loaded } from "./parts";
import { sentence } from "./words";

export function TraceTab({ run, path }: { run: Run; path: string }): VNode {
  return (
    <Loaded answer={useAnswer<Trace>(`${path}/trace`, { final: !!run.ended, every: 3000 })} what="the trace">
      {(trace) => (
        <div class="report">
          <p>
            {run.ended ? sentence(trace.summary) : "The run is under way. Changes are counted here as they end."}{" "}
            {/^https?:\/\//.test(trace.link) && <a href={trace.link} target="_blank" rel="noreferrer">Open every span in the trace viewer</a>}
          </p>
          {run.ended && <p class="advice">{trace.advice}</p>}
          {trace.bars.length > 0 && <><h2>Timeline</h2><Timeline bars={trace.bars} /></>}
          {trace.tables.map((table) => (
            <>
              <h2>{table.title}</h2>
              <div class="wide" tabIndex={0} role="group" aria-label={table.title}>
                <table>
                  <thead><tr>{table.header.map((text) => <th scope="col">{text}</th>)}</tr></thead>
                  <tbody>{table.rows.map((row) => <tr>{row.map((text) => <td>{text}</td>)}</tr>)}</tbody>
                </table>
              </div>
            </>
          ))}
        </div>
      )}
    </Loaded>
  );
}

function Timeline({ bars }: { bars: Bar[] }): VNode {
  const root = useRef<HTMLDivElement>(null);
  const timeline = useRef<ReturnType<typeof mountTimeline> | null>(null);
  useLayoutEffect(() => {
    timeline.current = mountTimeline(root.current!);
    return timeline.current.stop;
  }, []);
  useLayoutEffect(() => timeline.current?.show(bars), [bars]);
  return <div ref={root} />;
}
