package fmtcmd

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/diff"
)

// difference is a unified diff. As under OpenTofu it is the system's, whose hunks
// scripts may have recorded. A machine without one gets a library's.
func difference(ctx context.Context, name string, old, formatted []byte) []byte {
	if text := systemDiff(ctx, name, old, formatted); len(text) > 0 {
		return text
	}
	return diff.Diff("old/"+name, old, "new/"+name, formatted)
}

func systemDiff(ctx context.Context, name string, old, formatted []byte) []byte {
	work, err := os.MkdirTemp("", "flotilla-fmt-")
	if err != nil {
		return nil
	}
	defer os.RemoveAll(work)
	before := filepath.Join(work, "old")
	if os.WriteFile(before, old, 0o600) != nil {
		return nil
	}
	cmd := exec.CommandContext(ctx, "diff", "--label=old/"+name, "--label=new/"+name, "-u", before, "-")
	cmd.Stdin = bytes.NewReader(formatted)
	text, _ := cmd.Output() // it exits with 1 when the two differ
	return text
}
