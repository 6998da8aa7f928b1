package config

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/syntax"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// InputKind says where an Input came from.
type InputKind uint8

// The kinds of input.
const (
	// FromEnv is a TF_VAR_ variable, which need not be declared.
	FromEnv InputKind = iota
	// FromFlag is a -var flag, or an answer to a prompt.
	FromFlag
	// FromFile is a whole variables file.
	FromFile
	// FromValue is an encoded value, as a test gives.
	FromValue
)

// Input is one source of values for root variables, not yet parsed.
type Input struct {
	Kind InputKind `msgpack:"kind"`
	// Name is the variable's, or the file's.
	Name string `msgpack:"name"`
	Text []byte `msgpack:"text"`
}

// Inputs are in rising order of precedence. They may hold secrets.
type Inputs []Input

// VarFlag is one -var flag, or one -var-file flag if File is set.
type VarFlag struct {
	File  bool
	Value string
}

// CollectInputs gathers values in OpenTofu's order: the environment, terraform.tfvars,
// terraform.tfvars.json, *.auto.tfvars(.json) by name, then the flags as they were given.
func CollectInputs(dir string, env []string, flags []VarFlag) (Inputs, diag.List) {
	var in Inputs
	var r report
	for _, entry := range env {
		if name, text, ok := strings.Cut(entry, "="); ok && strings.HasPrefix(name, "TF_VAR_") {
			in = append(in, Input{FromEnv, strings.TrimPrefix(name, "TF_VAR_"), []byte(text)})
		}
	}
	names, err := fileNames(dir)
	if err != nil {
		return nil, diag.Errorf("Unreadable module directory", "%s.", err)
	}
	for _, flag := range append(automaticFiles(names), flags...) {
		if input, diags := flag.read(dir); r.addList(diags) {
			in = append(in, input)
		}
	}
	return in, r.diags
}

func automaticFiles(names []string) []VarFlag {
	var fixed, auto []VarFlag
	for _, name := range names {
		switch stem := strings.TrimSuffix(name, ".json"); {
		case stem == "terraform.tfvars":
			fixed = append(fixed, VarFlag{true, name})
		case strings.HasPrefix(name, ".#"), strings.HasPrefix(name, "._"):
			// Emacs's locks and macOS's resource forks. Other hidden files count, as under OpenTofu.
		case strings.HasSuffix(stem, ".auto.tfvars"):
			auto = append(auto, VarFlag{true, name})
		}
	}
	return append(fixed, auto...)
}

func (f VarFlag) read(dir string) (Input, diag.List) {
	if f.File {
		data, err := readFile(within(dir, f.Value))
		if errors.Is(err, fs.ErrNotExist) {
			return Input{}, diag.Errorf("Failed to read variables file", "Given variables file %s does not exist.", f.Value)
		} else if err != nil {
			return Input{}, diag.Errorf("Failed to read variables file", "Error while reading %s: %s.", f.Value, err)
		}
		return Input{FromFile, f.Value, data}, nil
	}
	name, text, ok := strings.Cut(f.Value, "=")
	if !ok {
		return Input{}, diag.Errorf("Invalid -var option", `The given -var option %q is not correctly specified. `+
			`It must be a variable name and value separated by an equals sign, like -var="key=value".`, f.Value)
	}
	if strings.HasSuffix(name, " ") {
		return Input{}, diag.Errorf("Invalid -var option", "Variable name %q is invalid due to trailing space.", name)
	}
	return Input{FromFlag, name, []byte(text)}, nil
}

// With adds the answer to a prompt.
func (in Inputs) With(name, text string) Inputs {
	return append(slices.Clip(in), Input{FromFlag, name, []byte(text)})
}

// Check parses the files, without holding their values against any declarations.
func (in Inputs) Check() diag.List {
	_, diags := in.winners()
	return diags
}

// Missing lists by name the required variables that have no value. It is empty
// if a file cannot be parsed, so that Values reports that instead.
func (in Inputs) Missing(root *Module) []*Variable {
	all, diags := in.winners()
	var missing []*Variable
	for _, name := range slices.Sorted(maps.Keys(root.Variables)) {
		if _, ok := all[name]; !ok && root.Variables[name].Required() && !diags.HasErrors() {
			missing = append(missing, root.Variables[name])
		}
	}
	return missing
}

// Values gives every root variable its value, as Variable.Prepare does.
func (in Inputs) Values(root *Module) (map[string]cty.Value, diag.List) {
	all, diags := in.winners()
	if diags.HasErrors() {
		return nil, diags
	}
	r := report{diags}
	r.checkDeclared(all, root)
	values := make(map[string]cty.Value, len(root.Variables))
	for _, v := range inOrder(root.Variables) {
		values[v.Name], diags = all.value(v)
		r.addList(diags)
		if _, given := all[v.Name]; given && v.Deprecated != "" {
			r.addList(new(Config).DeprecatedVariable(v.DeclRange, v))
		}
	}
	return values, r.diags
}

// Source tells the user where the value of a variable comes from.
func (in Inputs) Source(name string) string {
	all, _ := in.winners()
	switch a := all[name]; a.Kind {
	case FromEnv:
		return "TF_VAR_" + name
	case FromFlag:
		return "a -var option"
	default:
		return a.Name
	}
}

func (in Inputs) value(v *Variable) (cty.Value, diag.List) {
	all, diags := in.winners()
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	return all.value(v)
}

// assignment is the input that sets a variable, with its attribute if it is a file.
type assignment struct {
	Input
	attr *hcl.Attribute
}

type assignments map[string]assignment

// winners finds the last assignment to each name.
func (in Inputs) winners() (assignments, diag.List) {
	all := assignments{}
	var r report
	for _, input := range in {
		if input.Kind != FromFile {
			all[input.Name] = assignment{Input: input}
			continue
		}
		_, attrs := r.variablesFile(input)
		for name, attr := range attrs {
			all[name] = assignment{input, attr}
		}
	}
	return all, r.diags
}

var declarationSchema = schemaOf("", "variable name")

// variablesFile gives no file after an error.
func (r *report) variablesFile(input Input) (*hcl.File, hcl.Attributes) {
	parse := syntax.Parse
	// A pipe's name says nothing of its syntax.
	if !strings.HasSuffix(input.Name, ".tfvars") && bytes.HasPrefix(bytes.TrimSpace(textfile.Source(input.Text)), []byte("{")) {
		parse = syntax.ParseJSON
	}
	file, diags := parse(input.Name, input.Text)
	if !r.addList(diags) {
		return nil, nil
	}
	attrs, problems := file.Body.JustAttributes()
	if content, _, _ := file.Body.PartialContent(declarationSchema); problems.HasErrors() && len(content.Blocks) > 0 {
		block := content.Blocks[0]
		r.errorf(block.TypeRange, "Variable declaration in .tfvars file", "A .tfvars file assigns values to variables that "+
			"are declared in .tf files. To set this one, write: %s = <value>", block.Labels[0])
		return nil, nil
	}
	r.add(problems)
	return file, attrs
}

// maxUndeclared is how many undeclared variables are named before the rest are only counted.
const maxUndeclared = 2

func (r *report) checkDeclared(all assignments, root *Module) {
	inFiles := 0
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch a := all[name]; {
		case root.Variables[name] != nil, a.Kind == FromEnv:
		case a.Kind == FromFlag:
			r.addList(diag.Errorf("Value for undeclared variable", "A variable named %q was assigned on the command line, but the "+
				`root module does not declare a variable of that name. To use this value, add a "variable" block to the configuration.`, name))
		default:
			if inFiles++; inFiles <= maxUndeclared {
				r.addList(diag.Warningf("Value for undeclared variable", "The root module does not declare a variable named %q but a value "+
					`was found in file %q. If you meant to use this value, add a "variable" block to the configuration.`, name, a.Name))
			}
		}
	}
	if inFiles > maxUndeclared {
		r.addList(diag.Warningf("Values for undeclared variables",
			"In addition to the other similar warnings shown, %d other variable(s) defined without being declared.", inFiles-maxUndeclared))
	}
}

func (all assignments) value(v *Variable) (cty.Value, diag.List) {
	a, ok := all[v.Name]
	if !ok && v.Required() {
		return cty.DynamicVal, diag.Errorf("No value for required variable", "The root module input variable %q is not set, and has no default "+
			"value. Use a -var or -var-file command line argument to provide a value for this variable.", v.Name).At(v.DeclRange)
	}
	if !ok {
		return v.Default, nil
	}
	given, diags := a.evaluate(v)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	// A diagnostic shows the line that it points to.
	if a.attr == nil || v.Sensitive || v.Ephemeral {
		return v.Prepare(given, v.DeclRange)
	}
	return v.Prepare(given, a.attr.Expr.Range())
}

func (a assignment) evaluate(v *Variable) (cty.Value, diag.List) {
	if a.attr != nil {
		value, diags := a.attr.Expr.Value(nil)
		return value, diag.FromHCL(diags)
	}
	if a.Kind == FromValue {
		return a.value()
	}
	name := "<value for var." + v.Name + ">"
	if v.literal {
		return cty.StringVal(string(a.Text)), textfile.Check(a.Text).At(textfile.Place(name, a.Text, 0))
	}
	expr, diags := syntax.ParseExpression(name, a.Text, hcl.InitialPos)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	value, problems := expr.Value(nil)
	return value, diag.FromHCL(problems)
}
