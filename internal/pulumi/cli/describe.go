package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/flotilla-iac/flotilla/internal/pulumi/cli/project"
	"github.com/flotilla-iac/flotilla/internal/pulumi/executor/launch"
)

// parseSize reads a number of bytes. Its units are all powers of 1024.
func parseSize(text string) (int64, error) {
	number := strings.TrimRight(text, "KMGTkmgtiBb")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text[len(number):]), "B"), "I")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	power, known := map[string]int{"": 0, "K": 1, "M": 2, "G": 3, "T": 4}[unit]
	if err != nil || !known || !(n >= 0 && n < 1<<22 || power == 0 && n >= 0 && n < 1<<62) {
		return 0, fmt.Errorf("the program's memory cap is %q, which is not a size such as 512MiB or 4GiB", text)
	}
	return int64(n * float64(int64(1)<<(10*power))), nil
}

// describe fills in the project and its configuration.
func (f *folder) describe(ctx context.Context, r *request) (err error) {
	r.Project = f.file.Describe(f.name.Organization, f.name.Stack)
	r.Project.Downloads = launch.DownloadsOf(f.env.Getenv)
	if r.Project.MemoryCap, err = parseSize(cmp.Or(r.memory, f.env.Getenv("FLOTILLA_PROGRAM_MEMORY"), "2GiB")); err != nil {
		return err
	}
	path := f.file.StackPath(f.name.Stack)
	if r.configFile != "" {
		path = f.env.Path(r.configFile)
	}
	s, err := f.file.OpenStack(path)
	if err != nil {
		return err
	}
	if r.configFile != "" && !s.Exists {
		return fmt.Errorf("there is no file %s, which -config-file names", r.configFile)
	}
	values, err := f.file.Values(s, f.decrypter(ctx, s))
	if err != nil {
		return err
	}
	for _, setting := range r.config {
		key, text, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("-config takes KEY=VALUE")
		}
		values[project.Qualify(f.file.Name, key)] = text
	}
	return f.file.Configure(&r.Project, values)
}
