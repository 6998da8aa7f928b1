package cliconfig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/flotilla-iac/flotilla/internal/platform/atomicfile"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
)

// TokenStore is where "login" keeps one host's token.
type TokenStore struct {
	config *Config
	host   string
	// File is the credentials file, or "" if the credentials helper keeps the token.
	File string
}

// TokenStore refuses a host whose token the user has written into a file by hand.
func (c *Config) TokenStore(host string) (TokenStore, error) {
	dirs := c.configDirs()
	if len(dirs) == 0 {
		return TokenStore{}, errors.New("there is no home folder to keep credentials in; set HOME")
	}
	// As under OpenTofu, XDG_CONFIG_HOME counts only for those who have no ~/.terraform.d.
	dir := dirs[0]
	if !exists(dir) {
		dir = dirs[len(dirs)-1]
	}
	s := TokenStore{config: c, host: host, File: filepath.Join(dir, "credentials.tfrc.json")}
	switch from := c.tokenFiles[host]; {
	case from == s.File:
	case from != "":
		return s, fmt.Errorf("the credentials for %s are written in %s; change or remove them there", host, from)
	case c.helperProgram() != "":
		s.File = ""
	case c.helper != nil:
		// The user has asked that tokens be kept out of plain files.
		return s, fmt.Errorf("the credentials helper terraform-credentials-%s is not in the user's plugins folder", c.helper[0])
	}
	return s, nil
}

// String names the store to the user.
func (s TokenStore) String() string {
	if s.File == "" {
		return fmt.Sprintf("the credentials helper %q", s.config.helper[0])
	}
	return s.File
}

// Unread reports whether commands pass the store over, as they do under TF_CLI_CONFIG_FILE.
func (s TokenStore) Unread() bool {
	named := s.config.namedFile()
	return s.File != "" && named != "" && named != s.File
}

// Save replaces the host's token.
func (s TokenStore) Save(ctx context.Context, token string) error {
	entry, err := json.Marshal(credentials{token})
	if err != nil {
		return err
	}
	if s.File == "" {
		_, err := s.config.runHelper(ctx, "store", s.host, entry)
		return err
	}
	_, err = s.rewrite(entry)
	return err
}

// Forget removes the host's token, and reports whether there may have been one.
func (s TokenStore) Forget(ctx context.Context) (found bool, err error) {
	if s.File == "" {
		_, err := s.config.runHelper(ctx, "forget", s.host, nil)
		return true, err
	}
	return s.rewrite(nil)
}

// rewrite sets the host's entry, or with nil removes it. All else in the file is kept.
func (s TokenStore) rewrite(entry json.RawMessage) (found bool, err error) {
	document, hosts, err := s.read()
	if err != nil {
		return false, fmt.Errorf("%s cannot be read: %w", s.File, err)
	}
	for name := range hosts {
		if host, _ := Host(name); host == s.host {
			found = true
			delete(hosts, name)
		}
	}
	if entry != nil {
		hosts[s.host] = entry
	} else if !found {
		return false, nil
	}
	if document["credentials"], err = json.Marshal(hosts); err != nil {
		return found, err
	}
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return found, err
	}
	if err := os.MkdirAll(filepath.Dir(s.File), 0o755); err != nil {
		return found, err
	}
	return found, atomicfile.Write(s.File, append(text, '\n'), 0o600)
}

type jsonObject = map[string]json.RawMessage

func (s TokenStore) read() (document, hosts jsonObject, err error) {
	text, err := os.ReadFile(s.File)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	if document, err = decodeObject(textfile.Source(text)); err != nil {
		return nil, nil, err
	}
	hosts, err = decodeObject(document["credentials"])
	return document, hosts, err
}

// decodeObject takes no text, and null, for an empty object.
func decodeObject(text []byte) (object jsonObject, err error) {
	if len(text) > 0 {
		err = json.Unmarshal(text, &object)
	}
	if object == nil {
		object = jsonObject{}
	}
	return object, err
}
