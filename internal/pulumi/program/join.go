package program

// joint runs a function once several pieces of work have all ended.
type joint struct {
	left int
	then func()
}

// join returns a joint, which must be closed when all its work has been added.
func join(then func()) *joint { return &joint{left: 1, then: then} }

// add returns the function that ends one more piece of work.
func (j *joint) add() (done func()) {
	j.left++
	return j.close
}

func (j *joint) close() {
	j.left--
	if j.left == 0 {
		j.then()
	}
}
