package project

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/pulumi/messages/value"
)

// StackFile is a Pulumi.<stack>.yaml. It keeps its comments and order when it is changed.
type StackFile struct {
	Path   string
	Exists bool
	// project is the namespace of keys that have none.
	project  string
	document yaml.Node
}

// StackPath returns where a stack's configuration is kept.
func (f *File) StackPath(stack string) string {
	return filepath.Join(f.path(f.StackConfigDir), "Pulumi."+stack+filepath.Ext(f.Base))
}

// Stacks lists the stacks that have a configuration file.
func (f *File) Stacks() []string {
	entries, _ := os.ReadDir(f.path(f.StackConfigDir))
	var names []string
	for _, e := range entries {
		rest, ours := strings.CutPrefix(e.Name(), "Pulumi.")
		if name, ok := strings.CutSuffix(rest, filepath.Ext(f.Base)); ours && ok && !strings.HasSuffix(name, ".deploy") {
			names = append(names, name)
		}
	}
	return names
}

// OpenStack reads a stack's configuration file, which need not exist.
func (f *File) OpenStack(path string) (*StackFile, error) {
	s := &StackFile{Path: path, project: f.Name}
	data, err := os.ReadFile(path)
	if s.Exists = err == nil; s.Exists {
		err = yaml.Unmarshal(data, &s.document)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if len(s.document.Content) == 0 || s.root().Tag == "!!null" {
		s.document = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	if err == nil {
		// Decoding finds what parsing does not: keys that come twice, and anchors within themselves.
		err = s.root().Decode(new(struct{ Config map[string]any }))
	}
	if err != nil {
		return nil, diag.Errorf(filepath.Base(path)+" is not valid", "%v", err).Err()
	}
	return s, nil
}

func (s *StackFile) root() *yaml.Node { return s.document.Content[0] }

func resolved(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func index(mapping *yaml.Node, key string) int {
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for i := 0; i < len(mapping.Content); i += 2 {
			if mapping.Content[i].Value == key {
				return i
			}
		}
	}
	return -1
}

// field returns the value of a key of a mapping, or nil.
func field(mapping *yaml.Node, key string) *yaml.Node {
	if i := index(mapping, key); i >= 0 {
		return resolved(mapping.Content[i+1])
	}
	return nil
}

func (s *StackFile) text(key string) string {
	if node := field(s.root(), key); node != nil {
		return node.Value
	}
	return ""
}

// Text returns the node of a string.
func Text(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// Secure returns the node of an encrypted string.
func Secure(ciphertext string) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{Text("secure"), Text(ciphertext)}}
}

// Inferred returns the node of a boolean or whole number if the text is one, and else of the text.
func Inferred(text string) *yaml.Node {
	if n, err := strconv.Atoi(text); text == "true" || text == "false" || err == nil && strconv.Itoa(n) == text {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	}
	return Text(text)
}

// Qualify gives a key of the configuration its namespace.
func Qualify(project, key string) string {
	if !strings.Contains(key, ":") {
		return project + ":" + key
	}
	return strings.Replace(key, ":config:", ":", 1)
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
func (s *StackFile) Remove(path value.Path) error { return set(s.root(), s.locate(path), nil) }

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
	case at.Kind != kind || !isName && slot > len(at.Content):
		return fmt.Errorf("the value there has no place for %s", path)
	case missing && node == nil:
		return nil
	case missing:
		if isName {
			at.Content = append(at.Content, Text(name))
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

// Save writes the file.
func (s *StackFile) Save() error {
	if filepath.Ext(s.Path) == ".json" {
		return fmt.Errorf("%s is JSON, which only `pulumi config` can change", s.Path)
	}
	var buf bytes.Buffer
	enc := yaml.NewEncoder(&buf)
	enc.SetIndent(2)
	if err := errors.Join(enc.Encode(&s.document), enc.Close(), os.MkdirAll(filepath.Dir(s.Path), 0o755)); err != nil {
		return err
	}
	return atomicfile.Write(s.Path, buf.Bytes(), 0o644)
}
