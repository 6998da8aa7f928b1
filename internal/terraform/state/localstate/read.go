package localstate

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"github.com/flotilla-iac/flotilla/internal/diag"
	"github.com/flotilla-iac/flotilla/internal/platform/textfile"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/encryption"
	"github.com/flotilla-iac/flotilla/internal/terraform/state/tfstate"
)

// Read returns the state in the file, whatever the store holds; nil if there is none.
func (l Location) Read() (*tfstate.State, error) {
	text, err := os.ReadFile(l.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, diag.Errorf("Failed to read the state file", "%v", err).Err()
	}
	return l.parse(text)
}

// Peek is a way round starting the embedded fleet for commands that only read.
// It returns the file's state if that is the stack's, or the latest that a
// command still running has written. Otherwise ok is false, and a Session decides.
func (l Location) Peek() (state *tfstate.State, ok bool, err error) {
	m, found, err := l.readMarker()
	switch {
	case err != nil:
		return nil, false, err
	case !found:
		if l.Store.Exists() {
			return nil, false, nil
		}
		state, err = l.Read()
		return state, true, err
	case m.Open && !isLocked(l.Path):
		return nil, false, nil
	case m.Open && m.Writing == nil && m.Agreed.File == hashFile(nil):
		// The command that is running has made the file only to lock it.
		return nil, true, nil
	}
	if state, err = l.Read(); err != nil {
		return nil, false, err
	}
	if state == nil {
		return nil, m.Agreed.Lineage == "", nil
	}
	return state, follows(state.Meta, m.Agreed), nil
}

// follows reports whether a file can be the agreed one, or come after it.
func follows(file tfstate.Meta, agreed point) bool {
	return agreed.Lineage == "" || file.Lineage == agreed.Lineage && file.Serial >= agreed.Serial
}

// parse gives nil for an empty file, unless a backup shows that it was not always so.
func (l Location) parse(text []byte) (*tfstate.State, error) {
	problem := "It is empty"
	if len(bytes.TrimSpace(textfile.Source(text))) > 0 {
		state, err := l.Cipher.Parse(l.Name(), text)
		if err == nil || errors.Is(err, encryption.ErrKeys) || !l.hasGoodBackup() {
			return state, err
		}
		problem = "It cannot be read (" + err.Error() + ")"
	} else if !l.hasGoodBackup() {
		return nil, nil
	}
	return nil, diag.Errorf("The state file is damaged",
		"%[1]s will not be taken for a new stack. %[2]s, yet %[1]s.backup holds a state. To go back to the backup, which may lack the last changes:\n\n"+
			"  flotilla state push -force %[1]s.backup\n\n"+
			"Or delete %[1]s: if Flotilla has run here it writes the file again from its own copy, and if not the stack starts empty.",
		l.Name(), problem).Err()
}

func (l Location) hasGoodBackup() bool {
	text, err := os.ReadFile(l.Path + ".backup")
	if err != nil || len(text) == 0 {
		return false
	}
	_, err = tfstate.Parse(l.Name()+".backup", text)
	return err == nil || encryption.IsEncrypted(text)
}
