package snapshot_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

const bearer = "canary-91be02"

// A world starts with the connectors bank and shop, and the agent bot.
type world struct {
	*testing.T

	ctx    context.Context
	store  *store.Store
	vault  *vault.Vault
	source *snapshot.Source
}

func onEach(t *testing.T, test func(*world, *snapshot.Snapshot)) {
	t.Helper()
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		w := &world{T: t, ctx: t.Context(), store: s}
		var err error
		if w.vault, err = vault.Open(vault.NewKey()); err != nil {
			t.Fatal(err)
		}
		if w.source, err = snapshot.NewSource(w.ctx, s, w.vault); err != nil {
			t.Fatal(err)
		}
		test(w, w.change(func(tx *store.Tx) error {
			return errors.Join(w.addConnector(tx, "bank"), w.addConnector(tx, "shop"), tx.SaveAgents(w.ctx, store.Agent{UID: "bot", Workspace: "default", Name: "bot"}))
		}))
	})
}

func (w *world) addConnector(tx *store.Tx, id string) error {
	row := store.Connector{UID: id, Workspace: "default", ID: id, Provider: id, Origin: "https://" + id + ".example", Access: catalog.AllTools}
	secrets := snapshot.Secrets{Address: secret.New(row.Origin + "/mcp"), Bearer: secret.New(bearer)}
	err := secrets.Seal(w.vault, &row)
	err = errors.Join(err, tx.SaveConnector(w.ctx, row))
	for _, own := range []string{"pay", "Zero", "_x"} { // The two databases would sort these differently.
		def, parseErr := tooldef.Parse([]byte(`{"name":"` + own + `","inputSchema":{"type":"object"}}`))
		tool := &catalog.Tool{Own: own, Name: id + "_" + own, Reviewed: def, Offered: def, Mode: catalog.Runs, Rules: []catalog.Rule{{Effect: catalog.Deny, When: "args.n > 1"}}}
		err = errors.Join(err, parseErr, tx.SaveTools(w.ctx, id, tool))
	}
	return err
}

func (w *world) tryChange(f func(*store.Tx) error) error {
	w.Helper()
	err := w.store.Write(w.ctx, func(tx *store.Tx) error {
		_, err := tx.Advance(w.ctx, 1)
		return errors.Join(err, f(tx))
	})
	if err != nil {
		w.Fatal(err)
	}
	return w.source.Refresh(w.ctx)
}

func (w *world) change(f func(*store.Tx) error) *snapshot.Snapshot {
	w.Helper()
	if err := w.tryChange(f); err != nil {
		w.Fatal(err)
	}
	return w.source.Current()
}

func TestConnectorIsLoadedReadyForCalls(t *testing.T) {
	onEach(t, func(w *world, snap *snapshot.Snapshot) {
		space := snap.Workspaces["default"]
		bank, err := space.Connector("Bank")
		if err != nil || bank.Secrets.Bearer.Reveal() != bearer || strings.Contains(string(bank.Sealed), bearer) {
			w.Fatalf("got %+v, %v", bank, err)
		}
		for _, own := range []string{"pay", "Zero", "_x"} {
			tool := bank.Tool(own)
			if tool == nil || tool.State() != catalog.Reviewed || tool.Rules[0].Compiled == nil || space.ConnectorOf(tool) != bank || space.Table.Route(tool.Name) == nil {
				w.Errorf("%s is %+v", own, tool)
			}
		}
		if bank.Tool("missing") != nil {
			w.Error("a tool that does not exist was found")
		}
	})
}

func TestNewSnapshotSharesWhatDidNotChange(t *testing.T) {
	onEach(t, func(w *world, first *snapshot.Snapshot) {
		was := first.ConnectorByUID("bank")
		off := *was.Tool("pay")
		off.Mode = catalog.Off

		second := w.change(func(tx *store.Tx) error { return tx.SaveTools(w.ctx, "bank", &off) })
		third := w.change(func(tx *store.Tx) error {
			return tx.SaveHost(w.ctx, store.Host{Entry: "a.example", Workspace: "other"})
		})

		is := second.ConnectorByUID("bank")
		one, two, three := first.Workspaces["default"], second.Workspaces["default"], third.Workspaces["default"]
		for promise, kept := range map[string]bool{
			"the old snapshot stays as it was":        was.Tool("pay").Mode == catalog.Runs,
			"the new one has the change":              is.Tool("pay").Mode == catalog.Off && two.Table != one.Table,
			"other connectors are shared":             second.ConnectorByUID("shop") == first.ConnectorByUID("shop"),
			"agents are shared":                       two.Agents[0] == one.Agents[0],
			"secrets are shared":                      is.Secrets == was.Secrets,
			"definitions and rules are shared":        is.Tool("pay").Reviewed == off.Reviewed && is.Tool("pay").Rules[0].Compiled == off.Rules[0].Compiled,
			"the table outlasts other changes":        three.Table == two.Table,
			"another workspace's host is not its own": three.Hosts == one.Hosts,
		} {
			if !kept {
				w.Errorf("not so: %s", promise)
			}
		}
	})
}

func TestConnectorsSettingsLieOverItsWorkspaces(t *testing.T) {
	onEach(t, func(w *world, first *snapshot.Snapshot) {
		bank, space := first.ConnectorByUID("bank").Connector, store.Workspace{ID: "default"}
		bank.Settings.V, space.Settings.V = settings.Overrides{"max-request": "32MiB"}, settings.Overrides{"max-request": "1MiB", "call-timeout": "3s"}
		w.change(func(tx *store.Tx) error { return tx.SaveConnector(w.ctx, bank) })

		snap := w.change(func(tx *store.Tx) error { return tx.SaveWorkspace(w.ctx, space) })

		own, inherited := snap.ConnectorByUID("bank").Limits, snap.ConnectorByUID("shop").Limits
		if own.MaxRequest != 32<<20 || own.CallTimeout != 3*time.Second || inherited.MaxRequest != 1<<20 || snap.Workspaces["default"].MaxRequest != 32<<20 {
			w.Errorf("bank has %+v, and shop %+v", own, inherited)
		}
		if old := first.ConnectorByUID("shop").Limits.MaxRequest; old != 16<<20 {
			w.Errorf("the old snapshot's limit became %d", old)
		}
	})
}

func TestOnlyValidTokensCall(t *testing.T) {
	now := time.Now()
	tests := []struct {
		token store.Token
		valid bool
	}{
		{store.Token{ID: "lasting"}, true},
		{store.Token{ID: "unattended", Unattended: true, ExpiresAt: store.At(now) + 1}, true},
		{store.Token{ID: "expired", ExpiresAt: store.At(now)}, false},
		{store.Token{ID: "revoked", RevokedAt: 1}, false},
	}
	onEach(t, func(w *world, _ *snapshot.Snapshot) {
		for _, tt := range tests {
			row, hash := tt.token, secret.Hash(tt.token.ID)
			row.Agent, row.Hash = "bot", hash[:]
			snap := w.change(func(tx *store.Tx) error { return tx.SaveToken(w.ctx, row) })

			caller, valid := snap.Authenticate(row.ID, now)
			_, stillValid := snap.Caller("bot", row.ID, row.Unattended, now)
			if valid != tt.valid || stillValid != tt.valid || valid && (caller.TokenID != row.ID || caller.Unattended != row.Unattended) {
				w.Errorf("%s: got %+v, valid %t and %t", row.ID, caller, valid, stillValid)
			}
		}
		snap := w.change(func(tx *store.Tx) error { return tx.DeleteAgent(w.ctx, "bot") })
		_, valid := snap.Authenticate("lasting", now)
		if _, stillValid := snap.Caller("bot", "lasting", false, now); valid || stillValid {
			w.Error("a removed agent's token is valid")
		}
	})
}

func TestSecretOpensOnlyInItsOwnRow(t *testing.T) {
	onEach(t, func(w *world, snap *snapshot.Snapshot) {
		moved, copied := snap.ConnectorByUID("bank").Connector, snap.ConnectorByUID("bank").Connector
		moved.Origin, copied.UID, copied.ID = "https://elsewhere.example", "copy", "copy"
		for _, row := range []store.Connector{moved, copied} {
			_ = w.store.Write(w.ctx, func(tx *store.Tx) error {
				if err := tx.SaveConnector(w.ctx, row); err != nil {
					w.Fatal(err)
				}
				if _, err := w.source.Load(w.ctx, tx.Queries, new(snapshot.Snapshot)); err == nil || strings.Contains(err.Error(), bearer) {
					w.Errorf("loading %s at %s: got %v", row.UID, row.Origin, err)
				}
				return errors.New("undo")
			})
		}
	})
}

func TestSourceOnlyMovesForward(t *testing.T) {
	onEach(t, func(w *world, first *snapshot.Snapshot) {
		_, replaced := w.source.Watch()
		second := w.change(func(*store.Tx) error { return nil })
		select {
		case <-replaced:
		default:
			w.Error("a watcher was not told of the new snapshot")
		}

		w.source.Publish(first)
		err := w.tryChange(func(tx *store.Tx) error { return tx.SaveHost(w.ctx, store.Host{Entry: "not a host"}) })

		if err == nil || w.source.Current() != second {
			w.Errorf("got %v and version %d, want an error and version %d", err, w.source.Current().Version, second.Version)
		}
	})
}
