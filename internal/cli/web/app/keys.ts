// Keys that work in every view. Everything else is a link or a button, and so is reached with Tab.
import { link } from "./route";

const views: Record<string, string> = { s: "stacks", r: "runs", f: "fleet" };

/** Moves the focus to the first link or button of the next row, or of the one before. */
function step(by: 1 | -1): void {
  const target = (row: Element): HTMLElement | null => row.querySelector("a, button");
  const rows = [...document.querySelectorAll(".list > *")].filter(target);
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  const next = at >= 0 ? rows[at + by] : rows.find((row) => row.getBoundingClientRect().top >= 0);
  if (next) target(next)?.focus();
}

export function listenToKeys(): void {
  let before = "";
  document.addEventListener("keydown", (event) => {
    const { key } = event;
    const focused = document.activeElement;
    const typing = focused instanceof HTMLInputElement;
    const inList = !!focused?.closest(".list");
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const view = before === "g" && views[key];
    before = typing ? "" : key;

    if (key === "ArrowDown" && (inList || focused?.matches(".search"))) step(1);
    else if (typing) return;
    else if (view) location.hash = link(view);
    else if (key === "j") step(1);
    else if (key === "k" || (key === "ArrowUp" && inList)) step(-1);
    else if (key === "/") document.querySelector<HTMLElement>("input[type=search]")?.focus();
    else return;
    event.preventDefault();
  });
}
