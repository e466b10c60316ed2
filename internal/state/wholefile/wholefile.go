// Package wholefile writes files that only their owner can read, and that
// appear whole or not at all, also across a power cut.
package wholefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// Create fails with [os.ErrExist] if there is such a file.
func Create(path, content string) error {
	write := func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
	return publish(path, write, os.Link) // Unlike a rename, a link fails if path exists.
}

// Replace leaves a file that exists as it is, unless write succeeds.
func Replace(path string, write func(io.Writer) error) error { return publish(path, write, os.Rename) }

func publish(path string, write func(io.Writer) error, place func(draft, path string) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*") // Mode 0600.
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) //nolint:errcheck // Only a stray draft is at stake.
	if err = write(draft); err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := place(draft.Name(), path); err != nil {
		return err
	}
	return syncFolderOf(path)
}

// Rename moves a file that is already on disk, within its folder.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncFolderOf(to)
}

func syncFolderOf(path string) error {
	if runtime.GOOS == "windows" { // It refuses to flush a folder that is open for reading.
		return nil
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
