package vault

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/state/wholefile"
)

// LoadOrCreateKey returns the key in the file at path, first making one that
// only its owner can read if there is no such file. It never replaces a file,
// not even a damaged one: that would lose every stored secret.
func LoadOrCreateKey(path string) (secret.Value, error) {
	key, err := LoadKey(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	// If another process got there first, its key is the one.
	if err := SaveKey(path, NewKey()); err != nil && !errors.Is(err, fs.ErrExist) {
		return secret.Value{}, fmt.Errorf("create the key file: %w", err)
	}
	return LoadKey(path)
}

// SaveKey writes a key to a file, and fails if that exists.
func SaveKey(path string, key secret.Value) error { return wholefile.Create(path, key.Reveal()+"\n") }

// LoadKey returns the key in a file, however an editor has saved it.
func LoadKey(path string) (secret.Value, error) {
	text, err := os.ReadFile(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return secret.Value{}, fmt.Errorf("read the key file: %w", err)
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // What cannot be decoded is no key.
	key := secret.New(strings.TrimSpace(string(text)))
	if _, err := Open(key); err != nil {
		return secret.Value{}, fault.New(fault.Invalid, "%s does not hold a whole encryption key.", path).
			Then("Put your copy of it there: stored secrets open with no other key.")
	}
	return key, nil
}
