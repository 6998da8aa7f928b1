package provisioner

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/flotilla-iac/flotilla/internal/platform/proc"
)

// upload is the sending end of the scp protocol, which is all that OpenTofu asks of a host.
type upload struct {
	to      io.Writer
	answers *bufio.Reader
}

// scp has the host receive into a path. flags may add "r" for folders.
func (h *host) scp(flags, target string, send func(*upload) error) error {
	session, err := h.client.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	var complaint proc.Tail
	session.Stderr = &complaint
	to, err := session.StdinPipe()
	if err != nil {
		return err
	}
	from, err := session.StdoutPipe()
	if err != nil {
		return err
	}
	if err := session.Start("scp -t" + flags + " " + h.quote(target)); err != nil {
		return err
	}
	u := &upload{to, bufio.NewReader(from)}
	if err = u.accepted(); err == nil {
		err = send(u)
	}
	to.Close()
	ended := session.Wait()
	if exit, ok := errors.AsType[*ssh.ExitError](ended); ok && exit.ExitStatus() == 127 {
		return errors.New("upload failed: the host has no scp")
	}
	if err = cmp.Or(err, ended); err != nil {
		return fmt.Errorf("upload failed: %w %s", err, complaint.String())
	}
	return nil
}

// accepted reads the answer to what was last sent.
func (u *upload) accepted() error {
	code, err := u.answers.ReadByte()
	if err != nil || code == 0 {
		return err
	}
	reason, _ := u.answers.ReadString('\n') // The code alone says that it has failed.
	return errors.New(strings.TrimSpace(reason))
}

func (u *upload) announce(kind string, size int64, name string) error {
	if strings.Contains(name, "\n") {
		return fmt.Errorf("the name %q has a line break, which scp cannot carry", name)
	}
	if _, err := fmt.Fprintf(u.to, "%s %d %s\n", kind, size, name); err != nil {
		return err
	}
	return u.accepted()
}

func (u *upload) file(name, mode string, size int64, content io.Reader) error {
	if err := u.announce("C"+mode, size, name); err != nil {
		return err
	}
	if _, err := io.CopyN(u.to, content, size); err != nil {
		return err
	}
	if _, err := u.to.Write([]byte{0}); err != nil {
		return err
	}
	return u.accepted()
}

// path sends a file or folder under a name. Links are followed, and as under OpenTofu modes are not kept.
func (u *upload) path(source, name string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return u.file(name, "0644", info.Size(), file)
	}
	if err := u.announce("D0755", 0, name); err != nil {
		return err
	}
	if err := u.entries(source); err != nil {
		return err
	}
	if _, err := io.WriteString(u.to, "E\n"); err != nil {
		return err
	}
	return u.accepted()
}

func (u *upload) entries(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err := u.path(filepath.Join(dir, entry.Name()), entry.Name()); err != nil {
			return err
		}
	}
	return err
}
