package cli

import (
	"time"

	"github.com/flotilla-iac/flotilla/internal/cli/command"
)

// listing shows items as a table, or with -json as an array.
type listing[T any] struct {
	json   *bool
	none   string
	header []string
	rows   func(T) [][]string
}

func newListing[T any](f *command.Flags, none string, header []string, rows func(T) [][]string) listing[T] {
	return listing[T]{f.Bool("json", false, "Write a JSON array."), none, header, rows}
}

func (l listing[T]) show(env *command.Env, items []T) error {
	if *l.json {
		return env.UI.JSON(append([]T{}, items...))
	}
	var rows [][]string
	for _, item := range items {
		rows = append(rows, l.rows(item)...)
	}
	if len(rows) == 0 {
		env.UI.Printf("%s\n", l.none)
		return nil
	}
	env.UI.Table(l.header, rows)
	return nil
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}
