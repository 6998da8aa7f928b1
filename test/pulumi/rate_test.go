package pulumi

import "testing"

func TestARateCoversCreatesAndRefreshes(t *testing.T) {
	s := start(t, "thing a value=x\nthing b value=x\nthing c value=x")
	s.Write("flotilla.hcl", "rate \"api\" {\n types = [\"toy:*\"]\n key = self.value\n per_second = 2\n}\n")
	s.up().OK().Says("waiting for rate api x")
	s.Flotilla("refresh", "--yes", "--skip-preview").OK().Says("waiting for rate api x")
	s.unchanged()
}
