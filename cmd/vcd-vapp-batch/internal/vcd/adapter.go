// Package vcd is the batch adapter for VMware Cloud Director: it makes many
// vcd_vapp_vm resources with one recomposeVApp call.
//
// It answers with an id only for a VM that it has seen whole, and with an error
// only for one that it knows was not made. Of any other it says nothing, which
// leaves that create pending.
package vcd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// Adapter runs batches.
type Adapter struct {
	// Getenv gives the VCD_ variables that stand in for the provider's arguments.
	Getenv func(string) string
	// Log is told why a VM got no answer.
	Log io.Writer
	// Poll is the time between looks at a task; one second if it is zero.
	Poll time.Duration
}

type input struct {
	Type     string
	Provider settings
	Items    []*item
}

type item struct {
	Address string
	Values  vm

	id, refusal string
}

type answer struct {
	Address string `json:"address"`
	ID      string `json:"id,omitempty"`
	Error   string `json:"error,omitempty"`
}

// place names a vApp.
type place struct{ org, vdc, vApp string }

// Run reads one batch and writes the answers. It fails only if it cannot do either.
func (a Adapter) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	var in input
	if err := json.NewDecoder(stdin).Decode(&in); err != nil {
		return fmt.Errorf("reading the batch: %w", err)
	}
	in.Items = slices.DeleteFunc(in.Items, func(it *item) bool { return it == nil })
	if err := a.create(ctx, in); err != nil {
		refuse(in.Items, err)
	}
	answers := []answer{}
	for _, it := range in.Items {
		if it.id != "" || it.refusal != "" {
			answers = append(answers, answer{it.Address, it.id, it.refusal})
		}
	}
	return json.NewEncoder(stdout).Encode(map[string]any{"items": answers})
}

func refuse(items []*item, why error) {
	for _, it := range items {
		it.refusal = cmp.Or(it.refusal, why.Error())
	}
}

// create returns an error only before it has asked for anything to be made.
func (a Adapter) create(ctx context.Context, in input) error {
	if in.Type != "vcd_vapp_vm" {
		return fmt.Errorf("vcd-vapp-batch makes only vcd_vapp_vm, not %q", in.Type)
	}
	s := in.Provider.withEnvironment(a.Getenv)
	c, err := newClient(s, cmp.Or(a.Poll, time.Second))
	if err != nil {
		return err
	}
	if err := c.login(ctx); err != nil {
		return fmt.Errorf("logging in to Cloud Director: %w", err)
	}
	defer c.logout(ctx)

	// A policy's key may be no more than the vApp's name, which VDCs can share.
	var places []place
	groups := map[place][]*item{}
	for _, it := range in.Items {
		at := place{cmp.Or(it.Values.Org, s.Org), cmp.Or(it.Values.VDC, s.VDC), it.Values.VAppName}
		if groups[at] == nil {
			places = append(places, at)
		}
		groups[at] = append(groups[at], it)
	}
	for _, at := range places {
		r := recomposition{client: c, place: at, log: a.Log, found: map[string]string{}}
		if err := r.run(ctx, groups[at]); err != nil {
			refuse(groups[at], err)
		}
	}
	return nil
}

// importID is what the provider imports a VM by.
func (p place) importID(name, separator string) (string, error) {
	parts := []string{p.org, p.vdc, p.vApp, name}
	for _, part := range parts {
		if strings.Contains(part, separator) {
			return "", fmt.Errorf("the VM could not be imported, because %q holds %q; give the provider another import_separator", part, separator)
		}
	}
	return strings.Join(parts, separator), nil
}
