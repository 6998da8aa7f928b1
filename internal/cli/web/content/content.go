// Package content is what the web page shows of stacks and plans, in words that fit
// both languages. Each language makes it from its own records and messages. All of it is
// sent to a browser, so none of it may hold a sensitive value.
package content

import "github.com/flotilla-iac/flotilla/internal/diag"

// Hidden stands for a sensitive value.
const Hidden = "(sensitive value)"

// Language is what a language gives the page.
type Language struct {
	// ResourceKeys has the beginnings of the keys of the records that are resources.
	ResourceKeys []string
	// Stack reads a stack's records. It gives nil for those of another language, and is
	// nil in a language that has no stacks.
	Stack func(records map[string][]byte) (*Stack, error)
	// Readers has one for each engine.Request.Language of its runs.
	Readers map[string]Reader
}

// Stack is a stack's resources and outputs, each in order.
type Stack struct {
	Resources []Resource `json:"resources"`
	Outputs   []Output   `json:"outputs"`
}

// Resource has none of its attributes but the id: without its provider's schema, nobody
// can tell which of them are sensitive.
type Resource struct {
	Address string `json:"address"`
	Type    string `json:"type"`
	ID      string `json:"id,omitempty"`
	// Notes are such as "tainted".
	Notes []string `json:"notes,omitempty"`
}

// Output is one of a stack's. Value is Hidden if it is Sensitive.
type Output struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

// Reader adds one of a run's messages to what is known of the run.
type Reader func(run *Run, message []byte) error

// Run is what a run's messages have said so far.
type Run struct {
	// Plans has one for each time that plans were put before the user. A plan is worded
	// only when somebody looks at it.
	Plans []func() (*Plan, error)
	// Stacks has those of an estate, by folder.
	Stacks map[string]*Standing
	Diags  diag.List
}

// Standing is how far one stack of an estate has come.
type Standing struct {
	Status  string `json:"status"`
	Because string `json:"because,omitempty"`
	Counts  Counts `json:"counts"`
	// Plan is the language's own, until it has been put before the user.
	Plan []byte `json:"-"`
}

// Counts is how many objects a plan does what to. A replacement counts as one added and one destroyed.
type Counts struct {
	Import  int `json:"import"`
	Add     int `json:"add"`
	Change  int `json:"change"`
	Destroy int `json:"destroy"`
	Forget  int `json:"forget"`
}

// Plan is the changes of one stack or of many, with like ones together.
type Plan struct {
	Counts Counts  `json:"counts"`
	Groups []Group `json:"groups"`
}

// Action is what a change does.
type Action string

// The actions. Other is for what leaves the object as it is: a move, an import, a read.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
	Drift   Action = "drift"
	Outputs Action = "outputs"
	Other   Action = "other"
)

// Group is the changes that do the same to the same attributes. Lines shows the first of them whole.
type Group struct {
	Action  Action   `json:"action"`
	Title   string   `json:"title"`
	Lines   []string `json:"lines"`
	Members []Member `json:"members"`
}

// Member is one change of a group.
type Member struct {
	// Folder is that of its stack, in an estate.
	Folder  string `json:"folder,omitempty"`
	Address string `json:"address"`
	// Differs has the lines in which it differs from the first.
	Differs string `json:"differs,omitempty"`
}
