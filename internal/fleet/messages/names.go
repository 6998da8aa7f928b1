package messages

import (
	"crypto/rand"
	"encoding/hex"
	"os"
	"regexp"
	"time"
)

// WorkersPrefix is where the workers' keys are in etcd; see package presence.
const WorkersPrefix = "/flotilla/workers/"

// The defaults of the settings that coordinators and workers share.
const (
	DefaultLease      = 10 * time.Second
	DefaultCutoff     = 90 * time.Second
	DefaultQuarantine = 30 * time.Second
	DefaultSlots      = 64
)

// CallsPerSeat is the cap of a run that sets no parallelism. Reads that ask the cloud only start from it.
const CallsPerSeat = 10

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9-]+`)
	validID   = regexp.MustCompile(`^[A-Za-z0-9-]{1,100}$`)
)

// Hostname is this machine's name, or empty.
func Hostname() string {
	host, _ := os.Hostname()
	return host
}

// NewPeerID returns a name that no other process has: the host's, and a random part.
func NewPeerID() string {
	host := notInName.ReplaceAllString(Hostname(), "-")
	return host[:min(len(host), 30)] + "-" + random(5)
}

// NewRunID returns an id that sorts by time.
func NewRunID(now time.Time) string {
	return now.UTC().Format("20060102-150405") + "-" + random(4)
}

// ValidID reports whether an id from a message can be part of an etcd key or a file name.
func ValidID(id string) bool { return validID.MatchString(id) }

func random(bytes int) string {
	b := make([]byte, bytes)
	_, _ = rand.Read(b) // never fails
	return hex.EncodeToString(b)
}
