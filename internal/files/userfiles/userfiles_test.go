package userfiles_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/flotilla-iac/flotilla/internal/files/userfiles"
)

func TestLinks(t *testing.T) {
	top := t.TempDir()
	at := func(name string) string { return filepath.Join(top, name) }
	if err := errors.Join(
		os.MkdirAll(at("real/project/sub"), 0o755),
		os.WriteFile(at("real/beside"), []byte("beside"), 0o644),
		os.WriteFile(at("real/project/sub/a"), nil, 0o644),
		os.Symlink("real/project", at("link")),
		os.Symlink("sub", at("real/project/twin")),
		os.Symlink("..", at("real/project/sub/up")),
		os.Symlink("nowhere", at("real/project/broken")),
		os.Symlink("loop", at("real/project/loop")),
	); err != nil {
		t.Fatal(err)
	}
	disk := userfiles.Disk{Dir: at("link"), Home: at("real")}
	if names, err := disk.List("."); err != nil || !slices.Equal(names, []string{"sub/a", "twin/a"}) {
		t.Errorf("listed %v, %v", names, err)
	}
	for _, name := range []string{"../beside", "~/beside", at("real/beside")} {
		if data, err := disk.ReadFile(name); string(data) != "beside" {
			t.Errorf("%s: %q, %v", name, data, err)
		}
	}
	if _, err := disk.Stat("broken"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a broken link gave %v", err)
	}
	if _, err := userfiles.Read(at("real/beside"), 5); err == nil {
		t.Error("read a file beyond the limit")
	}
}
