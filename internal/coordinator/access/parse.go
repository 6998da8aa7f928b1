package access

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/fleet/messages"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/pkg/wire"
)

type fileBody struct {
	Admins    []string        `hcl:"admins,optional"`
	Teams     []teamBlock     `hcl:"team,block"`
	Approvals []approvalBlock `hcl:"approval,block"`
	Pools     []poolBlock     `hcl:"pool,block"`
}

type teamBlock struct {
	Name   string    `hcl:"name,label"`
	At     hcl.Range `hcl:",def_range"`
	Users  []string  `hcl:"users"`
	Stacks []string  `hcl:"stacks,optional"`
	May    string    `hcl:"may,optional"`
	MayAt  hcl.Range `hcl:"may,attr_value_range"`
	Pools  *[]string `hcl:"pools,optional"`
}

type approvalBlock struct {
	Name      string    `hcl:"name,label"`
	At        hcl.Range `hcl:",def_range"`
	Stacks    []string  `hcl:"stacks"`
	By        []string  `hcl:"by"`
	ByAt      hcl.Range `hcl:"by,attr_value_range"`
	Expires   *string   `hcl:"expires,optional"`
	ExpiresAt hcl.Range `hcl:"expires,attr_value_range"`
}

type poolBlock struct {
	Name   string    `hcl:"name,label"`
	At     hcl.Range `hcl:",def_range"`
	Logins []string  `hcl:"logins"`
}

// Parse reads a file's content. Its errors name the line.
func Parse(name string, source []byte) (*Rules, error) {
	file, problems := syntax.ParseHCL(name, source)
	if problems.HasErrors() {
		return nil, problems.Err()
	}
	var body fileBody
	if diags := gohcl.DecodeBody(file.Body, nil, &body); diags.HasErrors() {
		return nil, diag.FromHCL(diags).Err()
	}
	p := parser{seen: map[string]bool{}, rules: &Rules{logins: map[string][]string{}}}
	top := hcl.Range{Filename: name, Start: hcl.InitialPos, End: hcl.InitialPos}
	p.rules.admins = p.logins(body.Admins, top)
	for _, block := range body.Teams {
		p.team(block)
	}
	for _, block := range body.Approvals {
		p.approval(block)
	}
	for _, block := range body.Pools {
		p.declare("pool", block.Name, block.At)
		p.rules.logins[block.Name] = p.logins(block.Logins, block.At)
	}
	if len(body.Admins)+len(body.Teams) == 0 {
		p.errorf(top, "The access file lets nobody in", "It needs admins, or a team block.")
	}
	if p.problems.HasErrors() {
		return nil, p.problems.Err()
	}
	return p.rules, nil
}

type parser struct {
	rules    *Rules
	seen     map[string]bool
	problems diag.List
}

func (p *parser) errorf(at hcl.Range, summary, detail string, args ...any) {
	p.problems = append(p.problems, diag.Errorf(summary, detail, args...).At(at)...)
}

func (p *parser) declare(kind, name string, at hcl.Range) {
	if p.seen[kind+" "+name] {
		p.errorf(at, "Duplicate "+kind+" block", "There is already one named %q.", name)
	}
	p.seen[kind+" "+name] = true
}

// logins spells names as the subjects of their messages do.
func (p *parser) logins(names []string, at hcl.Range) (spelled []string) {
	p.checkNames(names, at)
	for _, name := range names {
		if strings.Contains(name, "*") {
			p.errorf(at, "Invalid user", "%q has a *, but users are named one by one.", name)
		}
		spelled = append(spelled, wire.Token(name))
	}
	return spelled
}

// checkNames refuses what would match nothing, and so might leave a stack unprotected.
func (p *parser) checkNames(names []string, at hcl.Range) {
	for _, name := range names {
		if name == "" || strings.TrimSpace(name) != name {
			p.errorf(at, "Invalid name", "%q is empty, or has a space at an end.", name)
		}
	}
}

func (p *parser) team(block teamBlock) {
	p.declare("team", block.Name, block.At)
	t := team{name: block.Name, users: p.logins(block.Users, block.At), stacks: block.Stacks, pools: Patterns{messages.DefaultPool}}
	if block.Pools != nil {
		t.pools = *block.Pools
	}
	p.checkNames(slices.Concat(t.stacks, t.pools), block.At)
	const levels = `"apply", "plan", "read" or "outputs"`
	switch level := slices.Index(levelNames, block.May); {
	case level > 0:
		t.may = Level(level)
	case block.May != "":
		p.errorf(block.MayAt, "Invalid level", "It must be %s, and not %q.", levels, block.May)
	case len(block.Stacks) > 0:
		p.errorf(block.At, "Missing level", "A team with stacks needs may = %s.", levels)
	}
	p.rules.teams = append(p.rules.teams, t)
}

func (p *parser) approval(block approvalBlock) {
	p.declare("approval", block.Name, block.At)
	p.checkNames(block.Stacks, block.At)
	a := Approval{Name: block.Name, By: block.By, Wait: DefaultWait, stacks: block.Stacks}
	for _, name := range block.By {
		i := slices.IndexFunc(p.rules.teams, func(t team) bool { return t.name == name })
		if i < 0 {
			p.errorf(block.ByAt, "Unknown team", "No team block is named %q.", name)
			continue
		}
		a.users = append(a.users, p.rules.teams[i].users...)
	}
	if len(block.Stacks) == 0 {
		p.errorf(block.At, "The rule protects nothing", "Name at least one stack.")
	}
	if len(block.By) == 0 {
		p.errorf(block.ByAt, "Nobody can approve", "Name at least one team.")
	}
	if block.Expires != nil {
		var err error
		if a.Wait, err = time.ParseDuration(*block.Expires); err != nil || a.Wait <= 0 {
			p.errorf(block.ExpiresAt, "Invalid time", `It must be a time such as "30m" or "48h".`)
		}
	}
	p.rules.approvals = append(p.rules.approvals, a)
}
