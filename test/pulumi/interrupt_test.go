package pulumi

import "testing"

func TestAnInterruptCancelsTheProviders(t *testing.T) {
	s := start(t, "thing named stall=partial\nthing unnamed stall=silent")
	up := s.Start("up", "--yes", "--skip-preview")
	s.await("named-1")
	s.await("unnamed-1")
	up.Interrupt()
	up.Wait().Exits(1)
	s.Flotilla("state", "list").OK().Says(thingURN("named")).Omits(thingURN("unnamed"))
	s.Flotilla("state", "pending").OK().Says(thingURN("unnamed")).Omits(thingURN("named"))
}
