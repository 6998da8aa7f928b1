// The three things that the page can do: approve, reject and cancel. Each asks first.
import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { asProblem, post, useAnswer } from "./api";
import type { Plan, Review, Run } from "./model";
import { Changes, When } from "./parts";
import { here, useParam } from "./route";
import { titleOf } from "./runs";
import { sentence } from "./words";

interface AskProps { label: string; question: string; tone: "primary" | "danger"; path: string; disabled?: boolean; children: ComponentChildren }

/** A button that opens a dialog, whose own button posts to a path. */
function Ask({ label, question, tone, path, disabled, children }: AskProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState("");
  const open = (): void => {
    setFailure("");
    dialog.current?.showModal();
  };
  const confirm = async (): Promise<void> => {
    setBusy(true);
    try {
      await post(path);
      dialog.current?.close();
    } catch (error) {
      const { kind, message } = asProblem(error);
      const unanswered = kind === "gone" || kind === "unreachable";
      setFailure(unanswered ? "No answer came, so this may or may not have been done. The run will show which, once the page is connected again." : sentence(message));
    }
    setBusy(false);
  };
  return (
    <>
      <button type="button" class={tone === "primary" ? tone : ""} disabled={disabled} onClick={open}>{label}…</button>
      <dialog ref={dialog} aria-label={question}>
        <h2>{question}</h2>
        {children}
        {failure && <p class="note bad" role="alert">{failure}</p>}
        <div class="buttons">
          <button type="button" autofocus onClick={() => dialog.current?.close()}>Go back</button>
          <button type="button" class={tone} disabled={busy || disabled} onClick={confirm}>{label}</button>
        </div>
      </dialog>
    </>
  );
}

export function Cancel({ run, path }: { run: Run; path: string }): VNode {
  return (
    <div class="buttons">
      <Ask label="Cancel run" question={`Cancel ${titleOf(run)}?`} tone="danger" path={`${path}/cancel`}>
        <p>The run starts nothing new, asks its calls in flight to stop, and ends when they have answered. What it has done is kept.</p>
      </Ask>
    </div>
  );
}

interface VerdictProps { run: Run; review: Review; path: string }

export function Verdict({ run, review, path }: VerdictProps): VNode {
  return (
    // A dialog that is open when another plan comes must not approve that one.
    <section key={review.round} class="note warn verdict" aria-label="Approval">
      <div>
        <p><strong>This plan waits for approval</strong> by a second person of team {review.teams.join(" or ")}. It expires <When time={review.expires} />.</p>
        {review.approved_by.length > 0 && <p>Approved so far by {review.approved_by.join(", ")}; another rule still lacks an approver.</p>}
        {review.own && <p>You submitted it, so you cannot approve it.</p>}
      </div>
      {!review.own && (
        <div class="buttons">
          <Ask label="Reject" question={`Reject ${titleOf(run)}?`} tone="danger" path={`${path}/reject?round=${review.round}`}>
            <p>The run ends without carrying out this plan.</p>
          </Ask>
          {review.plan > 0 ? <ApprovePlan run={run} review={review} path={path} /> : (
            <Ask label="Approve" question={`Approve ${titleOf(run)}?`} tone="danger" path={`${path}/approve?round=${review.round}`}>
              <p>The run has made no plan, so nobody can tell what it will do.</p>
            </Ask>
          )}
        </div>
      )}
    </section>
  );
}

/** Only a plan that has come whole, and is the one on show, can be approved. */
function ApprovePlan({ run, review, path }: VerdictProps): VNode {
  const plan = useAnswer<Plan>(`${path}/plan?number=${review.plan}`, { final: true }).data;
  if ((Number(useParam("plan")) || run.plans) !== review.plan) return <a href={here({ plan: review.plan, tab: "" })}>Show the plan that waits</a>;
  return (
    <Ask label="Approve" question={`Approve ${titleOf(run)}?`} tone="primary" path={`${path}/approve?round=${review.round}`} disabled={!plan}>
      {plan && <p><Changes counts={plan.counts} /></p>}
      <p>The run of {run.user} then carries out this plan, and no other. The audit trail will name you.</p>
    </Ask>
  );
}
