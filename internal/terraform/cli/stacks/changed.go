package stacks

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/config"
	"github.com/flotilla-iac/flotilla/internal/terraform/config/schema"
)

const (
	// longestText bounds the files in which paths are looked for.
	longestText = 4 << 20
	longestPath = 4096
)

var (
	readingFunction = regexp.MustCompile(`^((core::)?(template)?file\w*|provider::local::\w+)$`)
	// reaching finds, in a text that is not parsed here, what may lead to a file elsewhere.
	reaching = regexp.MustCompile(`\b((template)?file\w*|templatestring|dirname)\s*\(|` + climbing.String())
	climbing = regexp.MustCompile(`(^|[^.])\.\.($|[^.])`)
	// separators part the words of a command line.
	separators = regexp.MustCompile(`[\s"'=,;|&<>()]+`)
)

// Source is a stack as config.Collect has read it.
type Source struct {
	Dir, Home string
	Root      *config.Config
	Bundle    config.Bundle
	Inputs    config.Inputs
}

// Affects reports whether the changes can alter a stack's plan, other than through the
// stacks that it needs. In doubt they can.
//
// A stack depends on its own folder, those of its modules, its files of variables, what
// its functions read, and whatever a text in it may name outside those. A file that is
// named, such as a script, counts as such a text in its turn.
func (c *Changes) Affects(s Source) bool {
	if c.relinked || len(c.paths) == 0 {
		return c.relinked
	}
	s.Dir = statedir.Resolve(s.Dir)
	w := &watch{Changes: c, Source: s, parsed: map[string]*hclsyntax.Body{}, opened: map[string]bool{}}
	for dir := range s.Bundle.Dirs {
		w.file(dir)
	}
	for _, name := range s.Inputs.Files() {
		w.file(name)
	}
	// A program may read anything.
	w.affected = w.affected || runsProgram(s.Root)
	values, _ := s.Inputs.Values(s.Root.Module)
	for _, value := range values {
		value, _ = value.UnmarkDeep()
		w.texts(value)
	}
	for module := range s.Root.All() {
		for _, f := range s.Bundle.Dirs[module.Origin.Dir] {
			if !w.affected {
				w.source(module, f)
			}
		}
	}
	return w.affected
}

func runsProgram(root *config.Config) bool {
	for module := range root.All() {
		for address := range module.Module.Resources {
			if address.Type == "external" {
				return true
			}
		}
	}
	return false
}

// watch holds the files that one stack may read against the changes.
type watch struct {
	*Changes
	Source
	affected bool
	parsed   map[string]*hclsyntax.Body
	// opened holds the paths that open has tried.
	opened map[string]bool
}

func (w *watch) disk() userfiles.Disk { return userfiles.Disk{Dir: w.Dir, Home: w.Home} }

func (w *watch) path(name string) string { return filepath.Clean(w.disk().Path(name)) }

// file takes a file or a folder that the stack reads.
func (w *watch) file(name string) {
	name = w.path(name)
	w.affected = w.affected || w.touches(name) || w.touches(statedir.Resolve(name))
}

// open takes the text of what may be a file in the checkout.
func (w *watch) open(name string) {
	name = w.path(name)
	if w.affected || w.opened[name] {
		return
	}
	w.opened[name] = true
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || !within(statedir.Resolve(name), w.top) || leftByRuns(name) {
		return
	}
	// An archive or a program names nothing that can be found here.
	if text, err := userfiles.Read(name, longestText); err == nil && utf8.Valid(text) {
		w.texts(cty.StringVal(string(text)))
	}
}

// texts takes a value whose strings a provider or a command may take for paths.
func (w *watch) texts(value cty.Value) {
	for _, text := range schema.Strings(value) {
		for _, word := range append(separators.Split(text, -1), text) {
			if !w.affected && len(word) <= longestPath {
				w.word(strings.ReplaceAll(word, `\`, "/"))
			}
		}
	}
}

func (w *watch) word(word string) {
	word = strings.TrimPrefix(strings.TrimPrefix(word, "file://"), "fileb://")
	if pattern := strings.IndexAny(word, "*?[{%$"); pattern >= 0 {
		w.affected = w.affected || climbing.MatchString(word[pattern:])
		word = word[:strings.LastIndex(word[:pattern], "/")+1]
	}
	w.open(word)
	rooted := filepath.IsAbs(word) || strings.HasPrefix(word, "~/")
	if rooted && within(statedir.Resolve(w.path(word)), w.top) {
		w.file(word)
	}
	if !climbing.MatchString(word) {
		return
	}
	// It may be joined to the path of any module, or to one that is not known here.
	for dir := range w.Bundle.Dirs {
		w.file(dir + "/" + word)
		w.open(dir + "/" + word)
	}
	if end := strings.Trim(word[strings.LastIndex(word, "..")+len(".."):], "/"); end != "" {
		w.affected = w.affected || slices.ContainsFunc(w.paths, func(changed string) bool {
			return strings.Contains(filepath.ToSlash(changed)+"/", "/"+end+"/")
		})
	}
}

func (w *watch) source(module *config.Config, f config.File) {
	text := textfile.Source(f.Data)
	name := module.Origin.Dir + "/" + f.Name
	if w.parsed[name] == nil {
		file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
		if strings.HasSuffix(name, ".json") || diags.HasErrors() {
			w.affected = w.affected || reaching.Match(text)
			w.texts(cty.StringVal(string(text)))
			return
		}
		w.parsed[name] = file.Body.(*hclsyntax.Body)
	}
	// A module's source is among the folders already, and the parts of a template count as a whole.
	skipped := map[hclsyntax.Node]bool{}
	_ = hclsyntax.VisitAll(w.parsed[name], func(node hclsyntax.Node) hcl.Diagnostics { // the visitor gives none
		switch node := node.(type) {
		case *hclsyntax.Block:
			if source := node.Body.Attributes["source"]; source != nil && node.Type == "module" {
				skipped[source.Expr] = true
			}
		case *hclsyntax.FunctionCallExpr:
			w.call(module, node)
		case *hclsyntax.TemplateExpr:
			if !skipped[node] {
				w.template(module, node)
			}
		}
		return nil
	})
}

func (w *watch) call(module *config.Config, call *hclsyntax.FunctionCallExpr) {
	name := strings.TrimPrefix(call.Name, "core::")
	switch {
	case len(call.Args) == 0:
	case name == "dirname":
		// It climbs without "..".
		w.argument(module, call)
	case name == "templatestring":
		text, known := textOf(module, call.Args[0])
		w.affected = w.affected || !known || reaching.MatchString(text)
	case name == "templatefile":
		text, _ := w.disk().ReadFile(w.argument(module, call.Args[0])) // what is missing reads nothing
		w.affected = w.affected || reaching.Match(text)
	case name == "fileset":
		w.argument(module, call.Args[0])
		pattern, known := textOf(module, call.Args[len(call.Args)-1])
		w.affected = w.affected || !known || climbing.MatchString(pattern)
	case readingFunction.MatchString(call.Name):
		w.argument(module, call.Args[0])
	}
}

// argument takes an expression that names a file, which if it is not known may be any.
func (w *watch) argument(module *config.Config, expr hcl.Expression) string {
	name, known := textOf(module, expr)
	if known {
		w.file(name)
		w.open(name)
	}
	w.affected = w.affected || !known
	return name
}

func (w *watch) template(module *config.Config, template *hclsyntax.TemplateExpr) {
	if text, known := textOf(module, template); known {
		w.texts(cty.StringVal(text))
		return
	}
	// Each part that is not known stands for anything.
	var pattern strings.Builder
	for _, part := range template.Parts {
		text, known := textOf(module, part)
		if !known {
			text = "*"
		}
		pattern.WriteString(text)
	}
	w.texts(cty.StringVal(pattern.String()))
}

func textOf(module *config.Config, expr hcl.Expression) (text string, known bool) {
	value, known := evaluate(module, expr, nil)
	if !known || value.IsNull() || value.Type() != cty.String {
		return "", false
	}
	return value.AsString(), true
}
