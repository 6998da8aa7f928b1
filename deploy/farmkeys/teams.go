package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/fleet/credentials"
	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
)

//go:embed access.hcl
var firstTeams string

var firstUsers = []string{"net-ci", "net-oncall", "app-ci"}

// generate makes the keys, and an access file if there is none. A new farm gets teams
// to start from. One that has users already keeps all their rights, and gets no approval rule.
func generate(dir credentials.Dir, o credentials.Options) error {
	file := dir.Path(credentials.Coordinator, credentials.AccessFile)
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return dir.Generate(o)
	}
	present, err := dir.Clients()
	if err != nil {
		return err
	}
	admins := slices.Compact(slices.Sorted(slices.Values(slices.Concat(present, o.Clients))))
	teams := ""
	if len(present) == 0 {
		teams = firstTeams
		admins = slices.DeleteFunc(admins, func(name string) bool { return slices.Contains(firstUsers, name) })
		o.Clients = slices.Concat(o.Clients, firstUsers)
	}
	if err := dir.Generate(o); err != nil {
		return err
	}
	for i, name := range admins {
		admins[i] = fmt.Sprintf("%q", name)
	}
	const head = "# Who may do what; see docs/teams.md. An edit takes effect at once.\nadmins = [%s]\n"
	return atomicfile.Write(file, []byte(fmt.Sprintf(head, strings.Join(admins, ", "))+teams), 0o644)
}
