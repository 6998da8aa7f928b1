package record

import (
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/urn"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// Rename returns a stack's records and pending creates as they are under another name.
// Like Pulumi it leaves alone a URN that a property holds as plain text.
func Rename(stack engine.Snapshot, from, to Name) (renamed engine.Snapshot, err error) {
	r := renamer{from: from, to: to}
	renamed.Records = make(map[string][]byte, len(stack.Records))
	for key, data := range stack.Records {
		if IsResourceKey(key) {
			resource, err := Decode[Resource](data)
			if err != nil {
				return renamed, fmt.Errorf("reading record %q: %w", key, err)
			}
			r.resource(resource)
			key = resource.Key()
			data = Encode(resource)
		}
		renamed.Records[key] = data
	}
	for _, p := range stack.Pending {
		resource := FromPending(p)
		r.resource(resource)
		p.Address = resource.URN
		p.Holds = resource.Holds()
		renamed.Pending = append(renamed.Pending, p)
	}
	return renamed, nil
}

type renamer struct{ from, to Name }

// text renames a URN or a reference to a provider, and leaves anything else.
func (r renamer) text(text string) string {
	if text == urn.Root(r.from.Stack, r.from.Project) {
		return urn.Root(r.to.Stack, r.to.Project)
	}
	start := func(n Name) string { return "urn:pulumi:" + n.Stack + "::" + n.Project + "::" }
	if rest, ours := strings.CutPrefix(text, start(r.from)); ours {
		return start(r.to) + rest
	}
	return text
}

func (r renamer) resource(resource *Resource) {
	for _, field := range []*string{&resource.URN, &resource.Parent, &resource.Provider, &resource.DeletedWith, &resource.MadeBy} {
		*field = r.text(*field)
	}
	lists := [][]string{resource.Dependencies, resource.Aliases}
	for _, p := range resource.Sources {
		lists = append(lists, p.URNs)
	}
	for _, list := range lists {
		for i := range list {
			list[i] = r.text(list[i])
		}
	}
	resource.Foreign = value.RewriteMap(resource.Foreign, func(v any) any {
		if text, ok := v.(string); ok {
			return r.text(text)
		}
		return v
	})
	resource.Inputs = value.RewriteMap(resource.Inputs, r.reference)
	resource.Outputs = value.RewriteMap(resource.Outputs, r.reference)
}

func (r renamer) reference(v any) any {
	if m, _ := v.(value.Map); value.Sig(v) == value.SigReference {
		return value.With(m, value.Map{"urn": r.text(value.Text(m, "urn"))})
	}
	return v
}
