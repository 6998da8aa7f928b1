package releases

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/store/journal"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

// bodies are the types of all requests and answers, by the names in the fixtures.
var bodies = map[string]any{
	"orders": messages.Orders{}, "report": messages.Report{}, "late": messages.Late{}, "locate": messages.Locate{},
	"start": messages.Start{}, "follow": messages.Follow{}, "answer": messages.Answer{}, "stop": messages.Stop{},
	"read-state": messages.ReadState{}, "write-state": messages.WriteState{}, "query": messages.Query{},
	"enlist": messages.Enlist{}, "renew": messages.Renew{}, "files": files.Request{},

	"Location": messages.Location{}, "News": messages.News{}, "Snapshot": engine.Snapshot{}, "Run": journal.Run{},
	"Version": journal.Version{}, "Lock": messages.Lock{}, "Entry": journal.Entry{}, "Response": files.Response{},
	"BatchJob": messages.BatchJob{}, "BatchAnswers": messages.BatchAnswers{},
}

// Every field of every recorded message must come through decoding.
func TestMessages(t *testing.T) {
	for _, file := range fixtures(t, "messages.json", func(file string) { recordMessages(t, file) }) {
		text, err := os.ReadFile(file)
		check(t, err)
		var frames map[string][]byte
		check(t, json.Unmarshal(text, &frames))
		for name, frame := range frames {
			m, err := new(wire.Assembler).Add(frame)
			check(t, err)
			body := reflect.New(reflect.TypeOf(bodies[name])).Interface()
			check(t, wire.Unmarshal(m.Body, body))
			again, err := wire.Marshal(body)
			check(t, err)
			var then, now any
			check(t, wire.Unmarshal(m.Body, &then))
			check(t, wire.Unmarshal(again, &now))
			if request, ok := body.(interface{ Kind() string }); ok && request.Kind() != m.Kind || !within(then, now) {
				t.Errorf("%s: %s was\n%v\nand is now read as\n%v", file, name, then, now)
			}
		}
	}
}

func recordMessages(t *testing.T, file string) {
	frames := map[string][]byte{}
	for name, zero := range bodies {
		value := reflect.New(reflect.TypeOf(zero))
		fill(value.Elem())
		body, err := wire.Marshal(value.Interface())
		check(t, err)
		one, err := wire.Frames(wire.Message{Kind: name, ID: 1, From: "sender", Trace: "trace", Body: body}, 1<<20)
		check(t, err)
		frames[name] = one[0]
	}
	text, err := json.MarshalIndent(frames, "", "  ")
	check(t, err)
	check(t, os.WriteFile(file, append(text, '\n'), 0o644))
}

// fill gives every field a value, so that none is left out of the encoding.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1e9, 0)))
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), element)
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field)
			}
		}
	}
}

// within reports whether now has all that then has; it may have further fields.
func within(then, now any) bool {
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range then {
			if !within(value, now[key]) {
				return false
			}
		}
		return true
	case []any:
		now, _ := now.([]any)
		return len(now) == len(then) && within(then[0], now[0])
	}
	return fmt.Sprint(then) == fmt.Sprint(now)
}
