package terminal

import (
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/term"
)

// ErrNoAnswer is returned by Ask when standard input has ended.
var ErrNoAnswer = errors.New("standard input ended before an answer was given")

// Question is something to ask the user.
type Question struct {
	Title string
	// Detail is shown, indented, below the title.
	Detail string
	// Secret hides what is typed.
	Secret bool
}

// Ask shows a question and reads one line, from a terminal or a pipe. Once ctx
// has ended a question, standard input must not be read again.
func (u *UI) Ask(ctx context.Context, q Question) (string, error) {
	if u.silent() {
		return "", errors.New("a question cannot be asked when -json is set; approve in advance, or use -json-into")
	}
	read := u.readLine
	if q.Secret && u.inTerm != nil {
		fd := int(u.inTerm.Fd())
		before, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		// An interrupted ReadPassword would leave the echo off.
		defer func() { _ = term.Restore(fd, before) }()
		read = func() (string, error) {
			line, err := term.ReadPassword(fd)
			return string(line), err
		}
	}
	u.show(q)
	defer u.Printf("\n")
	line, err := await(ctx, read)
	if errors.Is(err, io.EOF) {
		return "", ErrNoAnswer
	}
	return line, err
}

// Confirm asks a question that only "yes" answers in the affirmative.
func (u *UI) Confirm(ctx context.Context, title, detail string) (bool, error) {
	answer, err := u.Ask(ctx, Question{Title: title, Detail: detail})
	return err == nil && strings.TrimSpace(answer) == "yes", err
}

func (u *UI) show(q Question) {
	text := u.Style().Bold(Clean(q.Title)) + "\n"
	if q.Detail != "" {
		text += "  " + strings.ReplaceAll(Clean(strings.TrimRight(q.Detail, "\n")), "\n", "\n  ") + "\n\n"
	}
	u.write(u.out.w, []byte(text+"  "+u.Style().Bold("Enter a value:")+" "))
}

func (u *UI) readLine() (string, error) {
	line, err := u.in.ReadString('\n')
	if errors.Is(err, io.EOF) && line != "" {
		err = nil
	}
	return strings.TrimRight(line, "\r\n"), err
}
