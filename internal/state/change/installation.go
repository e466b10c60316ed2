package change

import (
	"context"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

// Installation stands for a workspace in the audit entries of actions outside any.
const Installation = ""

// Recovery holds the credential in the data folder once a person has an
// account. It has no role anywhere.
var Recovery = Actor{Name: "data-folder"}

// ErrLogIn is the answer to [Recovery] for all that it may not do.
var ErrLogIn = fault.New(fault.Unauthenticated, "Now that people have accounts here, commands need a login.").
	Then("Run: toolwicket login (an operator who has lost their password: toolwicket person reset EMAIL)")

// DoOutside is [Writer.Do] for a change outside any workspace. It checks no
// role: f must.
func (w *Writer) DoOutside(ctx context.Context, actor Actor, f func(context.Context, *Change) error) error {
	_, err := w.run(ctx, Scope{actor, Installation}, f)
	return err
}

// RecordIn is [Change.Record] for the log of another workspace, or of the [Installation].
func (c *Change) RecordIn(ctx context.Context, workspace string, a Action, format string, args ...any) error {
	c.recorded = true
	return c.writer.Record(ctx, c.Tx, Scope{c.Actor, workspace}, a, format, args...)
}

// Offline returns a writer for work on a store that no node serves. It can only [Writer.Record].
func Offline(v *vault.Vault) *Writer { return &Writer{Audit: audit.Offline(v)} }
