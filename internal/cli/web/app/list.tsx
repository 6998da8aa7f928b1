// Long lists. Only the rows in sight are in the document, and the window scrolls them.
import { observeWindowOffset, observeWindowRect, Virtualizer, windowScroll } from "@tanstack/virtual-core";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useMemo, useReducer, useRef, useState } from "preact/hooks";
import { here, replace, useParam } from "./route";

interface ListProps<T> {
  items: T[];
  /** height is a guess at a row's, in pixels. Rows are measured once they are shown. */
  height: number;
  role?: "rowgroup" | "list";
  keyOf?: (item: T) => string;
  children: (item: T, index: number) => ComponentChildren;
}

export function List<T>({ items, height, role = "list", keyOf, children }: ListProps<T>): VNode {
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const [, render] = useReducer<number, void>((n) => n + 1, 0);
  const getItemKey = useMemo(() => (index: number) => keyOf?.(items[index]!) ?? index, [items]);
  const options = {
    count: items.length, estimateSize: () => height, getItemKey, overscan: 12, scrollMargin: top, onChange: () => render(),
    getScrollElement: () => window, observeElementRect: observeWindowRect, observeElementOffset: observeWindowOffset, scrollToFn: windowScroll,
    initialOffset: () => window.scrollY, initialRect: { width: window.innerWidth, height: window.innerHeight },
  };
  const [rows] = useState(() => new Virtualizer<Window, HTMLDivElement>(options));
  rows.setOptions(options);
  useLayoutEffect(() => rows._didMount(), []);
  useLayoutEffect(() => {
    rows._willUpdate();
    setTop(Math.round(box.current!.getBoundingClientRect().top + window.scrollY));
  });

  const shown = rows.getVirtualItems();
  return (
    <div ref={box} class="list" role={role} style={{ height: `${rows.getTotalSize()}px`, paddingTop: `${(shown[0]?.start ?? top) - top}px` }}>
      {shown.map(({ index, key }) => (
        <div key={String(key)} data-index={index} ref={rows.measureElement} role={role === "list" ? "listitem" : "none"}>{children(items[index]!, index)}</div>
      ))}
    </div>
  );
}

export interface Column<T> {
  label: string;
  /** width is a track of a CSS grid. */
  width: string;
  cell: (item: T) => ComponentChildren;
  /** order makes the column one to sort by. Numbers sort from the largest. */
  order?: (item: T) => string | number;
  numeric?: boolean;
}

const collator = new Intl.Collator("en", { numeric: true });

function sorted<T>(items: T[], order: Column<T>["order"], backwards: boolean): T[] {
  if (!order) return items;
  const compare = (a: string | number, b: string | number): number => (typeof a === "number" ? Number(b) - a : collator.compare(a, String(b)));
  return items.toSorted((a, b) => compare(order(a), order(b)) * (backwards ? -1 : 1));
}

export function Table<T>({ label, columns, items, keyOf }: { label: string; columns: Column<T>[]; items: T[]; keyOf?: (item: T) => string }): VNode {
  const sort = useParam("sort");
  const backwards = sort.startsWith("-");
  const by = columns.find((column) => column.label === sort.replace(/^-/, ""));
  const rows = useMemo(() => sorted(items, by?.order, backwards), [items, sort]);
  const direction = backwards === !!by?.numeric ? "ascending" : "descending";
  return (
    <div class="table" role="table" aria-label={label} aria-rowcount={rows.length + 1} style={{ "--columns": columns.map((c) => c.width).join(" ") }}>
      <div class="row head" role="row" aria-rowindex={1}>
        {columns.map((column) => (
          <div role="columnheader" class={column.numeric ? "numeric" : ""} aria-sort={column === by ? direction : undefined}>
            {column.order
              ? <button type="button" onClick={() => replace(here({ sort: column === by && !backwards ? `-${column.label}` : column.label }))}>{column.label}</button>
              : column.label}
          </div>
        ))}
      </div>
      <List items={rows} height={40} role="rowgroup" keyOf={keyOf}>
        {(item, index) => (
          <div class="row" role="row" aria-rowindex={index + 2}>
            {columns.map((column) => <div role="cell" class={column.numeric ? "numeric" : ""} data-label={column.label}>{column.cell(item)}</div>)}
          </div>
        )}
      </List>
    </div>
  );
}
