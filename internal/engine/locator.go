package engine

import (
	"cmp"
	"regexp"
	"time"
)

// A create whose answer is lost is settled by looking for its object. What is found is
// ours only if the same look found nothing just before the create's intent. So the core
// makes that first look, and keeps the Locator with the intent only if nothing was there.

// LookTime bounds a look. One that takes longer has found out nothing.
const LookTime = 30 * time.Second

// MaxCreates bounds how often a run makes an object whose create is lost and leaves nothing.
const MaxCreates = 3

// Locator says how to ask a provider for the object of a planned create. It holds no
// secret. Either ID or Identity is set; the zero Locator finds nothing.
type Locator struct {
	// ID is an import id.
	ID string `msgpack:"id,omitempty" json:"id,omitempty"`
	// Identity is a JSON object with attributes of the type's identity.
	Identity string `msgpack:"identity,omitempty" json:"identity,omitempty"`
	// Absent is a regular expression for the errors that mean "there is no such object".
	Absent string `msgpack:"absent,omitempty" json:"absent,omitempty"`
	// Provider is the Scope.ProviderDigest of the create. Under another configuration
	// the provider may be looking in another account.
	Provider string `msgpack:"provider,omitempty" json:"provider,omitempty"`
}

// IsZero reports whether there is no way to look.
func (l Locator) IsZero() bool { return l.ID == "" && l.Identity == "" }

func (l Locator) String() string { return cmp.Or(l.ID, l.Identity) }

// MeansAbsent reports whether a provider's error says that the object does not exist.
func (l Locator) MeansAbsent(errorText string) bool {
	matched, err := regexp.MatchString(l.Absent, errorText)
	return l.Absent != "" && err == nil && matched
}

// Sighting is the answer to a look that has found out whether an object exists.
type Sighting struct {
	Present bool `msgpack:"present,omitempty"`
	// ID is the object's own, if it has one. It may be sensitive.
	ID string `msgpack:"id,omitempty"`
}

// Claims knows which resources expect their object under the same name. If two do, an
// object of that name may be either's. It maps a name to the addresses that claim it.
type Claims map[claim][]string

type claim struct{ resourceType, name string }

// Add notes that the resource at an address makes, or may have made, what l finds.
func (c Claims) Add(address, resourceType string, l Locator) {
	key := claim{resourceType, l.String()}
	// Two are enough to give each claimant a rival.
	if have := c[key]; !l.IsZero() && (len(have) == 0 || len(have) == 1 && have[0] != address) {
		c[key] = append(have, address)
	}
}

// Rival gives another address that claims what l finds, or "".
func (c Claims) Rival(address, resourceType string, l Locator) string {
	for _, other := range c[claim{resourceType, l.String()}] {
		if other != address {
			return other
		}
	}
	return ""
}
