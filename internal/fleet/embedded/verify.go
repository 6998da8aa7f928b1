package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"

	"github.com/flotilla-iac/flotilla/internal/diag"
)

// damaged tells the user what to do about a store that cannot be opened.
func damaged(dir string, cause error) error {
	return diag.Errorf("Flotilla's store is damaged", `%s cannot be opened: %v. Nothing has been changed.

If you have a backup of that folder, restore it. Otherwise remove it, or move it away:

- With Terraform or OpenTofu, the next command starts from terraform.tfstate, which is whole unless the last apply was killed. The history is lost, and so is the list of pending creates.
- With Pulumi, the store is the only copy of the folder's stacks. Bring each back from an export, with "flotilla stack import".`, dir, cause).Err()
}

// verify reads etcd's files before etcd does, since it would hang on a log that is
// behind its database, and crash on a database that is cut off. What a killed
// process leaves, such as half a record at the log's end, passes.
func verify(dir string) error {
	data := filepath.Join(dir, etcdFolder)
	applied, err := appliedIndex(datadir.ToBackendFileName(data))
	if err != nil {
		return fmt.Errorf("its database is not whole (%w)", err)
	}
	hasLog := wal.Exist(datadir.ToWALDir(data))
	if !hasLog && applied == 0 {
		return nil
	}
	if !hasLog {
		return errors.New("its log is missing")
	}
	snapshot, last, err := logRange(datadir.ToWALDir(data))
	switch {
	case err != nil:
		return fmt.Errorf("its log is not whole (%w)", err)
	case last < applied:
		return fmt.Errorf("its log ends at entry %d, and its database has %d", last, applied)
	case applied < snapshot:
		return fmt.Errorf("its database ends at entry %d, and its log starts at %d", applied, snapshot)
	}
	return nil
}

// appliedIndex reads all of the database, and gives the last entry of the log that it holds.
func appliedIndex(file string) (index uint64, err error) {
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	// The file is mapped into memory, and bbolt trusts what its pages say.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
	}()
	db, err := bolt.Open(file, 0o600, &bolt.Options{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("it has %d bytes of %d", info.Size(), tx.Size())
		}
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil && meta.Get(schema.MetaConsistentIndexKeyName) != nil {
			index = binary.BigEndian.Uint64(meta.Get(schema.MetaConsistentIndexKeyName))
		}
		return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
	return index, err
}

// logRange gives the indexes of the log's last snapshot and of its last entry.
func logRange(dir string) (snapshot, last uint64, err error) {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return 0, 0, err
	}
	if len(snapshots) == 0 {
		return 0, 0, errors.New("it has no start")
	}
	start := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(zap.NewNop(), dir, start)
	if err != nil {
		return 0, 0, err
	}
	defer log.Close()
	_, _, entries, err := log.ReadAll()
	last = start.GetIndex()
	if len(entries) > 0 {
		last = entries[len(entries)-1].GetIndex()
	}
	return start.GetIndex(), last, err
}
