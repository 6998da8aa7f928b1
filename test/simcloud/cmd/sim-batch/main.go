// Command sim-batch is a batch adapter for the simulated cloud: it makes all the
// items on its standard input in one call, under the batch's key as their parent.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/flotilla-iac/flotilla/test/simcloud"
)

type input struct {
	Type     string
	Key      string
	Provider struct{ Endpoint, Region string }
	Items    []struct {
		Address string
		Values  map[string]any
	}
}

type answer struct {
	Address string `json:"address"`
	ID      string `json:"id,omitempty"`
	Error   string `json:"error,omitempty"`
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var in input
	if err := json.NewDecoder(os.Stdin).Decode(&in); err != nil {
		return err
	}
	request := simcloud.Request{Op: simcloud.Batch, Object: simcloud.Object{Type: in.Type, Parent: in.Key}}
	for _, item := range in.Items {
		request.Items = append(request.Items, simcloud.Split(in.Type, item.Values))
	}
	response, err := simcloud.NewClient(in.Provider.Endpoint, in.Provider.Region).Do(context.Background(), request)
	if err != nil {
		return err
	}
	answers := make([]answer, len(response.Items))
	for i, item := range response.Items {
		answers[i] = answer{Address: in.Items[i].Address, Error: item.Error}
		if item.Object != nil {
			answers[i].ID, answers[i].Error = item.Object.ID, ""
		}
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"items": answers})
}
