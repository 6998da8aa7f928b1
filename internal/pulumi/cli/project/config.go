package project

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/task"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// Decrypter opens a secret. It is called only if there is one.
type Decrypter func(ciphertext string) (string, error)

func entries(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
			if key, node := mapping.Content[i], resolved(mapping.Content[i+1]); key.Tag != "!!merge" && !yield(key, node) {
				return
			}
		}
		// What a merge key brings in comes last, and so loses to the mapping's own.
		merged := field(mapping, "<<")
		if merged == nil {
			return
		}
		sources := []*yaml.Node{merged}
		if merged.Kind == yaml.SequenceNode {
			sources = merged.Content
		}
		for _, source := range sources {
			for key, node := range entries(resolved(source)) {
				if !yield(key, node) {
					return
				}
			}
		}
	}
}

// Values returns what the file itself sets, by qualified key. A value is text, or a list or map of anything.
func (s *StackFile) Values(decrypt Decrypter) (value.Map, error) {
	if node := field(s.root(), "environment"); node != nil && (len(node.Content) > 0 || node.Tag == "!!str") {
		return nil, fault(s.Path, node, "Environments are not supported", "`environment` needs Pulumi ESC. Put the values under `config`.")
	}
	values := value.Map{}
	for name, node := range entries(field(s.root(), "config")) {
		if err := add(values, s.Path, Qualify(s.project, name.Value), node, decrypt); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// add gives a key the value of a node in a file, unless it has one.
func add(values value.Map, file, key string, node *yaml.Node, decrypt Decrypter) error {
	if _, given := values[key]; given {
		return nil
	}
	v, err := convert(node, decrypt)
	if err != nil {
		return fault(file, node, "The configuration cannot be read", "%s: %v", key, err)
	}
	if node.Kind == yaml.ScalarNode && v != nil && node.Tag != "!!binary" {
		v = node.Value
	}
	values[key] = v
	return nil
}

// Values returns the configuration by qualified key: the stack's, over the project's defaults.
func (f *File) Values(s *StackFile, decrypt Decrypter) (value.Map, error) {
	values, err := s.Values(decrypt)
	if err != nil {
		return nil, err
	}
	if err := f.Config.Decode(new(any)); err != nil {
		return nil, fault(f.Base, &f.Config, "The configuration cannot be read", "%v", err)
	}
	for name, node := range entries(&f.Config) {
		key := Qualify(f.Name, name.Value)
		if isDeclaration(node) {
			node = cmp.Or(field(node, "value"), field(node, "default"))
		}
		if node == nil {
			continue
		}
		if err := add(values, f.Base, key, node, decrypt); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func isDeclaration(node *yaml.Node) bool {
	return slices.ContainsFunc([]string{"type", "default", "value", "secret", "description"}, func(k string) bool { return field(node, k) != nil })
}

func convert(node *yaml.Node, decrypt Decrypter) (v any, err error) {
	switch {
	case isSecure(node):
		text, err := decrypt(field(node, "secure").Value)
		return value.Secret(text), err
	case node.Kind == yaml.MappingNode:
		m := value.Map{}
		for key, element := range entries(node) {
			if _, given := m[key.Value]; !given && err == nil {
				m[key.Value], err = convert(element, decrypt)
			}
		}
		return m, err
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = convert(resolved(node.Content[i]), decrypt)
		}
		return list, err
	case node.ShortTag() == "!!timestamp":
		return node.Value, nil
	}
	err = node.Decode(&v)
	return v, err
}

// Flatten gives a value as a program receives it: text, with lists and maps as JSON.
func Flatten(v any) (string, error) {
	switch v := value.RevealAll(value.Map{"": v})[""].(type) {
	case nil:
		return "", nil
	case string:
		return v, nil
	default:
		data, err := json.Marshal(v)
		return string(data), err
	}
}

// Configure checks values against what the project declares, and gives them to a run.
func (f *File) Configure(p *task.Project, values value.Map) (err error) {
	for name, node := range entries(&f.Config) {
		key := Qualify(f.Name, name.Value)
		v, given := values[key]
		if !given {
			return fault(f.Base, name, "A configuration value is missing", "the stack %s does not set %s. Run `flotilla config set %s VALUE`.", p.Stack, key, name.Value)
		}
		if secret := field(node, "secret"); secret != nil && secret.Value == "true" && !value.HasSecret(v) {
			return fault(f.Base, name, "A configuration value must be secret", "run `flotilla config set -secret %s VALUE`.", name.Value)
		}
	}
	p.Config, p.Secrets = map[string]string{}, value.Map{}
	for _, key := range value.Keys(values) {
		if p.Config[key], err = Flatten(values[key]); err != nil {
			return fmt.Errorf("the configuration value %s: %w", key, err)
		}
		if value.HasSecret(values[key]) {
			p.SecretKeys, p.Secrets[key] = append(p.SecretKeys, key), values[key]
		}
	}
	if text := p.Config["pulumi:disable-default-providers"]; text != "" && json.Unmarshal([]byte(text), new([]string)) != nil {
		return fmt.Errorf("pulumi:disable-default-providers must be a list of packages, and is %s", text)
	}
	return nil
}
