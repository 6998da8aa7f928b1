package funcs

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	yaml "go.yaml.in/yaml/v3"

	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
)

// Limits on the functions whose result can be vastly larger than their arguments.
const (
	// MaxStringSize bounds, in bytes, what padding, replacing or unpacking may make.
	MaxStringSize = 128 << 20
	// MaxElements bounds what setproduct and the aliases of a YAML document may make.
	MaxElements = 2_000_000
	// MaxTemplateDepth bounds templates that render templates, as OpenTofu does.
	MaxTemplateDepth = 1024
	// MaxTemplateCalls bounds all the templates rendered under one call.
	MaxTemplateCalls = 20_000
	// MaxBcryptCost takes about a minute, and each step above it twice as long.
	MaxBcryptCost = 20
)

var (
	errTooLong = fmt.Errorf("the result would be longer than the limit of %d MiB", MaxStringSize>>20)
	errTooMany = fmt.Errorf("the result would have more than the limit of %d elements", MaxElements)
	errTooDeep = fmt.Errorf("nesting is too deep: the limit is %d levels", syntax.MaxDepth)
)

// limits are checked before a function sees its arguments, which may be marked, null or unknown.
var limits = map[string]func([]cty.Value) error{
	"format":     limitFormat,
	"formatlist": limitFormat,
	"indent":     limitIndent,
	"join":       limitJoin,
	"jsondecode": func(args []cty.Value) error { return syntax.CheckJSON([]byte(textOf(args[0]))) },
	"setproduct": limitProduct,
	"yamldecode": limitYAML,
}

// peek is the value without its outer marks, if there is anything in it to measure.
func peek(v cty.Value) (cty.Value, bool) {
	v, _ = v.Unmark()
	return v, v.IsKnown() && !v.IsNull()
}

func textOf(v cty.Value) string {
	if v, ok := peek(v); ok && v.Type() == cty.String {
		return v.AsString()
	}
	return ""
}

// lengthOf is 1 for what is not a known collection.
func lengthOf(v cty.Value) float64 {
	if v, ok := peek(v); ok && v.CanIterateElements() {
		return float64(v.LengthInt())
	}
	return 1
}

func checkSize(bytes float64) error {
	if bytes > MaxStringSize {
		return errTooLong
	}
	return nil
}

var widthPattern = regexp.MustCompile(`%%|%[-+# 0]*(\d*)\.?(\d*)`)

func limitFormat(args []cty.Value) error {
	format, digits := textOf(args[0]), 0
	for i := 0; i < len(format) && digits < 4; i++ {
		if digits++; format[i] < '0' || format[i] > '9' {
			digits = 0
		}
	}
	if digits < 4 {
		return nil
	}
	padding, rows := 0.0, 1.0
	for _, verb := range widthPattern.FindAllStringSubmatch(format, -1) {
		for _, number := range verb[1:] {
			n, _ := strconv.ParseFloat(number, 64)
			padding += n
		}
	}
	for _, arg := range args[1:] {
		rows = max(rows, lengthOf(arg))
	}
	return checkSize(padding * rows)
}

func limitIndent(args []cty.Value) error {
	spaces, ok := peek(args[0])
	if !ok {
		return nil
	}
	n, _ := spaces.AsBigFloat().Float64()
	return checkSize(n * float64(max(1, strings.Count(textOf(args[1]), "\n"))))
}

func limitJoin(args []cty.Value) error {
	separators := -1.0
	for _, list := range args[1:] {
		separators += lengthOf(list)
	}
	return checkSize(separators * float64(len(textOf(args[0]))))
}

func limitProduct(args []cty.Value) error {
	product := 1.0
	for _, arg := range args {
		product *= lengthOf(arg)
	}
	if product*float64(len(args)) > MaxElements {
		return errTooMany
	}
	return nil
}

// limitYAML measures a document with a parser that, unlike cty's, bounds its own depth.
func limitYAML(args []cty.Value) error {
	source := textOf(args[0])
	if len(source) <= syntax.MaxDepth && !strings.Contains(source, "*") {
		return nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(source), &document); err != nil {
		if strings.Contains(err.Error(), "exceeded max depth") {
			return errTooDeep
		}
		return nil // yamldecode has the last word on syntax
	}
	switch extent := (yamlExtents{}).of(&document); {
	case extent.depth > syntax.MaxDepth+1:
		return errTooDeep
	case extent.nodes > float64(MaxElements+len(source)):
		return errTooMany
	}
	return nil
}

// yamlExtent is the size of a node once its aliases are expanded.
type yamlExtent struct {
	nodes float64
	depth int
}

// yamlExtents remembers the anchored nodes.
type yamlExtents map[*yaml.Node]yamlExtent

func (seen yamlExtents) of(n *yaml.Node) yamlExtent {
	if n.Alias != nil {
		return seen[n.Alias]
	}
	extent := yamlExtent{nodes: 1}
	for _, child := range n.Content {
		inner := seen.of(child)
		extent = yamlExtent{extent.nodes + inner.nodes, max(extent.depth, inner.depth+1)}
	}
	if n.Anchor != "" {
		seen[n] = extent
	}
	return extent
}
