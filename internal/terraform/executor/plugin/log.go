package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/encoding/protowire"
)

// maxLogLine is where a line that has no end is broken.
const maxLogLine = 4 << 20

// userLog turns a plugin's stderr into the lines that OpenTofu would log, for a user who has set TF_LOG.
type userLog struct {
	logger hclog.Logger

	mu   sync.Mutex
	line []byte
	// level is that of the last line in plain text that named one. The lines after it continue it.
	level hclog.Level
}

// LevelVariables picks those by which providers' SDKs set levels. Their others name files, which a worker must not write.
func LevelVariables(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		isLevel := hclog.LevelFromString(value) != hclog.NoLevel || strings.EqualFold(value, "json")
		return !strings.HasPrefix(name, "TF_LOG") || strings.Contains(name, "_PATH") || strings.HasSuffix(name, "_DIR") || !isLevel
	})
}

type linesTo func([]byte)

func (write linesTo) Write(p []byte) (int, error) {
	write(p)
	return len(p), nil
}

// userLog gives nil if nobody reads the plugin's log.
func (c Command) userLog() *userLog {
	wanted := c.Log
	if wanted == nil {
		return nil
	}
	return &userLog{level: hclog.Debug, logger: hclog.New(&hclog.LoggerOptions{
		Name: "provider." + filepath.Base(cmp.Or(c.Path, c.Type)), Level: hclog.LevelFromString(wanted.Level), JSONFormat: wanted.JSON, Output: linesTo(wanted.Write),
	})}
}

func (l *userLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for part := range bytes.Lines(p) {
		l.line = append(l.line, part...)
		if bytes.HasSuffix(part, []byte("\n")) || len(l.line) > maxLogLine {
			l.log(bytes.TrimRight(l.line, "\r\n"))
			l.line = l.line[:0]
		}
	}
	return len(p), nil
}

// namedLevel finds the level of a line that Go's own logger wrote.
var namedLevel = regexp.MustCompile(`^[-0-9/:.TZ+ ]*\[(TRACE|DEBUG|INFO|WARN|ERROR)\]`)

func (l *userLog) log(line []byte) {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if decoder.Decode(&fields) == nil && fields["@message"] != nil {
		l.logFields(fields)
		return
	}
	if named := namedLevel.FindSubmatch(line); named != nil {
		l.level = hclog.LevelFromString(string(named[1]))
	} else if beginsPanic(line) {
		l.level = hclog.Error
	}
	l.logger.Log(l.level, string(line))
}

func (l *userLog) logFields(fields map[string]any) {
	message, _ := fields["@message"].(string)
	name, _ := fields["@level"].(string)
	level := hclog.LevelFromString(name)
	if level == hclog.NoLevel {
		level = hclog.Debug
	}
	var pairs []any
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch key {
		case "@message", "@level":
		case "@timestamp":
			pairs = append(pairs, "timestamp", fields[key])
		default:
			pairs = append(pairs, key, fields[key])
		}
	}
	l.logger.Log(level, message, pairs...)
}

// printed takes one message of the stream in which go-plugin sends what a plugin prints.
func (l *userLog) printed(message []byte) {
	const dataField = 2
	data, _ := protowire.ConsumeBytes(unknownField(message, dataField, protowire.BytesType))
	l.logger.Warn("unexpected data", "output", strings.TrimSpace(string(data)))
}
