package schedule

// window is how many parts of one task may be open at once. It is more than a
// fleet works on, and keeps the requests for a huge resource out of memory.
const window = 1024

// Spread does a task in n parts, and calls end when all have ended. A part ends
// by calling done, at once or later. One that fails does not stop the others.
func Spread(n int, part func(i int, done func(ok bool)), end func(ok bool)) {
	next, open, filling, succeeded := 0, 0, false, true
	var fill func()
	done := func(ok bool) {
		open, succeeded = open-1, succeeded && ok
		fill()
	}
	fill = func() {
		if filling {
			return
		}
		filling = true
		for next < n && open < window {
			next, open = next+1, open+1
			part(next-1, done)
		}
		if filling = false; open == 0 {
			end(succeeded)
		}
	}
	fill()
}
