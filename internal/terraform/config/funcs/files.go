package funcs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"

	"github.com/flotilla-iac/flotilla/internal/engine"
)

func (o Options) pathFunctions() table {
	return table{
		"abspath":    mapping("path", infallible(o.absPath)),
		"pathexpand": mapping("path", o.expandHome),
		"basename":   mapping("path", infallible(filepath.Base)),
		"dirname":    mapping("path", infallible(filepath.Dir)),
	}
}

func (o Options) absPath(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(o.Dir, name)
	}
	return filepath.ToSlash(filepath.Clean(name))
}

func (o Options) expandHome(name string) (string, error) {
	rest, ok := strings.CutPrefix(name, "~")
	switch {
	case !ok:
		return name, nil
	case rest != "" && rest[0] != '/' && rest[0] != '\\':
		return "", errors.New("cannot expand user-specific home dir")
	case o.Home == "":
		return "", errors.New("the home folder is not known")
	}
	return filepath.Join(o.Home, rest), nil
}

// fileReader reaches files only through the engine, since functions run on a coordinator.
type fileReader struct{ files engine.Files }

var errNoFiles = errors.New("files cannot be read in this context")

func (r fileReader) functions() table {
	all := table{
		"file":       mapping("path", r.readText),
		"fileexists": define(cty.Bool, r.exists, text("path")),
		"fileset":    define(cty.Set(cty.String), r.set, text("path"), text("pattern")),
	}
	add := func(name string, f func([]byte) string) {
		all["file"+name] = mapping("path", func(name string) (string, error) {
			data, err := r.read(name)
			return f(data), err
		})
	}
	add("base64", toBase64)
	for name, sum := range digests {
		add(name, sum)
	}
	return all
}

func (r fileReader) read(name string) ([]byte, error) {
	if r.files == nil {
		return nil, errNoFiles
	}
	data, err := r.files.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no file exists at %q; this function works only with files that exist before the run, "+
			"so take the content of one that a resource creates from an attribute of that resource", name)
	}
	if err != nil {
		return nil, fmt.Errorf("failed to read %q: %w", name, err)
	}
	return data, nil
}

func (r fileReader) readText(name string) (string, error) {
	data, err := r.read(name)
	if err == nil && !utf8.Valid(data) {
		err = fmt.Errorf("contents of %q are not valid UTF-8; use filebase64 for the bytes, or a function such as filesha256 for their hash", name)
	}
	return string(data), err
}

// is reports whether there is something at a path, and whether it is of a kind.
func (r fileReader) is(name string, want engine.FileKind) (exists, matches bool, err error) {
	if r.files == nil {
		return false, false, errNoFiles
	}
	kind, err := r.files.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, false, nil
	}
	return err == nil, err == nil && kind == want, err
}

func (r fileReader) exists(args []cty.Value) (cty.Value, error) {
	exists, regular, err := r.is(args[0].AsString(), engine.Regular)
	if exists && !regular {
		err = fmt.Errorf("%q is a directory or device, not a regular file", args[0].AsString())
	}
	return cty.BoolVal(regular), err
}

func (r fileReader) set(args []cty.Value) (cty.Value, error) {
	dir := path.Clean(filepath.ToSlash(args[0].AsString()))
	names, err := r.glob(path.Join(dir, args[1].AsString()))
	if err != nil {
		return cty.NilVal, fmt.Errorf("failed to match the pattern %q: %w", args[1].AsString(), err)
	}
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String), nil
	}
	values := make([]cty.Value, len(names))
	for i, name := range names {
		rel, err := filepath.Rel(dir, name)
		if err != nil {
			return cty.NilVal, err
		}
		values[i] = cty.StringVal(filepath.ToSlash(rel))
	}
	return cty.SetVal(values), nil
}

// glob lists only the folder that the pattern's fixed beginning names.
func (r fileReader) glob(pattern string) ([]string, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, doublestar.ErrBadPattern
	}
	base, rest := doublestar.SplitPattern(pattern)
	if _, isDir, err := r.is(base, engine.Directory); !isDir {
		return nil, err
	}
	names, err := r.files.List(base)
	var matched []string
	for _, name := range names {
		if doublestar.MatchUnvalidated(rest, name) {
			matched = append(matched, path.Join(base, name))
		}
	}
	return matched, err
}
