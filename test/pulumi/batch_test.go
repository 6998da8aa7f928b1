package pulumi

import (
	"fmt"
	"testing"
)

func TestABatchsObjectThatDiffersIsNeverDeleted(t *testing.T) {
	s := start(t, "thing a fixed=wanted")
	s.Write("adapter", `#!/bin/sh
address=$(sed 's/.*"address": *"\([^"]*\)".*/\1/')
mkdir -p "$TOY_CLOUD/objects" "$TOY_CLOUD/ids/batched"
echo '{"fixed": "made", "born": "in a batch"}' >"$TOY_CLOUD/objects/batched"
echo "{\"items\": [{\"address\": \"$address\", \"id\": \"batched\"}]}"
`)
	s.Write("flotilla.hcl", fmt.Sprintf("batch \"x\" {\n types = [\"toy:index:Thing\"]\n command = [%q]\n}\n", s.Path("adapter")))
	for range 2 {
		s.up().Exits(1).Says("cannot mend: fixed", "stays pending")
		s.has("batched")
	}
	s.with("thing a fixed=made").up().OK()
	s.has("batched")
	s.unchanged()
}
