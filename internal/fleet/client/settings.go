package client

import (
	"flag"

	"github.com/flotilla-iac/flotilla/internal/engine"
	"github.com/flotilla-iac/flotilla/internal/files/statedir"
	"github.com/flotilla-iac/flotilla/internal/fleet/connect"
)

// Settings name a fleet. The zero value means the embedded one.
type Settings struct {
	nats     connect.NATS
	insecure bool
}

// AddFlags adds the settings' flags, and reads their variables.
func (s *Settings) AddFlags(fs *flag.FlagSet, getenv func(string) string) {
	s.nats.AddFlags(fs, getenv)
	connect.InsecureSetting(fs, getenv, &s.insecure)
}

// Fleet reports whether a fleet is named.
func (s *Settings) Fleet() bool { return s.nats.Addresses != "" }

// Options are what Open needs.
type Options struct {
	// Dir is the absolute path of the configuration's folder.
	Dir string
	// Store is for the embedded fleet.
	Store    statedir.Store
	Settings Settings
	// Env is the user's environment, as KEY=VALUE.
	Env       []string
	Executors engine.Executors
	// Notice tells the user what a write waits for.
	Notice func(text string)
	// OutputsSuffice has State give a user who may read no more only the stack's outputs.
	OutputsSuffice bool
	// Programs are for the embedded coordinator.
	Programs map[string]engine.Program
	Log      engine.UserLog
}
