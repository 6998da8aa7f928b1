package command

// TakeInterrupts hands the user's Ctrl-C to a command that decides for itself what each
// means. Until release is called, they do not end its context.
func (e *Env) TakeInterrupts() (interrupts <-chan struct{}, release func()) {
	taken := make(chan struct{}, 2)
	e.run.Store(&taken)
	return taken, func() { e.run.Store(nil) }
}
