package differential

import (
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

// label names a call within a step. Two objects of one name, as in a replacement,
// are told apart by the id.
func label(c simcloud.Call) string {
	switch c.Op {
	case simcloud.Read, simcloud.Update, simcloud.Delete:
		return string(c.Op) + " " + c.ID
	default:
		return string(c.Op) + " " + c.Name
	}
}

// callFacts lists every change, and which reads were made but not how often. How
// far a failing plan gets with its reads is an engine's own affair.
func callFacts(ledger simcloud.Ledger, withReads bool) []string {
	var facts []string
	for _, c := range ledger {
		fact := "calls " + label(c) + field("private", c.Private) + field("error", c.Error)
		if c.Region != "default" {
			fact += field("region", c.Region)
		}
		if c.Op.Changes() || withReads && c.Op != simcloud.Configure && !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	slices.Sort(facts)
	return facts
}

// edge says that one call ends before another starts.
type edge struct{ first, then string }

func parseOrder(facts []string) []edge {
	var order []edge
	for _, fact := range facts {
		if pair, ok := strings.CutPrefix(fact, "orders "); ok {
			first, then, _ := strings.Cut(pair, " < ")
			order = append(order, edge{first, then})
		}
	}
	return order
}

// lastCalls finds the calls of an apply by label: any earlier one was the plan's.
func lastCalls(ledger simcloud.Ledger) map[string]simcloud.Call {
	calls := map[string]simcloud.Call{}
	for _, c := range ledger {
		calls[label(c)] = c
	}
	return calls
}

// orderFacts says of each edge whether the ledger obeys it.
func orderFacts(order []edge, ledger simcloud.Ledger) []string {
	calls := lastCalls(ledger)
	facts := make([]string, len(order))
	for i, e := range order {
		verb := "does not order "
		if calls[e.first].Before(calls[e.then]) {
			verb = "orders "
		}
		facts[i] = verb + e.first + " < " + e.then
	}
	return facts
}

// slowDown delays the calls that others must wait for, each by its own amount, so
// that an engine that lacks an edge is unlikely to obey it by luck.
func slowDown(cloud *simcloud.Cloud, order []edge) (restore func()) {
	var slowed []simcloud.Match
	for _, e := range order {
		op, name, _ := strings.Cut(e.first, " ")
		m := simcloud.Match{Op: simcloud.Op(op), Name: name}
		if m.Op == simcloud.Update || m.Op == simcloud.Delete {
			m.Name = name[:max(0, strings.LastIndexByte(name, '-'))]
		}
		cloud.Delay(m, time.Duration(20+crc32.ChecksumIEEE([]byte(e.first))%40)*time.Millisecond)
		slowed = append(slowed, m)
	}
	return func() {
		for _, m := range slowed {
			cloud.Delay(m, 0)
		}
	}
}
