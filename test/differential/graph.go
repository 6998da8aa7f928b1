package differential

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// graph maps each vertex of OpenTofu's apply graph to those that it waits for.
type graph map[string][]string

func (p *player) tracePath() string { return filepath.Join(p.scratch, "trace") }

// takeTrace reads the log of the step just played, which is empty if it applied nothing.
func (p *player) takeTrace() string {
	trace, err := os.ReadFile(p.tracePath())
	if !errors.Is(err, fs.ErrNotExist) {
		p.check(errors.Join(err, os.Remove(p.tracePath())))
	}
	return string(trace)
}

// learnOrder gives the order that OpenTofu's graph puts on the calls of a step,
// without the edges that follow from others.
func (p *player) learnOrder(g graph, plan *jsonPlan, ledger simcloud.Ledger) []edge {
	if plan == nil {
		return nil
	}
	made := lastCalls(ledger)
	if len(g) == 0 && len(ledger.Matching(simcloud.Match{})) > 0 {
		p.t.Fatal("OpenTofu made changes, but its trace shows no apply graph")
	}
	labels := map[string]string{}
	for vertex := range g {
		if name := p.callOf(vertex, plan); made[name].End != 0 {
			labels[vertex] = name
		}
	}
	order := g.order(labels)
	for _, fact := range orderFacts(order, ledger) {
		if !strings.HasPrefix(fact, "orders") {
			p.t.Fatalf("OpenTofu %s, against its own graph; are two objects named alike?\n%s", fact, ledger)
		}
	}
	return order
}

// applyGraph reads the last graph that was logged before the apply began.
func applyGraph(trace string) graph {
	trace, _, applied := strings.Cut(trace, "Starting graph walk: walkApply")
	if !applied {
		trace, _, applied = strings.Cut(trace, "Starting graph walk: walkDestroy")
	}
	const heading = "with new graph:\n"
	start := strings.LastIndex(trace, heading)
	if !applied || start < 0 {
		return nil
	}
	g := graph{}
	var vertex string
	for line := range strings.Lines(trace[start+len(heading):]) {
		name, _, ok := strings.Cut(line, " - *")
		switch {
		case !strings.HasPrefix(line, "  "):
			return g
		case ok && strings.HasPrefix(name, "    "):
			g[vertex] = append(g[vertex], strings.TrimSpace(name))
		case ok:
			vertex = strings.TrimSpace(name)
			g[vertex] = nil
		}
	}
	return g
}

var destroyVertex = regexp.MustCompile(`^(.*) \(destroy(?: deposed (\w+))?\)$`)

// callOf gives the label of the call that a vertex would make, if any.
func (p *player) callOf(vertex string, plan *jsonPlan) string {
	find := func(address, deposed string) int {
		return slices.IndexFunc(plan.Resources, func(r resourceChange) bool {
			return r.Address == address && r.Deposed == deposed && strings.HasPrefix(r.Type, "sim")
		})
	}
	if m := destroyVertex.FindStringSubmatch(vertex); m != nil {
		i := find(m[1], m[2])
		if i < 0 {
			i = find(m[1], "") // it is deposed by this very apply
		}
		if i < 0 {
			return ""
		}
		return "delete " + p.identity(plan.Resources[i].Change.Before).ID
	}
	i := find(vertex, "")
	if i < 0 {
		return ""
	}
	r := plan.Resources[i]
	after := p.identity(r.Change.After)
	switch action := r.Change.action(); {
	case strings.Contains(action, "create"):
		return "create " + after.Name
	case action == "update":
		return "update " + after.ID
	case action == "read" && r.Type == "sim_thing":
		return "lookup " + after.Name
	case action == "read":
		return "echo " + after.Name
	}
	return ""
}

// order is the transitive reduction of the graph among the labelled vertices.
func (g graph) order(labels map[string]string) []edge {
	reached := map[string]map[string]bool{}
	var order []edge
	for vertex, then := range labels {
		earlier := g.before(vertex, reached)
		direct := maps.Clone(earlier)
		for other := range earlier {
			if labels[other] != "" {
				maps.DeleteFunc(direct, func(v string, _ bool) bool { return g.before(other, reached)[v] })
			}
		}
		for other := range direct {
			if first := labels[other]; first != "" {
				order = append(order, edge{first, then})
			}
		}
	}
	slices.SortFunc(order, func(a, b edge) int { return strings.Compare(a.first+"\n"+a.then, b.first+"\n"+b.then) })
	return order
}

// before gives all that a vertex waits for, at any distance.
func (g graph) before(vertex string, reached map[string]map[string]bool) map[string]bool {
	if known, ok := reached[vertex]; ok {
		return known
	}
	all := map[string]bool{}
	reached[vertex] = all
	for _, next := range g[vertex] {
		all[next] = true
		maps.Copy(all, g.before(next, reached))
	}
	return all
}
