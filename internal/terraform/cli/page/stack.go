// Package page reads Terraform's stacks and runs for the web page.
package page

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/cli/web/content"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
	"github.com/flotilla-iac/flotilla/internal/terraform/messages/job"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Language returns Terraform's part of the page.
func Language() content.Language {
	return content.Language{
		ResourceKeys: tfstate.ObjectPrefixes(),
		Stack:        readStack,
		Readers:      map[string]content.Reader{job.Language: readMessage, job.EstateLanguage: readNews},
	}
}

func readStack(records map[string][]byte) (*content.Stack, error) {
	for key := range records {
		if key != tfstate.MetaKey && key != tfstate.ChecksKey && !tfstate.IsObjectKey(key) && !tfstate.IsOutputKey(key) {
			return nil, nil
		}
	}
	state, err := tfstate.FromRecords(records)
	if err != nil {
		return nil, err
	}
	stack := &content.Stack{}
	for _, o := range state.Objects {
		stack.Resources = append(stack.Resources, content.Resource{Address: o.Address.String(), Type: o.Address.Resource.Type, ID: shownID(o), Notes: notes(o)})
	}
	for _, o := range state.Outputs {
		output := content.Output{Name: o.Name, Value: content.Hidden, Sensitive: o.Sensitive}
		if !o.Sensitive {
			var text bytes.Buffer
			if err := json.Indent(&text, o.JSON, "", "  "); err != nil {
				return nil, err
			}
			output.Value = htmlEscapes.Replace(text.String())
		}
		stack.Outputs = append(stack.Outputs, output)
	}
	return stack, nil
}

func notes(o *tfstate.Object) (notes []string) {
	if o.Address.Resource.Mode == addrs.Data {
		notes = append(notes, "data")
	}
	if o.Tainted {
		notes = append(notes, "tainted")
	}
	if o.Deposed != "" {
		notes = append(notes, "deposed "+o.Deposed)
	}
	return notes
}

// shownID gives an object's id, unless that is sensitive or holds something that is.
// Providers often make an id out of arguments.
func shownID(o *tfstate.Object) string {
	var attributes map[string]any
	if json.Unmarshal(o.Attributes, &attributes) != nil {
		return ""
	}
	id, _ := attributes["id"].(string)
	for _, path := range o.Sensitive {
		if len(path) == 0 || holds(id, attributes[path[0].Name]) {
			return content.Hidden
		}
	}
	return id
}

// holds reports whether a text holds any string or number of a JSON value.
func holds(text string, value any) bool {
	switch value := value.(type) {
	case string:
		return value != "" && strings.Contains(text, value)
	case float64:
		return strings.Contains(text, strconv.FormatFloat(value, 'f', -1, 64))
	case []any:
		return slices.ContainsFunc(value, func(part any) bool { return holds(text, part) })
	case map[string]any:
		return holds(text, slices.Collect(maps.Values(value)))
	}
	return false
}

// htmlEscapes undoes those of stored JSON. The first pair keeps an escaped backslash whole.
var htmlEscapes = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
