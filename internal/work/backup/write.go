package backup

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

// A Service makes backups while a node serves.
type Service struct {
	changes *change.Writer
	vault   *vault.Vault
	// turn admits one backup at a time, since each holds one of the few connections that read.
	turn chan struct{}
}

// New returns the service.
func New(changes *change.Writer, v *vault.Vault) *Service {
	return &Service{changes, v, make(chan struct{}, 1)}
}

// Make writes a backup for an operator, or for the data folder's credential:
// whoever has that can read the store and its key anyway.
func (s *Service) Make(ctx context.Context, actor change.Actor, w io.Writer) error {
	if !actor.Operator && actor != change.Recovery {
		return fault.New(fault.Forbidden, "A backup holds every workspace, so it takes the role of operator.").Then("Ask an operator to do it.")
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The entry comes first, so nothing leaves without one.
	if err := s.changes.Note(ctx, change.Scope{Actor: actor, Workspace: change.Installation}, change.Action{Name: "backup.make"}, "key %s", s.vault.KeyID()); err != nil {
		return err
	}
	if err := s.changes.Audit.Drain(ctx); err != nil {
		return err
	}
	return Write(ctx, s.changes.Store, s.vault, w)
}

// Write writes the store as it is at one moment, and holds up no writer.
func Write(ctx context.Context, s *store.Store, v *vault.Vault, w io.Writer) error {
	tables, err := store.Schema(ctx, store.Format())
	if err != nil {
		return err
	}
	h := header{Layout: layout, Summary: Summary{MadeAt: time.Now().UTC().Truncate(time.Second), Version: mcp.Version, Format: store.Format(), KeyID: v.KeyID()}}
	if h.Proof, err = v.Seal(nil, proofBinding); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, 64<<10)                 // The compressor writes a few bytes at a time.
	packed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // The level is valid, and leaves the CPU to calls.
	digest := sha256.New()
	lines := io.MultiWriter(packed, digest)
	if err := writeLine(lines, h); err != nil {
		return err
	}
	err = s.View(ctx, func(q store.Queries) error {
		for _, table := range tables {
			if err := writeTable(ctx, q, table, lines); err != nil {
				return fmt.Errorf("backing up %s: %w", table.Name, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	sealed, err := v.Seal(digest.Sum(nil), digestBinding)
	if err != nil {
		return err
	}
	if err := writeLine(packed, trailer{sealed}); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func writeLine(w io.Writer, v any) error {
	line, err := json.Marshal(v)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

func writeTable(ctx context.Context, q store.Queries, table store.Table, w io.Writer) error {
	if err := writeLine(w, heading{table.Name, table.ColumnNames()}); err != nil {
		return err
	}
	var line []byte
	return q.EachRow(ctx, table, func(row []any) (err error) {
		if line, err = appendRow(line[:0], row); err == nil {
			_, err = w.Write(line)
		}
		return err
	})
}

func appendRow(line []byte, row []any) ([]byte, error) {
	separator := byte('[')
	for _, value := range row {
		line, separator = append(line, separator), ','
		switch v := value.(type) {
		case nil:
			line = append(line, "null"...)
		case bool:
			line = strconv.AppendBool(line, v)
		case int64:
			line = strconv.AppendInt(line, v, 10)
		case string:
			line, _ = jsontext.AppendQuote(line, v) // It replaces invalid UTF-8, which PostgreSQL would refuse.
		case []byte:
			line = append(base64.StdEncoding.AppendEncode(append(line, '"'), v), '"')
		default:
			return nil, fmt.Errorf("a value is of the type %T", v)
		}
	}
	return append(line, ']', '\n'), nil
}
