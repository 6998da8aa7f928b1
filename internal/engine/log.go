package engine

import "log/slog"

// What providers log may quote credentials. It is asked for by the command that starts a run, and
// goes to that command alone: it is not progress, and is in no feed, journal, trace or daemon's log.

// LogWish says what a user wants to read of the providers' logs. Its meaning is the executor's.
type LogWish struct {
	Level string `msgpack:"level"`
	JSON  bool   `msgpack:"json,omitempty"`
	// Variables are more settings for the providers, as NAME=VALUE. They hold no secret and no path.
	Variables []string `msgpack:"variables,omitempty"`
}

// ProviderLog is a wish, and where the lines go.
type ProviderLog struct {
	LogWish
	// Write takes whole lines. It may be called concurrently.
	Write func(lines []byte)
}

// UserLog is what a user wants logged. The zero value is nothing.
type UserLog struct {
	// Own takes the command's own lines.
	Own       *slog.Logger
	Providers *ProviderLog
	// File is where both go, if not to the terminal. Workers get no copy of it.
	File string
}
