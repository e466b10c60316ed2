// Package backup copies a whole store into a file, and makes a store of such a file.
//
// The file is gzipped JSON Lines, the same for both databases: a header, then
// for each table a heading and one array for each row, then a trailer. Secrets
// stay sealed, and the key is not in it. The trailer seals a digest of all that
// came before, so a file that was cut, damaged or edited is never restored.
package backup

import (
	"time"
)

// layout is the version of the file itself, apart from the format of the store in it.
const layout = 1

// What the header and the trailer seal.
const (
	proofBinding  = "backup key"
	digestBinding = "backup digest"
)

// A Summary describes a backup.
type Summary struct {
	MadeAt time.Time `json:"made_at"`
	// Version is that of the Toolwicket that made it, and Format that of its store.
	Version string `json:"version"`
	Format  int    `json:"format"`
	KeyID   string `json:"key_id"`
	Rows    int64  `json:"rows,omitzero"`
}

type header struct {
	Layout int `json:"toolwicket_backup"`
	Summary

	// Proof lets a key be tried before anything is written.
	Proof []byte `json:"proof"`
}

type heading struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
}

type trailer struct {
	Digest []byte `json:"sealed_digest"`
}

// FileName proposes a name for a backup that is made now.
func FileName() string { return time.Now().UTC().Format("toolwicket-20060102-150405.backup") }
