package audit

import (
	"context"
	"math/rand/v2"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

// Offline returns a log for work on a store that no node serves. It has no
// spool, so it can only [Log.Encode] and [Log.Save].
func Offline(v *vault.Vault) *Log {
	return &Log{vault: v, run: rand.Int64N(1 << 31)} //nolint:gosec // It need only differ from nodes'.
}

// withArguments is in every [Detail] that has them.
const withArguments = `"sealed_arguments"`

func argumentsBinding(workspace string) []string { return []string{"audit", workspace} }

// Reseal passes the arguments of every stored entry through f.
func Reseal(ctx context.Context, tx *store.Tx, f store.Resealer) error {
	return tx.EditAuditDetails(ctx, withArguments, func(e *store.AuditEntry) error { return reseal(e, f) })
}

func reseal(e *store.AuditEntry, f store.Resealer) (err error) {
	var d Detail
	if err := json.Unmarshal([]byte(e.Detail), &d); err != nil {
		return err
	}
	if d.Arguments, err = f(d.Arguments, argumentsBinding(e.Workspace)...); d.Arguments == nil {
		return err
	}
	text, err := json.Marshal(d, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		e.Detail = string(text)
	}
	return err
}

// resealLeftovers keeps a retired key out of the store: what an earlier process
// spooled may have waited there while the key was changed.
func (l *Log) resealLeftovers(entries []store.AuditEntry) {
	for i := range entries {
		if e := &entries[i]; e.Run != l.run && strings.Contains(e.Detail, withArguments) {
			_ = reseal(e, l.vault.Reseal) // What no key opens is still recorded.
		}
	}
}
