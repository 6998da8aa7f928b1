// Package dag is a dependency graph that may grow while it is being worked off,
// and the queue of its ready nodes. It has no I/O and no clock, and is not safe
// for concurrent use.
//
// A node is added, given the nodes it needs, and released. It is ready once it
// is released and all that it needs is done. Every operation but Rank and Cycle
// costs time in proportion to the edges it touches. To make N nodes wait for M
// others, put one node between them: that takes N+M edges, not N×M.
package dag

import "container/heap"

// ID names a node. IDs count up from 0 in the order of Add.
type ID int32

type stage uint8

const (
	held stage = iota
	waiting
	queued
	running
	done
	failed
)

type node[T any] struct {
	value      T
	dependents []ID
	unmet      int32
	stage      stage
	// doomed says that something the node needs has failed.
	doomed bool
	cost   int
	rank   int
}

// Graph holds nodes that carry a T. The zero value is an empty graph.
type Graph[T any] struct {
	nodes []node[T]
	ready readyQueue
	open  int
}

// Add makes a node that stays out of the queue until Release. cost is its own
// share of the work, in any unit; see Rank.
func (g *Graph[T]) Add(value T, cost int) ID {
	g.nodes = append(g.nodes, node[T]{value: value, cost: cost, rank: cost})
	g.open++
	return ID(len(g.nodes) - 1)
}

// Value returns what the node carries.
func (g *Graph[T]) Value(n ID) T { return g.nodes[n].value }

// Open counts the nodes that are neither done nor failed.
func (g *Graph[T]) Open() int { return g.open }

// Need makes n wait for dep, which may be at any stage. It panics unless n is
// still unreleased.
func (g *Graph[T]) Need(n, dep ID) {
	g.expect(n, held, "Need on a node that was already released")
	switch d := &g.nodes[dep]; d.stage {
	case done:
	case failed:
		g.nodes[n].doomed = true
	default:
		d.dependents = append(d.dependents, n)
		g.nodes[n].unmet++
	}
}

// Release lets n become ready. If something that n needs has already failed, n
// fails instead, and Release returns it with the nodes that fail because of it.
func (g *Graph[T]) Release(n ID) (skipped []ID) {
	g.expect(n, held, "Release of a node that was already released")
	g.nodes[n].stage = waiting
	if g.nodes[n].doomed {
		return g.fail(n)
	}
	g.offer(n)
	return nil
}

// Next takes the ready node with the most work behind it, and the oldest among
// equals. It reports false if none is ready.
func (g *Graph[T]) Next() (ID, bool) {
	if len(g.ready) == 0 {
		return 0, false
	}
	n := heap.Pop(&g.ready).(entry).id
	g.nodes[n].stage = running
	return n, true
}

// Hold takes back a node that Next gave out, so that it can be given more to
// wait for and be released again. This is how a node expands into others.
func (g *Graph[T]) Hold(n ID) {
	g.expect(n, running, "Hold of a node that is not running")
	g.nodes[n].stage = held
}

// Done ends a node that Next gave out, and queues the nodes that it makes ready.
func (g *Graph[T]) Done(n ID) {
	g.expect(n, running, "Done of a node that is not running")
	for _, d := range g.end(n, done) {
		g.nodes[d].unmet--
		g.offer(d)
	}
}

// Fail ends a node that Next gave out, and returns the released nodes that can
// now never run. They count as failed too.
func (g *Graph[T]) Fail(n ID) (skipped []ID) {
	g.expect(n, running, "Fail of a node that is not running")
	return g.fail(n)[1:]
}

func (g *Graph[T]) fail(n ID) []ID {
	g.nodes[n].stage = failed
	all := []ID{n}
	for i := 0; i < len(all); i++ {
		for _, d := range g.end(all[i], failed) {
			g.nodes[d].doomed = true
			if g.nodes[d].stage == waiting {
				g.nodes[d].stage = failed
				all = append(all, d)
			}
		}
	}
	return all
}

func (g *Graph[T]) end(n ID, s stage) []ID {
	nd := &g.nodes[n]
	dependents := nd.dependents
	nd.stage, nd.dependents = s, nil
	g.open--
	return dependents
}

func (g *Graph[T]) offer(n ID) {
	if nd := &g.nodes[n]; nd.stage == waiting && nd.unmet == 0 {
		nd.stage = queued
		heap.Push(&g.ready, entry{id: n, rank: nd.rank})
	}
}

func (g *Graph[T]) expect(n ID, s stage, misuse string) {
	if g.nodes[n].stage != s {
		panic("dag: " + misuse)
	}
}

type entry struct {
	id   ID
	rank int
}

type readyQueue []entry

func (q readyQueue) Len() int      { return len(q) }
func (q readyQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *readyQueue) Push(x any)   { *q = append(*q, x.(entry)) }

func (q readyQueue) Less(i, j int) bool {
	if q[i].rank != q[j].rank {
		return q[i].rank > q[j].rank
	}
	return q[i].id < q[j].id
}

func (q *readyQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
