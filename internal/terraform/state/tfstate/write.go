package tfstate

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// Marshal is Write into memory.
func (s *State) Marshal() ([]byte, error) {
	var b bytes.Buffer
	err := s.Write(&b)
	return b.Bytes(), err
}

// Write writes the state as OpenTofu writes terraform.tfstate, one object at a
// time. The state must be in order; see Sort.
func (s *State) Write(w io.Writer) error {
	out := &fileWriter{w: bufio.NewWriterSize(w, 64<<10)}
	header := fileHeader{
		Version: fileVersion, Writer: cmp.Or(s.Meta.Writer, LanguageVersion),
		Serial: s.Meta.Serial, Lineage: s.Meta.Lineage, Outputs: map[string]fileOutput{},
	}
	for _, o := range s.Outputs {
		header.Outputs[o.Name] = fileOutput{o.JSON, o.Type, o.Sensitive, o.Deprecated}
	}
	out.open(header)
	out.text(`,"resources":[`)
	for rest := s.Objects; len(rest) > 0; {
		resource := rest[0].Address.Abs()
		n := slices.IndexFunc(rest, func(o *Object) bool { return o.Address.Abs() != resource })
		if n < 0 {
			n = len(rest)
		}
		out.resource(rest[:n])
		if rest = rest[n:]; len(rest) > 0 {
			out.text(",")
		}
	}
	out.text(`],"check_results":`)
	out.value(s.Checks)
	if len(s.Pending) > 0 {
		out.text(`,"` + pendingField + `":`)
		out.value(pendingToFile(s.Pending))
	}
	out.text("}\n")
	if out.err != nil {
		return fmt.Errorf("cannot encode the state: %w", out.err)
	}
	return out.w.Flush()
}

// fileWriter keeps its first error, as its bufio.Writer does.
type fileWriter struct {
	w   *bufio.Writer
	err error
}

func (f *fileWriter) text(s string) { _, _ = f.w.WriteString(s) }

func (f *fileWriter) encode(v any) []byte {
	text, err := json.Marshal(v)
	f.err = cmp.Or(f.err, err)
	return text
}

func (f *fileWriter) value(v any) { _, _ = f.w.Write(f.encode(v)) }

// open writes an object but for its closing brace, so that more fields can follow.
func (f *fileWriter) open(v any) { _, _ = f.w.Write(bytes.TrimSuffix(f.encode(v), []byte("}"))) }

func (f *fileWriter) resource(objects []*Object) {
	// The file has one provider block for a resource. Its objects differ only while a
	// change of provider is half applied, and then either serves.
	first := objects[0]
	r := first.Address.Resource
	header := fileResource{first.Address.Module.String(), r.Mode.String(), r.Type, r.Name, first.Provider}
	if slices.ContainsFunc(objects, (*Object).hasProviderKey) {
		header.Provider = ""
	}
	f.open(header)
	f.text(`,"instances":[`)
	for i, o := range objects {
		if i > 0 {
			f.text(",")
		}
		instance := o.toFile()
		if header.Provider == "" {
			instance.Provider = o.Provider
		}
		f.value(instance)
	}
	f.text("]}")
}

// hasProviderKey reports whether the object's provider block has for_each. A key follows an alias.
func (o *Object) hasProviderKey() bool {
	_, aliased, _ := strings.Cut(o.Provider, `"].`)
	return strings.HasSuffix(aliased, "]")
}

func (o *Object) toFile() *fileInstance {
	out := &fileInstance{
		Deposed: o.Deposed, SchemaVersion: o.SchemaVersion, Attributes: o.Attributes, AttributesFlat: o.AttributesFlat,
		Sensitive: pathsToFile(o.Sensitive), IdentitySchemaVersion: o.IdentitySchemaVersion, Identity: o.Identity,
		Private: o.Private, Dependencies: o.Dependencies, CreateBeforeDestroy: o.CreateBeforeDestroy, SkipDestroy: o.SkipDestroy,
	}
	if o.Tainted {
		out.Status = statusTainted
	}
	switch key := o.Address.Key; key.Kind() {
	case addrs.IntKeyKind:
		out.Key = []byte(strconv.Itoa(key.Int()))
	case addrs.StringKeyKind:
		out.Key = quote(key.Text())
	}
	return out
}

// SameContent reports whether two states differ in nothing but their Meta.
func SameContent(a, b *State) bool {
	return slices.EqualFunc(a.Objects, b.Objects, (*Object).Equal) &&
		slices.EqualFunc(a.Outputs, b.Outputs, func(x, y *Output) bool { return bytes.Equal(encode(x), encode(y)) }) &&
		bytes.Equal(a.Checks.Put().Value, b.Checks.Put().Value)
}
