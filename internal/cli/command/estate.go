package command

import "github.com/flotilla-iac/flotilla/internal/cli/terminal"

// In gives the surroundings of the same command, had it been started in another folder.
func (e *Env) In(dir string, ui *terminal.UI) *Env {
	return &Env{Dir: dir, StartDir: dir, Program: e.Program, UI: ui, Environ: e.Environ, Version: e.Version, Connector: e.Connector}
}
