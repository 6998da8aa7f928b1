package record

import (
	"fmt"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

// A stack is stored under one of two names:
//
//	project/stack                the short one, for the default organization
//	organization/project/stack   the long one
//
// Before organizations were told apart, every stack had the short name. Such a
// stack has no Identity, and counts as the default organization's until another
// claims it. A claim only writes the Identity, so that the stack keeps its
// history and its pending creates. The short name is then taken, and the default
// organization uses the long one.

// DefaultOrganization is Pulumi's name for the organization where there is none.
const DefaultOrganization = "organization"

// Name is the whole name of a stack.
type Name struct{ Organization, Project, Stack string }

// ParseName reads [organization/[project/]]stack, and takes what is left out from defaults.
func ParseName(text string, defaults Name) (Name, error) {
	name := defaults
	parts := strings.Split(text, "/")
	if len(parts) > 3 {
		return name, fmt.Errorf("%q is not a stack's name, which has the form [organization/[project/]]stack", text)
	}
	name.Stack = parts[len(parts)-1]
	if len(parts) > 1 {
		name.Organization = parts[0]
	}
	if len(parts) > 2 {
		name.Project = parts[1]
	}
	if err := CheckName("an organization", name.Organization); err != nil {
		return name, err
	}
	if err := CheckName("a project", name.Project); err != nil {
		return name, err
	}
	return name, CheckName("a stack", name.Stack)
}

// CheckName holds one part of a name to Pulumi's rules.
func CheckName(of, name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	if name == "" || len(name) > 100 || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%q is not %s's name, which has 1 to 100 letters, digits, hyphens, underscores and periods", name, of)
	}
	return nil
}

// Long is the name with all three parts.
func (n Name) Long() string { return n.Organization + "/" + n.Short() }

// Short is the name without its organization.
func (n Name) Short() string { return n.Project + "/" + n.Stack }

// String is the name as it is shown within its project.
func (n Name) String() string {
	if n.Organization == DefaultOrganization {
		return n.Stack
	}
	return n.Long()
}

// IdentityKey is the record of a stack's Identity.
const IdentityKey = "pulumi/stack"

// Identity is what a stack knows of itself.
type Identity struct {
	Organization string `msgpack:"organization"`
	// Separate says that the user has brought the stack over from Pulumi, or has
	// said that Pulumi's stack of the same name is another.
	Separate bool `msgpack:"separate,omitempty"`
	// Tags are those of a stack that has no backend.
	Tags map[string]string `msgpack:"tags,omitempty"`
	// Unsaved, in the working copy of a backend's stack, says what has yet to be written there.
	Unsaved []byte `msgpack:"unsaved,omitempty"`
}

// Put returns the write that stores the identity.
func (i *Identity) Put() engine.Write { return engine.Write{Key: IdentityKey, Value: Encode(i)} }

// IdentityOf returns the identity among a stack's records, or nil.
func IdentityOf(records map[string][]byte) (*Identity, error) {
	if records[IdentityKey] == nil {
		return nil, nil
	}
	return Decode[Identity](records[IdentityKey])
}

// Place is where a stack is stored, or would be.
type Place struct {
	// Stored is the name under which the core knows it.
	Stored string
	// Snapshot has revision 0 if there is no such stack.
	engine.Snapshot
	// Unclaimed says that the short name holds a stack whose organization is not
	// known. For the default organization, that is the stack.
	Unclaimed bool
}

// Exists reports whether there is such a stack.
func (p Place) Exists() bool { return p.Revision != 0 }

// Locate finds a stack. read gives revision 0 for a name under which nothing is stored.
func (n Name) Locate(read func(stored string) (engine.Snapshot, error)) (Place, error) {
	long, err := read(n.Long())
	if err != nil || long.Revision != 0 {
		return Place{Stored: n.Long(), Snapshot: long}, err
	}
	short, err := read(n.Short())
	if err != nil {
		return Place{}, err
	}
	identity, err := IdentityOf(short.Records)
	if err != nil {
		return Place{}, fmt.Errorf("reading the stack %s: %w", n.Short(), err)
	}
	owner := DefaultOrganization
	if identity != nil {
		owner = identity.Organization
	}
	unclaimed := short.Revision != 0 && identity == nil
	if owner == n.Organization {
		return Place{Stored: n.Short(), Snapshot: short, Unclaimed: unclaimed}, nil
	}
	return Place{Stored: n.Long(), Unclaimed: unclaimed}, nil
}

// ClaimAdvice says what to do about a stack that is Unclaimed.
func (n Name) ClaimAdvice() string {
	return fmt.Sprintf("An earlier Flotilla stored the stack %s without its organization. If it is that of %s, say so once, in the project's folder:\n  flotilla stack claim %s",
		n.Short(), n.Organization, n.Long())
}
