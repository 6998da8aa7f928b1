package project

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// ParseKey reads a key of the configuration, or a path that starts with one.
// The first step of the result is the key with its namespace.
func (f *File) ParseKey(text string, isPath bool) (path value.Path, err error) {
	path = value.Path{text}
	if isPath && text != "" {
		// The namespace stands outside the brackets, as in aws:["a.b"].
		namespace, rest, ok := strings.Cut(text, ":[")
		if ok && !strings.ContainsAny(namespace, ".[") {
			path, err = value.ParsePath("[" + rest)
			if err == nil {
				path[0] = fmt.Sprint(namespace, ":", path[0])
			}
		} else {
			path, err = value.ParsePath(text)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("invalid configuration key: %w", err)
	}
	name, _ := path[0].(string)
	key := Qualify(f.Name, name)
	if strings.Count(key, ":") > 1 || strings.HasSuffix(key, ":") || strings.HasPrefix(key, ":") {
		return nil, fmt.Errorf("invalid configuration key: %q is not a key of the form [namespace:]name", text)
	}
	path[0] = key
	return path, nil
}

// At returns what a path leads to among the values.
func At(v any, path value.Path) (_ any, found bool) {
	if len(path) == 0 {
		return v, true
	}
	switch step := path[0].(type) {
	case string:
		if m, ok := value.Object(v); ok {
			v, found = m[step]
		}
	case int:
		if list, _ := v.([]any); step < len(list) {
			return At(list[step], path[1:])
		}
	}
	if !found {
		return nil, false
	}
	return At(v, path[1:])
}

// ParseJSON reads a list or map. Whole numbers keep all their digits.
func ParseJSON(text string) (v any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&v)
	return v, err
}

// Node returns a value as it stands in a file. encrypt is called for each secret.
func Node(v any, encrypt func(string) string) *yaml.Node {
	if inner, secret := value.Reveal(v); secret {
		return Node(value.Map{"secure": encrypt(fmt.Sprint(inner))}, nil)
	}
	node := &yaml.Node{}
	switch v := v.(type) {
	case value.Map:
		node.Kind = yaml.MappingNode
		for _, key := range value.Keys(v) {
			node.Content = append(node.Content, Node(key, nil), Node(v[key], encrypt))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, element := range v {
			node.Content = append(node.Content, Node(element, encrypt))
		}
	case json.Number:
		node = &yaml.Node{Kind: yaml.ScalarNode, Value: v.String()}
	case string:
		// The library's own choice of a block would lose a text's leading tab or line break.
		if strings.Contains(v, "\n") && strings.TrimLeft(v, " \t\n") != v {
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: v}
		}
		_ = node.Encode(v) // Any text can be encoded.
	default:
		_ = node.Encode(v) // So can a number, a boolean and nil.
	}
	return node
}

// ClearConfig removes every value.
func (s *StackFile) ClearConfig() {
	_ = set(s.root(), value.Path{"config"}, nil) // The top of the file is a mapping.
}

// locate returns a path, whose first step is a key, from the file's top.
func (s *StackFile) locate(path value.Path) value.Path {
	key := Qualify(s.project, fmt.Sprint(path[0]))
	for name := range entries(field(s.root(), "config")) {
		if Qualify(s.project, name.Value) == key {
			key = name.Value
			break
		}
	}
	return slices.Concat(value.Path{"config", key}, path[1:])
}

// Set puts a value at a path whose first step is a key.
func (s *StackFile) Set(path value.Path, node *yaml.Node) error {
	return set(s.root(), s.locate(path), node)
}

// Remove takes away what is at a path, if anything.
func (s *StackFile) Remove(path value.Path) {
	_ = set(s.root(), s.locate(path), nil) // Where there is no place for a value, there is none.
}

func isSecure(node *yaml.Node) bool { return field(node, "secure") != nil && len(node.Content) == 2 }

// set replaces what a path leads to, or removes it if node is nil.
func set(at *yaml.Node, path value.Path, node *yaml.Node) error {
	// slot is the place of the value in at.Content, and width how many nodes make an entry.
	slot, width, kind := 0, 1, yaml.SequenceNode
	name, isName := path[0].(string)
	if isName {
		slot, width, kind = index(at, name)+1, 2, yaml.MappingNode
	} else {
		slot = path[0].(int)
	}
	if at.Kind == 0 || at.Tag == "!!null" {
		*at = yaml.Node{Kind: kind}
	}
	missing := isName && slot == 0 || slot >= len(at.Content)
	switch {
	case at.Kind != kind || isSecure(at) || !isName && slot > len(at.Content):
		return fmt.Errorf("the value there has no place for %s", path)
	case missing && node == nil:
		return nil
	case missing && name == "secure" && len(at.Content) == 0:
		return errors.New(`a map whose only key is "secure" would be taken for a secret`)
	case missing:
		if isName {
			at.Content = append(at.Content, Node(name, nil))
		}
		slot, at.Content, at.Style = len(at.Content), append(at.Content, &yaml.Node{}), 0
	}
	switch {
	case len(path) > 1:
		return set(at.Content[slot], path[1:], node)
	case node == nil:
		at.Content = slices.Delete(at.Content, slot+1-width, slot+1)
	default:
		at.Content[slot] = node
	}
	return nil
}
