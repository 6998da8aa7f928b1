package fmtcmd

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// difference is a unified diff of two texts that differ. As under OpenTofu it comes from
// the system's program, whose hunks scripts may have recorded.
func difference(ctx context.Context, name string, old, formatted []byte) ([]byte, error) {
	work, err := os.MkdirTemp("", "flotilla-fmt-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	before := filepath.Join(work, "old")
	if err := os.WriteFile(before, old, 0o600); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "diff", "--label=old/"+name, "--label=new/"+name, "-u", before, "-")
	cmd.Stdin = bytes.NewReader(formatted)
	text, err := cmd.Output()
	if len(text) > 0 {
		// It exits with 1 when the two differ.
		return text, nil
	}
	return nil, err
}
