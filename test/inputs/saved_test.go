package inputs_test

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/flotilla-iac/flotilla/test/harness"
)

func inUTF16(order binary.AppendByteOrder) func(string) string {
	return func(s string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
			out = order.AppendUint16(out, unit)
		}
		return string(out)
	}
}

func crlf(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }

// savings are the ways in which editors and shells write the same text.
var savings = map[string]func(string) string{
	"CRLF":             crlf,
	"no final newline": strings.TrimSpace,
	"UTF-8 BOM":        func(s string) string { return "\ufeff" + s },
	"PowerShell":       func(s string) string { return inUTF16(binary.LittleEndian)(crlf(s)) },
	"UTF-16BE":         inUTF16(binary.BigEndian),
}

const everyKindOfFile = `
variable "a" {}
variable "b" {}
variable "c" {}
module "m" {
  source = "./m"
  text   = "é😀 ${var.a} ${var.b} ${var.c} ${local.d}"
}
-- locals.tf.json --
{"locals": {
  "d": "δ"
}}
-- m/main.tf --
variable "text" {}
resource "terraform_data" "r" { input = var.text }
-- terraform.tfvars --
a = "α" # one
-- b.auto.tfvars.json --
{"b": "β"}
-- c.tfvars --
c = "γ"
-- flotilla.hcl --
limit "all" {
  types = ["terraform_data"]
}
`

// Each saving must plan no change against what the clean files applied, and its policy must count.
func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := harness.NewProject(t, everyKindOfFile)
	clean.Flotilla("apply", "-auto-approve", "-var-file=c.tfvars").OK().Says("é😀 α β γ δ")
	state := clean.Flotilla("state", "pull").OK().Stdout
	for name, save := range savings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, everyKindOfFile)
			p.Write("terraform.tfstate", state)
			policy := p.Read("flotilla.hcl")
			for _, file := range strings.Fields("main.tf locals.tf.json m/main.tf terraform.tfvars b.auto.tfvars.json c.tfvars flotilla.hcl terraform.tfstate") {
				p.Write(file, save(p.Read(file)))
			}
			p.Flotilla("plan", "-detailed-exitcode", "-var-file=c.tfvars").OK()

			p.Write("flotilla.hcl", save(strings.Replace(policy, "}", "  key = self.nothing\n}", 1)))
			p.Flotilla("plan", "-var-file=c.tfvars").Exits(1).Says("flotilla.hcl line 3", "nothing")

			pushed := harness.NewProject(t, "")
			pushed.Write("pulled", save(state))
			pushed.Flotilla("state", "push", "pulled").OK()
			pushed.Flotilla("state", "show", "module.m.terraform_data.r").OK().Says("é😀 α β γ δ")
		})
	}
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	for name, save := range savings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, "resource \"terraform_data\" \"é\" {}\nresource \"terraform_data\" \"other\" {}")
			p.Write("targets", save("terraform_data.é\n"))
			p.Flotilla("plan", "-target-file=targets").OK().Says("terraform_data.é", "1 to add")

			p = harness.NewProject(t, `resource "null_resource" "r" {}`, "TF_CLI_CONFIG_FILE=cli.tfrc")
			p.Write("cli.tfrc", save("provider_installation {\n  filesystem_mirror { path = \"señor\" }\n}\n"))
			p.Write(".terraform.lock.hcl", save("provider \"registry.opentofu.org/hashicorp/null\" {\n  version = \"9.9.9\"\n}\n"))
			p.Flotilla("init").Exits(1).Says("señor", "9.9.9")

			p = harness.NewProject(t, "")
			p.Write("Pulumi.yaml", save("name: demo\nruntime: nodejs\n"))
			p.Write("Pulumi.dev.yaml", save("config:\n  demo:who: señor\n"))
			p.Flotilla("config", "get", "who", "-s", "dev").OK().Says("señor")
		})
	}
}

func TestHeredocKeepsCarriageReturns(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, "")
	p.Write("main.tf", crlf("variable \"v\" {}\noutput \"o\" {\n  value = <<-EOT\n    a\n    ${var.v}\n  EOT\n}\n"))
	p.Write("terraform.tfvars", crlf("v = <<EOT\nb\nEOT"))
	p.Flotilla("apply", "-auto-approve").OK()
	var got string
	if p.Flotilla("output", "-json", "o").OK().JSON(&got); got != "a\r\nb\r\n\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestEditorLeftoversAreIgnored(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, `output "o" { value = "kept" }`)
	for _, name := range strings.Fields("main.tf~ #main.tf# .main.tf.swp ._main.tf ._x.auto.tfvars x.auto.tfvars~ .#y.auto.tfvars") {
		p.Write(name, "\x00\x05broken")
	}
	for _, lock := range []string{".#main.tf", ".#x.auto.tfvars"} {
		if err := os.Symlink("user@host.1234:5678", p.Path(lock)); err != nil {
			t.Fatal(err)
		}
	}
	p.Flotilla("apply", "-auto-approve").OK().Says("kept")
}

func TestInvalidBytesAreRefusedWithTheCause(t *testing.T) {
	const main = "# caf\xe9, in a comment, is harmless\nvariable \"v\" { default = 1 }\nresource \"terraform_data\" \"r\" { input = var.v }\n"
	applied := harness.NewProject(t, main)
	applied.Flotilla("apply", "-auto-approve", "-var=v=café").OK()
	for name, content := range map[string]string{
		"a.tf":                  "locals {\n  a = \"caf\xe9\"\n}\n",
		"a.tf.json":             "{\"locals\":\n{\"a\": \"caf\xe9\"}}",
		"terraform.tfvars":      "\nv = \"caf\xe9\"\n",
		"terraform.tfvars.json": "{\n\"v\": \"caf\xe9\"}",
		"flotilla.hcl":          "\nstack = \"caf\xe9\"\n",
		"terraform.tfstate":     strings.ReplaceAll(applied.Read("terraform.tfstate"), "é", "\xe9"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, main)
			p.Write(name, content)
			p.Flotilla("apply", "-auto-approve").Exits(1).Says(name, "0xE9 is not valid UTF-8").Omits("Creating")
			if p.Read(name) != content {
				t.Error("the file was changed")
			}
		})
	}
	applied.Flotilla("plan", "-var=v=caf\xe9").Exits(1).Says("var.v", "0xE9 is not valid UTF-8")
}

func TestDamagedStateIsNotANewStack(t *testing.T) {
	const main = `resource "terraform_data" "r" {}`
	applied := harness.NewProject(t, main)
	applied.Flotilla("apply", "-auto-approve").OK()
	good := applied.Read("terraform.tfstate")
	if !json.Valid([]byte(good)) {
		t.Fatal(good)
	}
	for name, damaged := range map[string]string{
		"empty": "", "blank": "\r\n", "only a mark": "\xff\xfe", "cut off": good[:len(good)/2], "cut off in UTF-16": "\xff\xfe{", "zeroed": strings.Repeat("\x00", len(good)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := harness.NewProject(t, main)
			p.Write("terraform.tfstate", damaged)
			p.Write("terraform.tfstate.backup", good)
			p.Flotilla("apply", "-auto-approve").Exits(1).Says("terraform.tfstate.backup").Omits("will be created")
			if p.Read("terraform.tfstate") != damaged || p.Read("terraform.tfstate.backup") != good {
				t.Error("a state file was changed")
			}
			p.Write("terraform.tfstate", good)
			p.Flotilla("plan", "-detailed-exitcode").OK()
		})
	}
}
