package terminal

import (
	"context"
	"errors"
	"io"

	"golang.org/x/term"
)

// Lines reads standard input line by line. On a terminal there is a prompt, editing and a history.
type Lines struct {
	ui     *UI
	editor *term.Terminal
}

// Lines begins to read. Once a context has ended a Read, standard input must not be read again.
func (u *UI) Lines() *Lines {
	l := &Lines{ui: u}
	if u.Interactive() && u.Terminal() {
		l.editor = term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{u.in, u.Out()}, "")
	}
	return l
}

// Read gives io.EOF at the end of the input, and on a terminal for Ctrl-C and Ctrl-D.
func (l *Lines) Read(ctx context.Context, prompt string) (string, error) {
	if l.editor == nil {
		if l.ui.Interactive() {
			l.ui.write(l.ui.err.w, []byte(prompt))
		}
		return await(ctx, l.ui.readLine)
	}
	fd := int(l.ui.inTerm.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }()
	l.editor.SetPrompt(prompt)
	if err := l.editor.SetSize(l.ui.out.size()); err != nil {
		return "", err
	}
	line, err := await(ctx, l.editor.ReadLine)
	if errors.Is(err, term.ErrPasteIndicator) {
		return line, nil
	}
	return line, err
}

// await gives up a read, which goes on unseen, when ctx ends.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	type answer struct {
		line string
		err  error
	}
	answers := make(chan answer, 1)
	go func() {
		line, err := read()
		answers <- answer{line, err}
	}()
	select {
	case a := <-answers:
		return a.line, a.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
