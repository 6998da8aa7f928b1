package wire_test

import (
	"fmt"
	"log"

	"github.com/flotilla-iac/flotilla/pkg/wire"
)

func Example() {
	body, err := wire.Marshal(make([]byte, 2_500_000))
	if err != nil {
		log.Fatal(err)
	}
	frames, err := wire.Frames(wire.Message{Kind: "report", ID: 1, Body: body}, 1<<20)
	if err != nil {
		log.Fatal(err)
	}
	worker := wire.Peer{Role: wire.Worker, User: "dc1", ID: "w7"}
	fmt.Println(len(frames), "frames on", worker.Outbox("c2"))

	var a wire.Assembler
	for _, f := range frames {
		m, err := a.Add(f)
		if err != nil {
			log.Fatal(err)
		}
		if m != nil {
			var got []byte
			fmt.Println(m.Kind, wire.Unmarshal(m.Body, &got), len(got))
		}
	}
	// Output:
	// 3 frames on flotilla.from.worker.dc1.w7.c2
	// report <nil> 2500000
}
