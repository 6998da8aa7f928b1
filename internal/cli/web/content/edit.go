package content

import "strings"

// ReadEdit is the Reader of a run that only edits a state, and whose one message is plain text.
func ReadEdit(run *Run, message []byte) error {
	title, lines, _ := strings.Cut(strings.TrimSpace(string(message)), ":\n\n")
	group := Group{Action: Other, Title: title, Lines: strings.Split(lines, "\n"), Members: []Member{{}}}
	run.Plans = append(run.Plans, func() (*Plan, error) { return &Plan{Groups: []Group{group}}, nil })
	return nil
}
