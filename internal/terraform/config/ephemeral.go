package config

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HasEphemeralVariables reports whether the module declares any.
func (m *Module) HasEphemeralVariables() bool {
	for _, v := range m.Variables {
		if v.Ephemeral {
			return true
		}
	}
	return false
}

// Split parts inputs into those that may be stored, and those that set the root module's
// ephemeral variables. One list after the other gives the values that the whole gives.
// TF_VAR_ variables that the module does not declare are in neither: they mean nothing
// here, and may be another configuration's secrets.
func (in Inputs) Split(root *Module) (stored, ephemeral Inputs) {
	filesMayHoldSome := root.HasEphemeralVariables()
	isEphemeral := func(name string) bool { return root.Variables[name] != nil && root.Variables[name].Ephemeral }
	for _, input := range in {
		switch v := root.Variables[input.Name]; {
		case input.Kind == FromFile && filesMayHoldSome:
			lasting, fleeting := splitFile(input, isEphemeral)
			stored = append(stored, lasting)
			ephemeral = append(ephemeral, fleeting)
		case input.Kind == FromEnv && v == nil:
		case input.Kind != FromFile && v != nil && v.Ephemeral:
			ephemeral = append(ephemeral, input)
		default:
			stored = append(stored, input)
		}
	}
	return stored, ephemeral
}

// splitFile makes two files of one's assignments. Its comments are in neither, since
// they often hold an earlier secret. A file that cannot be parsed gives two empty ones.
func splitFile(input Input, isEphemeral func(name string) bool) (stored, ephemeral Input) {
	var ignored report
	file, attrs := ignored.variablesFile(input)
	var lasting, fleeting [][]byte
	for _, attr := range attributesInOrder(attrs) {
		text := attr.Range.SliceBytes(file.Bytes)
		if isEphemeral(attr.Name) {
			fleeting = append(fleeting, text)
		} else {
			lasting = append(lasting, text)
		}
	}
	join := func(assignments [][]byte) Input {
		if file == nil {
			return Input{Kind: FromFile, Name: input.Name}
		}
		if _, native := file.Body.(*hclsyntax.Body); native {
			return Input{FromFile, input.Name, append(bytes.Join(assignments, []byte("\n")), '\n')}
		}
		return Input{FromFile, input.Name, slices.Concat([]byte("{"), bytes.Join(assignments, []byte(",")), []byte("}"))}
	}
	return join(lasting), join(fleeting)
}

// Files names the variables files among the inputs.
func (in Inputs) Files() []string {
	var names []string
	for _, input := range in {
		if input.Kind == FromFile {
			names = append(names, input.Name)
		}
	}
	return names
}
