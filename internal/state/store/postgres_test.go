package store_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestRemovingAWorkspaceWaitsForAStepUnderWay(t *testing.T) {
	t.Parallel()
	ctx, address := t.Context(), storetest.PostgresURL(t)
	d := db{t, testenv.Must(store.OpenPostgres(ctx, address))(t), ctx}
	t.Cleanup(func() { _ = d.Close() })
	conn := testenv.Must(pgx.Connect(ctx, address))(t)
	defer conn.Close(ctx) //nolint:errcheck // Nothing was written.

	for id, step := range map[string]struct{ lock, save func(*store.Tx) error }{
		"approval": {
			func(tx *store.Tx) error { _, err := tx.LockApproval(ctx, "a"); return err },
			func(tx *store.Tx) error { return tx.SaveApproval(ctx, &store.Approval{ID: "a", Workspace: "approval"}) },
		},
		"run": {
			func(tx *store.Tx) error { _, err := tx.LockRun(ctx, "r"); return err },
			func(tx *store.Tx) error { return tx.SaveRun(ctx, &store.Run{ID: "r", Workspace: "run"}) },
		},
	} {
		d.write(func(tx *store.Tx) error { return errors.Join(tx.AddWorkspace(ctx, id), step.save(tx)) })
		var removal errgroup.Group
		err := d.Write(ctx, func(tx *store.Tx) error {
			err := step.lock(tx)
			removal.Go(func() error { return d.Write(ctx, func(tx *store.Tx) error { return tx.DeleteWorkspace(ctx, id) }) })
			storetest.AwaitLockWait(t, conn)
			return errors.Join(err, step.save(tx))
		})
		if err := errors.Join(err, removal.Wait()); err != nil {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestALateReleaseLeavesNewerTokens(t *testing.T) {
	onEach(t, func(d db) {
		d.write(func(tx *store.Tx) error {
			return errors.Join(tx.SaveConnector(d.ctx, store.Connector{UID: "c", Workspace: "default", Sealed: []byte{0}}), tx.SaveGrant(d.ctx, "c", "g", []byte("first")))
		})
		read := func() *store.Grant { return testenv.Must(d.Grant(d.ctx, "c", "g"))(d.T) }
		release := func(g *store.Grant, tokens string) {
			d.write(func(tx *store.Tx) error { return tx.ReleaseGrant(d.ctx, g, []byte(tokens)) })
		}
		first := read()
		release(first, "second")
		release(read(), "third")

		release(first, "second") // Its node never heard that it had been stored.

		d.is(string(read().Sealed), nil)("third")
	})
}
