package batch

import (
	"maps"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
)

func TestOnlyClearAnswersCount(t *testing.T) {
	got, err := parse([]byte(`{"items": [
		{"address": "made", "id": "1"}, {"address": "refused", "error": "no room"}, {"address": "both", "id": "2", "error": "?"},
		{"address": "twice", "id": "3"}, {"address": "twice", "id": "4"}, {"address": "twin1", "id": "5"}, {"address": "twin2", "id": "5"}]}`))
	if want := (messages.BatchAnswers{"made": {ID: "1"}, "refused": {Error: "no room"}}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v; error %v", got, err)
	}
	for _, nonsense := range []string{"", "done!", `{"items": [{"address": "made", "id": "1"}`, `{"items": 3}`} {
		if got, err := parse([]byte(nonsense)); err == nil || len(got) > 0 {
			t.Errorf("%q gave %v", nonsense, got)
		}
	}
}
