//go:build realtools && unix

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// list is a local value with n strings.
func list(n int) string {
	var items strings.Builder
	for i := range n {
		fmt.Fprintf(&items, "\"item-%d\",\n", i)
	}
	return "locals {\nlist = [\n" + items.String() + "]\n}\n"
}

func counted(n int, input string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"r\" {\ncount = %d\ninput = %s\n}\n", n, input)
}

// twoModules has n blocks in each, so every record of the second names n dependencies.
func twoModules(n int) string {
	files := "module \"a\" { source = \"./m\" }\nmodule \"b\" {\nsource = \"./m\"\ndepends_on = [module.a]\n}\n-- m/main.tf --\n"
	for i := range n {
		files += fmt.Sprintf("resource \"terraform_data\" \"r%d\" {}\n", i)
	}
	return files
}

var growing = []struct {
	name  string
	size  int
	files func(n int) string
}{
	{"depends_on", 200, twoModules},
	{"lookup", 500, func(n int) string {
		return list(n) + "locals { map = { for i, v in local.list : i => v } }\n" + counted(n, `lookup(local.map, count.index, "")`)
	}},
	{"join", 500, func(n int) string { return list(n) + counted(n, `"${count.index} ${md5(join(",", local.list))}"`) }},
	{"join-each", 100, func(n int) string { return list(n) + counted(n, `join(count.index, local.list)`) }},
	{"heredoc", 10_000, func(n int) string {
		return counted(1, "<<-END\n"+strings.Repeat("  one line of a long script, which runs in ${path.module}\n", n)+"END")
	}},
}

// BenchmarkGrowth runs shapes that tend to grow faster than their result, at two sizes.
func BenchmarkGrowth(b *testing.B) {
	names := []string{"flotilla"}
	if *older != "" {
		names = append(names, "older")
	}
	for _, shape := range growing {
		b.Run(shape.name, func(b *testing.B) {
			lines := "\n### " + shape.name + "\n\n| Engine | Size | State, MB | CPU of apply, s | Plan | Destroy |\n|---|--:|--:|--:|--:|--:|\n"
			for _, name := range names {
				for _, n := range []int{scaled(shape.size), 10 * scaled(shape.size)} {
					p := initialised(b, name, shape.files(n))
					step := func(command, flag string) float64 { return cpu(mustMeasure(b, p, engine(b, name), command, flag)) }
					apply := step("apply", "-auto-approve")
					state, err := os.Stat(p.Path("terraform.tfstate"))
					if err != nil {
						b.Fatal(err)
					}
					lines += fmt.Sprintf("| %s | %d | %.1f | %.2f | %.2f | %.2f |\n",
						name, n, float64(state.Size())/1e6, apply, step("plan", "-detailed-exitcode"), step("destroy", "-auto-approve"))
				}
			}
			fmt.Println(lines)
		})
	}
}
