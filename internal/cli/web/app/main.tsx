// The page's frame: the bar, what is said when the connection fails, and which view is shown.
import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { outage, takeToken, useAnswer } from "./api";
import { FleetView } from "./fleet";
import { listenToKeys } from "./keys";
import type { Session } from "./model";
import { Empty, Heading } from "./parts";
import { link, replace, route, type Route } from "./route";
import { RunView } from "./run";
import { RunsView } from "./runs";
import { StackView } from "./stack";
import { StacksView } from "./stacks";

function View({ view, name, session }: Route & { session?: Session }): VNode {
  const [fault] = useErrorBoundary();
  if (fault) return <Empty title="This view has failed">{String(fault)}. Load the page again; nothing on the fleet has been changed.</Empty>;
  if (view === "stacks") return name ? <StackView name={name} /> : <StacksView />;
  if (view === "runs") return name ? <RunView id={name} /> : <RunsView />;
  if (view === "fleet") return <FleetView embedded={!!session?.embedded} />;
  return <><Heading title="No such view" /><Empty title="This link leads nowhere"><a href={link("stacks")}>Go to the stacks</a></Empty></>;
}

function Locked(): VNode {
  return (
    <div class="empty">
      <h2>This page needs its token</h2>
      <p>Open the link that <code>flotilla ui</code> has printed, or paste it here. Each start of the command makes a new one.</p>
      <input type="password" aria-label="The link that flotilla ui has printed" placeholder="Paste the link" autocomplete="off" onInput={(event) => void takeToken(event.currentTarget.value)} />
    </div>
  );
}

const outages = {
  gone: <><strong>Disconnected.</strong> The <code>flotilla ui</code> command does not answer; start it again. What is shown may be out of date. Runs go on without this page.</>,
  unreachable: <><strong>The fleet does not answer.</strong> Check that NATS, etcd and a coordinator are running. What is shown may be out of date, and the page keeps trying.</>,
};

const THEME = "flotilla-theme";
const themes = ["auto", "light", "dark"];

function Theme(): VNode {
  const [theme, setTheme] = useState(localStorage.getItem(THEME) ?? "auto");
  useEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(THEME, theme);
    // Has a timeline drawn again.
    window.dispatchEvent(new Event("resize"));
  }, [theme]);
  return <button type="button" class="quiet" onClick={() => setTheme(themes[(themes.indexOf(theme) + 1) % themes.length]!)}>Theme: {theme}</button>;
}

function Page(): VNode {
  const at = route.use();
  const trouble = outage.use();
  const session = useAnswer<Session>("session", { final: trouble !== "token" }).data;
  const main = useRef<HTMLElement>(null);
  const place = `${at.view}/${at.name}`;
  useLayoutEffect(() => {
    window.scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [place]);

  return (
    <>
      <header>
        <a class="brand" href={link("stacks")}><img src="icon.svg" alt="" width="22" height="22" />Flotilla</a>
        <nav aria-label="Views">
          {["Stacks", "Runs", "Fleet"].map((name) => <a href={link(name.toLowerCase())} aria-current={at.view === name.toLowerCase() ? "page" : undefined}>{name}</a>)}
        </nav>
        {session && <span class="place" title={session.place}>{session.embedded ? session.place : `${session.user} at ${session.place}`}</span>}
        <Theme />
      </header>
      <div class="outage" role="alert">{trouble && trouble !== "token" && <p>{outages[trouble]}</p>}</div>
      <main ref={main} tabIndex={-1}>{trouble === "token" ? <Locked /> : <View key={place} {...at} session={session} />}</main>
      <footer>
        <span>Keys: <kbd>/</kbd> search, <kbd>j</kbd> <kbd>k</kbd> rows, <kbd>g</kbd> then <kbd>s</kbd> <kbd>r</kbd> <kbd>f</kbd> views</span>
        <span>Flotilla {session?.version} · <a href="licences.txt">Licences</a></span>
      </footer>
    </>
  );
}

/** Takes the token out of the address, where it would be copied along with a view's link. */
async function enter(): Promise<void> {
  if (await takeToken(location.hash)) replace(link("stacks"));
}

window.addEventListener("hashchange", enter);
await enter();
listenToKeys();
render(<Page />, document.getElementById("app")!);
