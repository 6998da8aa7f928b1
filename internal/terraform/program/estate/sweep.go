package estate

import "slices"

// sweep gives stacks a turn each, no more than the estate's width at once, and each when those
// that it waits for have had theirs. A turn that has found more to wait for asks to go again.
func (e *estate) sweep(queue []*stack, waitsFor func(*stack) []*stack, turn func(s *stack, end func(again bool)), done func()) {
	open := map[*stack]bool{}
	for _, s := range queue {
		open[s] = true
	}
	ready := func(s *stack) bool {
		return !slices.ContainsFunc(waitsFor(s), func(other *stack) bool { return open[other] })
	}
	running := 0
	var fill func()
	start := func(s *stack) {
		running++
		turn(s, func(again bool) {
			// A turn may end at once, and must not start the next from within.
			e.host.After(0, func() {
				running--
				open[s] = again
				if again {
					queue = slices.Insert(queue, 0, s)
				}
				fill()
			})
		})
	}
	fill = func() {
		for running < max(e.Width, 1) && !e.host.Cancelled() {
			i := slices.IndexFunc(queue, ready)
			if i < 0 {
				break
			}
			s := queue[i]
			queue = slices.Delete(queue, i, i+1)
			start(s)
		}
		if running == 0 {
			done()
		}
	}
	fill()
}
