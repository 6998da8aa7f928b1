package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	estates    = flag.Uint64("estates", 1, "how many estates of each sort to generate")
	estateSeed = flag.Uint64("estate-seed", 1, "the seed of the first")
	commits    = flag.Int("commits", 6, "how many commits to try on each, for -changed")
)

func eachEstateSeed(t *testing.T, test func(t *testing.T, seed uint64)) {
	for seed := *estateSeed; seed < *estateSeed+*estates; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

// route is one way in which a stack's plan comes to depend on a file. In all its texts, @ stands
// for a name of its own. Each file that has the word OLD can be edited. Stacks are in live/.
type route struct {
	// value is an expression, and blocks what it needs.
	value, blocks string
	// files and links are by their paths from the checkout's top, where STACK is the stack's folder.
	files, links map[string]string
	// absent names a file whose coming makes a difference.
	absent string
}

const givesValue = `output "value" { value = "OLD" }`

var routes = []route{
	{value: "local.@", files: map[string]string{"STACK/@.tf": `locals { @ = "OLD" }`}},
	{value: "local.@", blocks: `locals { @ = "plain" }`, absent: "STACK/@_override.tf"},
	{value: "local.@", files: map[string]string{"shared/@.tf.txt": `locals { @ = "OLD" }`}, links: map[string]string{"STACK/@.tf": "../../shared/@.tf.txt"}},
	{value: "var.@", blocks: `variable "@" {}`, files: map[string]string{"STACK/@.auto.tfvars": `@ = "OLD"`}},
	{value: "var.@", blocks: `variable "@" {}`, files: map[string]string{"shared/@.tfvars": `@ = "OLD"`}, links: map[string]string{"STACK/@.auto.tfvars": "../../shared/@.tfvars"}},
	{value: `"${var.common}@"`},
	{value: "module.@.value", blocks: `module "@" { source = "../../modules/@" }`, files: map[string]string{"modules/@/main.tf": givesValue}},
	{value: "module.@.value", blocks: `module "@" { source = "../../modules/@" }`, files: map[string]string{
		"modules/@/main.tf":       "module \"inner\" { source = \"../@-inner\" }\noutput \"value\" { value = module.inner.value }",
		"modules/@-inner/main.tf": `output "value" { value = file("${path.module}/../../data/@") }`, "data/@": "OLD",
	}},
	{value: "module.@.value", blocks: `module "@" { source = "../../modules/@" }`, files: map[string]string{"vendor/@/main.tf": givesValue}, links: map[string]string{"modules/@": "../vendor/@"}},
	{value: "module.@.value", blocks: "module \"@\" {\nsource = \"../../modules/@\"\nname = \"../../data/@\"\n}", files: map[string]string{
		"modules/@/main.tf": "variable \"name\" {}\noutput \"value\" { value = file(var.name) }", "data/@": "OLD",
	}},
	{value: `file("../../data/@")`, files: map[string]string{"data/@": "OLD"}},
	{value: `file("../../data/@")`, files: map[string]string{"vault/@": "OLD"}, links: map[string]string{"data/@": "../vault/@"}},
	{value: `filesha256("${path.cwd}/../../data/@")`, files: map[string]string{"data/@": "OLD"}},
	{value: `file("${dirname(dirname(abspath(path.root)))}/data/@")`, files: map[string]string{"data/@": "OLD"}},
	{value: `file(join("/", ["..", "..", "data", "@"]))`, files: map[string]string{"data/@": "OLD"}},
	{value: `file(file("@.pointer"))`, files: map[string]string{"STACK/@.pointer": "../../data/@", "data/@": "OLD"}},
	{value: `join("", [for name in ["@"] : file("../../data/${name}")])`, files: map[string]string{"data/@": "OLD"}},
	{value: `try(file("../../data/@"), "none")`, absent: "data/@"},
	{value: `tostring(fileexists("../../data/@"))`, absent: "data/@"},
	{value: `join(",", fileset("../../sets", "@/**"))`, files: map[string]string{"sets/@/first": ""}, absent: "sets/@/deep/second"},
	{value: `templatefile("../../data/@.tftpl", {})`, files: map[string]string{"data/@.tftpl": `OLD ${file("../../data/@")}`, "data/@": "OLD"}},
	{value: `local.@`, files: map[string]string{"STACK/@.tf.json": `{"locals": {"@": "${file(\"../../data/@\")}"}}`, "data/@": "OLD"}},
	{value: "data.simsdk_command.@.output", blocks: `data "simsdk_command" "@" { command = "cat ../../data/@" }`, files: map[string]string{"data/@": "OLD"}},
	{value: "data.simsdk_command.@.output", blocks: `data "simsdk_command" "@" { command = "sh ../../scripts/@.sh" }`, files: map[string]string{"scripts/@.sh": "echo OLD"}},
	{value: "data.simsdk_command.@.output", blocks: `data "simsdk_command" "@" { command = "sh @.sh" }`, files: map[string]string{"STACK/@.sh": "cat ../../data/@", "data/@": "OLD"}},
	{value: "data.simsdk_command.@.output", blocks: `data "simsdk_command" "@" { command = "cat ${yamldecode(file("@.yaml")).path}" }`, files: map[string]string{
		"STACK/@.yaml": "path: ../../data/@", "data/@": "OLD",
	}},
}

// checkout is a generated estate in Git, with the edits that can be made to it.
type checkout struct {
	*estate
	edits map[string]func()
}

func (c *checkout) git(args ...string) {
	c.Exec("git", append([]string{"-c", "user.name=n", "-c", "user.email=n@example.com", "-c", "maintenance.auto=false"}, args...)...).OK()
}

func (c *checkout) link(name, target string) {
	must(c.t, os.MkdirAll(filepath.Dir(c.Path(name)), 0o755))
	must(c.t, os.RemoveAll(c.Path(name)))
	must(c.t, os.Symlink(target, c.Path(name)))
}

func (c *checkout) file(name, text string) {
	c.Write(name, text)
	if strings.Contains(text, "OLD") {
		c.edits["edit "+name] = func() { c.Edit(name, "OLD", "NEW") }
	}
}

// lay writes a route's files, and gives its value and its blocks.
func (c *checkout) lay(r route, folder, name string) (value, blocks string) {
	own := strings.NewReplacer("@", name, "STACK", folder).Replace
	for file, text := range r.files {
		c.file(own(file), own(text))
	}
	for link, target := range r.links {
		c.link(own(link), own(target))
		c.edits["relink "+own(link)] = func() {
			c.Exec("cp", "-R", filepath.Join(filepath.Dir(own(link)), own(target)), "copy").OK()
			for file, text := range r.files {
				inCopy := strings.TrimPrefix(own(file), filepath.Join(filepath.Dir(own(link)), own(target)))
				c.Write("copy"+inCopy, strings.ReplaceAll(own(text), "OLD", "NEW"))
			}
			c.link(own(link), c.Path("copy"))
		}
	}
	if r.absent != "" {
		c.edits["add "+own(r.absent)] = func() { c.Write(own(r.absent), own(`locals { @ = "NEW" }`)) }
	}
	return own(r.value), own(r.blocks) + "\n"
}

func generateCheckout(t *testing.T, random *rand.Rand, stacks int) *checkout {
	c := &checkout{estate: emptyEstate(t, inFiles), edits: map[string]func(){}}
	c.file(".gitignore", ".terraform*\n*.tfstate*\n")
	c.file("README", "OLD")
	c.file("common.tfvars", `common = "OLD"`)
	for i, pick := range random.Perm(len(routes))[:stacks] {
		folder := fmt.Sprint("live/s", i)
		value, blocks := c.lay(routes[pick], folder, fmt.Sprint("r", pick))
		if i > 0 && random.IntN(2) == 0 {
			path := fmt.Sprintf(`"../s%d/terraform.tfstate"`, random.IntN(i))
			if random.IntN(4) == 0 {
				// Only a plan can tell which stack this is.
				blocks += fmt.Sprintf("data \"simsdk_echo\" \"where\" {\nname = \"where\"\nvalue = %s\n}\n", path)
				path = "data.simsdk_echo.where.output"
			}
			blocks += fmt.Sprintf("data \"terraform_remote_state\" \"up\" {\nbackend = \"local\"\nconfig = { path = %s }\n}\n", path)
			value += ", data.terraform_remote_state.up.outputs.value"
		}
		c.Write(folder+"/main.tf", blocks+fmt.Sprintf("variable \"common\" {}\noutput \"value\" { value = [%s] }\n", value))
	}
	return c
}

// plan gives the stacks that a plan takes, each with whether it would change.
func (c *checkout) plan(args ...string) map[string]bool {
	changes := map[string]bool{}
	result := c.Flotilla(append([]string{"-chdir=live", "plan", "-all", "-json", "-var-file=../common.tfvars"}, args...)...).OK()
	for _, m := range messagesIn(c.t, result.Stdout) {
		if m.Stack != "" {
			changes[m.Stack] = changes[m.Stack] || m.Type == "outputs" && m.Outputs["value"].Action != "noop"
		}
	}
	return changes
}

// The judge is a plan of all stacks. Before the commit it has no change.
func TestChangedLeavesOutNoStackWhosePlanChanges(t *testing.T) {
	t.Parallel()
	const stacks = 8
	eachEstateSeed(t, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := generateCheckout(t, random, stacks)
		c.Flotilla("-chdir=live", "init", "-all", "-var-file=../common.tfvars").OK()
		c.Flotilla("-chdir=live", "apply", "-all", "-auto-approve", "-var-file=../common.tfvars").OK()
		c.git("init")
		c.git("add", "-A")
		c.git("commit", "-m", "first")

		names := slices.Sorted(maps.Keys(c.edits))
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		names = names[:min(len(names), *commits)]
		changed, taken := 0, 0
		for _, name := range names {
			c.edits[name]()
			c.git("add", "-A")
			c.git("commit", "-m", name)
			all, narrowed := c.plan(), c.plan("-changed=HEAD~1")
			if len(all) != stacks {
				t.Fatalf("the plan of all has %v", all)
			}
			for folder, changes := range all {
				if changes != narrowed[folder] {
					t.Errorf("%s: all stacks give %v, and -changed gives %v. %s is:\n%s", name, all, narrowed, folder, c.Read("live/"+folder+"/main.tf"))
				}
				if changes {
					changed++
				}
			}
			taken += len(narrowed)
			c.git("reset", "--hard", "HEAD~1")
		}
		t.Logf("%d commits: %d plans changed, and %d of %d were made", len(names), changed, taken, len(names)*stacks)
		if changed == 0 || taken == len(names)*stacks {
			t.Error("the commits have put nothing to the test")
		}
	})
}
