package tfstate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/addrs"
)

// ErrEmpty is in the error of Parse for a file with nothing in it.
var ErrEmpty = errors.New("it is empty")

// ErrEncrypted is in the error of Parse for a file that package encryption must read.
var ErrEncrypted = errors.New("it is encrypted")

// Parse reads a state file, which name stands for in errors. It may be UTF-8 or
// UTF-16. A file that is empty, cut off, encrypted or of another format version
// is an error, never an empty state.
func Parse(name string, data []byte) (*State, error) {
	text, diags := syntax.DecodeJSON(name, data)
	if diags.HasErrors() {
		return nil, diags.Err()
	}
	s, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("cannot read the state in %s: %w", name, err)
	}
	return s, nil
}

type fileResourceBody struct {
	fileResource
	Instances []fileInstance `json:"instances"`
}

func parse(text []byte) (*State, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, ErrEmpty
	}
	var file struct {
		fileHeader
		Resources []fileResourceBody `json:"resources"`
		Checks    Checks             `json:"check_results"`
		Pending   []filePending      `json:"flotilla_pending_creates"`
		Encrypted json.RawMessage    `json:"encryption_version"`
	}
	// A field of the wrong type does not stop the decoder, and another version
	// would explain it, so the version is looked at first.
	err := json.Unmarshal(text, &file)
	syntax, broken := errors.AsType[*json.SyntaxError](err)
	switch {
	case broken && cutOff(text):
		return nil, fmt.Errorf("it is cut off after %d bytes", len(bytes.TrimRight(text, "\x00")))
	case broken:
		return nil, fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	case file.Encrypted != nil:
		return nil, ErrEncrypted
	case file.Version > fileVersion:
		return nil, fmt.Errorf("it has format version %d, which is newer than the version %d that Flotilla reads", file.Version, fileVersion)
	case file.Version == flatVersion:
		return parseFlat(text)
	case file.Version > 0 && file.Version < flatVersion:
		return nil, fmt.Errorf("it has format version %d, from Terraform 0.6 or before; upgrade it with OpenTofu or Terraform first", file.Version)
	case file.Version != fileVersion:
		return nil, errors.New(`it is not a state file: it has no whole, positive "version"`)
	}
	if err != nil {
		return nil, locateTypeError(text, err)
	}
	s := &State{Meta: Meta{Lineage: file.Lineage, Serial: file.Serial, Writer: file.Writer}, Pending: pendingFromFile(file.Pending)}
	if len(file.Checks) > 0 {
		s.Checks = file.Checks
	}
	return s, s.fill(file.Outputs, file.Resources)
}

func locateTypeError(text []byte, err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: %q cannot be a JSON %s", 1+bytes.Count(text[:wrong.Offset], []byte("\n")), wrong.Field, wrong.Value)
	}
	return err
}

// cutOff reports whether text is the start of a JSON value. A crash may leave
// zeros in place of the rest.
func cutOff(text []byte) bool {
	err := json.NewDecoder(bytes.NewReader(bytes.TrimRight(text, "\x00"))).Decode(&struct{}{})
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

func (s *State) fill(outputs map[string]fileOutput, resources []fileResourceBody) error {
	for name, f := range outputs {
		o := &Output{Name: name, JSON: compact(f.Value), Type: compact(f.Type), Sensitive: f.Sensitive, Deprecated: f.Deprecated}
		if _, err := o.Value(); err != nil {
			return err
		}
		s.Outputs = append(s.Outputs, o)
	}
	for i := range resources {
		if err := s.addResource(&resources[i]); err != nil {
			return err
		}
	}
	s.Sort()
	for i := 1; i < len(s.Objects); i++ {
		if a, b := s.Objects[i-1], s.Objects[i]; a.Address == b.Address && a.Deposed == b.Deposed {
			return fmt.Errorf("%s is in it twice", a)
		}
	}
	return nil
}

func (s *State) addResource(f *fileResourceBody) error {
	if len(f.Instances) == 0 {
		return nil
	}
	resource, err := f.address()
	if err != nil {
		return err
	}
	// A file names the provider for each instance if that has for_each.
	var written, spelling string
	for i := range f.Instances {
		if own := cmp.Or(f.Instances[i].Provider, f.Provider); own != written || i == 0 {
			provider, err := addrs.ParseProviderConfig(own)
			if err != nil {
				return fmt.Errorf("%s: %w", resource, err)
			}
			written = own
			spelling = provider.String()
		}
		o, err := f.Instances[i].object(resource, spelling)
		if err != nil {
			return fmt.Errorf("%s: %w", resource, err)
		}
		s.Objects = append(s.Objects, o)
		f.Instances[i] = fileInstance{} // So that a large state is not held twice.
	}
	return nil
}

func (f *fileResource) address() (r addrs.AbsResource, err error) {
	r.Resource = addrs.Resource{Type: f.Type, Name: f.Name}
	switch f.Mode {
	case addrs.Managed.String():
	case addrs.Data.String():
		r.Resource.Mode = addrs.Data
	default:
		return r, fmt.Errorf("%s has the unknown mode %q", r, f.Mode)
	}
	if f.Module != "" {
		if r.Module, err = addrs.ParseModuleInstance(f.Module); err != nil {
			return r, fmt.Errorf("%s: %w", r, err)
		}
	}
	// Records hold the address's spelling, so it must mean the same when read back.
	back, err := addrs.ParseInstance(r.String())
	if err != nil || back.Abs() != r || !hclsyntax.ValidIdentifier(f.Type) || !hclsyntax.ValidIdentifier(f.Name) {
		return r, fmt.Errorf("a resource has the invalid address %q", r)
	}
	return r, nil
}

func (f *fileInstance) object(resource addrs.AbsResource, provider string) (*Object, error) {
	key, err := parseKey(f.Key)
	if err != nil {
		return nil, err
	}
	o := &Object{
		Address: resource.Instance(key), Deposed: f.Deposed, Provider: provider, Tainted: f.Status == statusTainted,
		Dependencies: f.Dependencies, CreateBeforeDestroy: f.CreateBeforeDestroy, SkipDestroy: f.SkipDestroy,
		SchemaVersion: f.SchemaVersion, Attributes: compact(f.Attributes), Private: f.Private,
		Identity: compact(f.Identity), IdentitySchemaVersion: f.IdentitySchemaVersion,
	}
	slices.Sort(o.Dependencies)
	if o.Attributes == nil && len(f.AttributesFlat) > 0 {
		o.AttributesFlat = f.AttributesFlat
	} else if o.Attributes == nil {
		o.Attributes = []byte("{}")
	}
	switch {
	case f.Status != "" && !o.Tainted:
		return nil, fmt.Errorf("an instance has the unknown status %q", f.Status)
	case f.Deposed != "" && len(f.Deposed) != 8:
		return nil, fmt.Errorf("the deposed key %q is not eight characters long", f.Deposed)
	}
	if o.Sensitive, err = pathsFromFile(f.Sensitive); err != nil {
		return nil, fmt.Errorf("invalid sensitive_attributes: %w", err)
	}
	return o, nil
}

func parseKey(text json.RawMessage) (addrs.Key, error) {
	if len(text) == 0 || string(text) == "null" {
		return addrs.NoKey, nil
	}
	if i, err := strconv.Atoi(string(text)); err == nil && i >= 0 {
		return addrs.IntKey(i), nil
	}
	var s string
	if err := json.Unmarshal(text, &s); err != nil {
		return addrs.NoKey, fmt.Errorf("the index_key %.40s is neither a string nor a count", text)
	}
	return addrs.StringKey(s), nil
}

// compact gives valid JSON as encoding/json writes it, so that a value has the
// same bytes however its file was indented.
func compact(text json.RawMessage) []byte {
	if len(text) == 0 {
		return nil
	}
	out, _ := json.Marshal(text) // The decoder has checked it.
	return out
}
