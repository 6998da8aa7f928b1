package policy

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
)

const (
	defaultSettle   = 250 * time.Millisecond
	defaultGrace    = 10 * time.Second
	defaultBatchMax = 100
	defaultAttempts = 5

	// mostProcesses keeps a slip of the finger from exhausting the workers.
	mostProcesses = 1000
	mostOfOthers  = 1_000_000
)

var fileSchema = &hcl.BodySchema{
	Attributes: []hcl.AttributeSchema{{Name: "stack"}, {Name: "after"}, {Name: "profiles"}},
	Blocks: []hcl.BlockHeaderSchema{
		{Type: "provider", LabelNames: []string{"name"}},
		{Type: "limit", LabelNames: []string{"name"}},
		{Type: "rate", LabelNames: []string{"name"}},
		{Type: "batch", LabelNames: []string{"name"}},
		{Type: "retry", LabelNames: []string{"name"}},
		{Type: "find", LabelNames: []string{"name"}},
		{Type: "construct"},
	},
}

var blockArguments = map[string][]hcl.AttributeSchema{
	"provider":  {{Name: "processes"}, {Name: "pool"}, {Name: "env"}, {Name: "unchecked_paths"}},
	"limit":     {{Name: "types", Required: true}, {Name: "key"}, {Name: "max"}},
	"rate":      {{Name: "types", Required: true}, {Name: "key"}, {Name: "per_second", Required: true}},
	"batch":     {{Name: "types", Required: true}, {Name: "key"}, {Name: "max"}, {Name: "command", Required: true}},
	"retry":     {{Name: "types", Required: true}, {Name: "errors"}, {Name: "attempts"}, {Name: "lost"}},
	"find":      {{Name: "types", Required: true}, {Name: "id", Required: true}, {Name: "absent"}},
	"construct": {{Name: "settle"}, {Name: "grace"}},
}

// Parse reads a policy; empty text gives the defaults. It reports every mistake
// that it can find, and returns nil if there is one.
func Parse(src []byte) (*Policy, diag.List) {
	p := &Policy{Settle: defaultSettle, Grace: defaultGrace}
	file, faults := syntax.ParseHCL(FileName, src)
	if faults.HasErrors() {
		return nil, faults
	}
	content, diags := file.Body.Content(fileSchema)
	r := &reader{diags: diag.FromHCL(diags)}
	p.Stack = r.name(content.Attributes["stack"])
	if arg := content.Attributes["after"]; arg != nil && !isEmptyList(arg) {
		for _, item := range r.list(arg, "a folder") {
			p.After = append(p.After, Folder{item.text, item.at})
		}
	}
	first := map[string]hcl.Range{}
	for _, block := range content.Blocks {
		// Several blocks may feed one limit or rate, each finding the key its own way.
		id := block.Type + " " + label(block)
		if at, ok := first[id]; ok && block.Type != "limit" && block.Type != "rate" {
			r.errorf(block.DefRange, "Duplicate "+block.Type+" block", "There is already such a block on line %d.", at.Start.Line)
		}
		first[id] = block.DefRange
		p.readBlock(r, block)
	}
	p.adopt(r, content.Attributes["profiles"])

	slices.SortStableFunc(r.diags, func(a, b diag.Diagnostic) int { return cmp.Compare(a.Start.Byte, b.Start.Byte) })
	if r.diags.HasErrors() {
		return nil, r.diags
	}
	return p, r.diags
}

func label(block *hcl.Block) string {
	if len(block.Labels) == 0 {
		return ""
	}
	return block.Labels[0]
}

func (p *Policy) readBlock(r *reader, block *hcl.Block) {
	content, diags := block.Body.Content(&hcl.BodySchema{Attributes: blockArguments[block.Type]})
	r.diags = append(r.diags, diag.FromHCL(diags)...)
	args := content.Attributes
	for i, name := range block.Labels {
		r.checkName(name, block.LabelRanges[i])
	}
	switch block.Type {
	case "provider":
		p.providers = append(p.providers, readProvider(r, block, args))
	case "limit":
		p.limits = append(p.limits, &limitRule{readRule(r, block, args), r.count(args["max"], 1, mostOfOthers)})
	case "rate":
		p.rates = append(p.rates, readRate(r, block, args))
	case "batch":
		p.batches = append(p.batches, readBatch(r, block, args))
	case "retry":
		p.retries = append(p.retries, readRetry(r, block, args))
	case "find":
		p.finds = append(p.finds, readFind(r, block, args))
	case "construct":
		p.Settle = r.duration(args["settle"], defaultSettle)
		p.Grace = r.duration(args["grace"], defaultGrace)
	}
}

func readRule(r *reader, block *hcl.Block, args hcl.Attributes) rule {
	out := rule{kind: block.Type, name: label(block), at: block.DefRange}
	for _, item := range r.list(args["types"], "a resource type or a pattern") {
		out.types = append(out.types, pattern(item))
	}
	if arg := args["key"]; arg != nil {
		out.key = arg.Expr
		value, diags := out.key.Value(typeContext(engine.Use{}))
		r.diags = append(r.diags, diag.FromHCL(diags)...)
		if !diags.HasErrors() && !fitsKey(value.Type()) {
			r.diags = append(r.diags, out.wrongKeyType(value.Type())...)
		}
	}
	return out
}

func readBatch(r *reader, block *hcl.Block, args hcl.Attributes) *batchRule {
	out := &batchRule{rule: readRule(r, block, args), max: r.count(args["max"], defaultBatchMax, mostOfOthers)}
	for _, item := range r.list(args["command"], "the adapter's program") {
		out.command = append(out.command, item.text)
		out.commandAt = args["command"].Expr.Range()
	}
	return out
}

func readRetry(r *reader, block *hcl.Block, args hcl.Attributes) *retryRule {
	out := &retryRule{
		rule:     readRule(r, block, args),
		attempts: r.count(args["attempts"], defaultAttempts, mostOfOthers),
		lost:     r.boolean(args["lost"]),
	}
	if args["errors"] == nil && !out.lost {
		r.errorf(block.DefRange, "Retry rule without effect", "Give %s a list of errors, or set lost = true.", &out.rule)
	}
	var items []listItem
	if arg := args["errors"]; arg != nil && (!out.lost || !isEmptyList(arg)) {
		items = r.list(arg, "a regular expression")
	}
	for _, item := range items {
		re, err := regexp.Compile(item.text)
		if err != nil {
			r.errorf(item.at, "Invalid regular expression", "In the errors of %s: %v.", &out.rule, err)
			continue
		}
		out.errors = append(out.errors, re)
	}
	return out
}
