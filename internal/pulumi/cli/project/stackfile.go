package project

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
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

// Qualify gives a key of the configuration its namespace.
func Qualify(project, key string) string {
	if !strings.Contains(key, ":") {
		return project + ":" + key
	}
	return strings.Replace(key, ":config:", ":", 1)
}

// Save writes the file.
func (s *StackFile) Save() error {
	data, err := s.encode()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(s.Path), 0o755)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(s.Path, data, 0o644)
}

func (s *StackFile) encode() ([]byte, error) {
	if filepath.Ext(s.Path) == ".json" {
		var content any
		if err := s.document.Decode(&content); err != nil {
			return nil, err
		}
		data, err := json.MarshalIndent(content, "", "    ")
		return append(data, '\n'), err
	}
	var buf bytes.Buffer
	enc := yaml.NewEncoder(&buf)
	enc.SetIndent(2)
	err := errors.Join(enc.Encode(&s.document), enc.Close())
	return buf.Bytes(), err
}
