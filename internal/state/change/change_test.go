package change_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/events"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

var (
	quiet    = slog.New(slog.DiscardHandler)
	operator = change.Scope{Actor: change.LocalOperator, Workspace: snapshot.DefaultWorkspace}
)

// newNode returns the writer of a node that does not follow other nodes by itself.
func newNode(t *testing.T, s *store.Store) *change.Writer {
	t.Helper()
	v, err := vault.Open(vault.NewKey())
	if err != nil {
		t.Fatal(err)
	}
	snapshots, loadErr := snapshot.NewSource(t.Context(), s, v)
	log, err := audit.Open(t.TempDir(), s, v, quiet)
	if err := errors.Join(loadErr, err); err != nil {
		t.Fatal(err)
	}
	return &change.Writer{Store: s, Snapshots: snapshots, Audit: log, Bus: events.New(s, quiet)}
}

type step = func(context.Context, *change.Change) error

func setMaxTools(ctx context.Context, c *change.Change, value any) error {
	row := store.Workspace{ID: c.Workspace}
	row.Settings.V = settings.Overrides{"max-tools": fmt.Sprint(value)}
	return c.Tx.SaveWorkspace(ctx, row)
}

func record(ctx context.Context, c *change.Change) error {
	return c.Record(ctx, change.Action{Name: "test.set", Target: "max-tools"}, "was %d", c.Space.Settings.MaxTools)
}

// increment loses a count if it is given anything but the newest configuration.
func increment(ctx context.Context, c *change.Change) error {
	return errors.Join(setMaxTools(ctx, c, c.Space.Settings.MaxTools+1), record(ctx, c))
}

// increments returns how many a node's snapshot shows.
func increments(w *change.Writer) int {
	return w.Snapshots.Current().Workspaces[snapshot.DefaultWorkspace].Settings.MaxTools - settings.Defaults().MaxTools
}

func mustDo(t *testing.T, w *change.Writer, f step) *snapshot.Workspace {
	t.Helper()
	space, err := w.Do(t.Context(), operator, change.Admin, f)
	if err != nil {
		t.Fatal(err)
	}
	return space
}

func audited(t *testing.T, w *change.Writer) (lines []string) {
	t.Helper()
	err := w.Audit.Each(t.Context(), snapshot.DefaultWorkspace, audit.Filter{}, func(e *audit.Entry) error {
		lines = append(lines, fmt.Sprint(e.Actor, " ", e.Action, " ", e.Target, " ", e.Detail))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestChangeIsPublishedAndAuditedBeforeItReturns(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		w := newNode(t, s)
		ctx, leave := context.WithCancel(t.Context())

		space, err := w.Do(ctx, operator, change.Admin, func(ctx context.Context, c *change.Change) error {
			leave()
			return increment(ctx, c)
		})

		if err != nil || increments(w) != 1 || space != w.Snapshots.Current().Workspaces[operator.Workspace] {
			t.Errorf("got %v, and the snapshot has %d changes", err, increments(w))
		}
		if got := audited(t, w); !slices.Equal(got, []string{"operator test.set max-tools was 2000"}) {
			t.Errorf("the audit log says %q", got)
		}
	})
}

func TestChangeThatDoesNotCountLeavesNothing(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name  string
		step  step
		fails bool
	}{
		{"it fails", func(ctx context.Context, c *change.Change) error {
			return errors.Join(increment(ctx, c), c.Reload(ctx), errors.New("failed"))
		}, true},
		{"no node could load it", func(ctx context.Context, c *change.Change) error {
			return errors.Join(setMaxTools(ctx, c, "many"), record(ctx, c))
		}, true},
		{"it records nothing", func(ctx context.Context, c *change.Change) error {
			return errors.Join(setMaxTools(ctx, c, 7), c.Reload(ctx))
		}, false},
	}
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		w := newNode(t, s)
		before := w.Snapshots.Current()
		for _, tt := range tests {
			space, err := w.Do(t.Context(), operator, change.Admin, func(ctx context.Context, c *change.Change) error {
				c.Tx.AfterCommit(func() { t.Errorf("%s: it was committed", tt.name) })
				return tt.step(ctx, c)
			})

			if (err != nil) != tt.fails || !tt.fails && space != before.Workspaces[operator.Workspace] {
				t.Errorf("%s: got %+v, %v", tt.name, space, err)
			}
			restarted := newNode(t, s)
			if w.Snapshots.Current() != before || increments(restarted) != 0 || restarted.Snapshots.Current().Version != before.Version || audited(t, w) != nil {
				t.Errorf("%s: it left something behind", tt.name)
			}
		}
	})
}

func giveRole(person, role string) step {
	return func(ctx context.Context, c *change.Change) error {
		return errors.Join(c.Tx.SavePerson(ctx, store.Person{ID: person, Email: person}),
			c.Tx.SaveMember(ctx, store.Member{Workspace: c.Workspace, Person: person, Role: role}), record(ctx, c))
	}
}

func TestRoleIsChecked(t *testing.T) {
	t.Parallel()
	const ok, hidden, forbidden = "", fault.NotFound, fault.Forbidden
	needs := [...]change.Role{change.Member, change.Admin, change.Owner, change.Operator}
	tests := []struct {
		actor     change.Actor
		workspace string
		want      [len(needs)]fault.Code
	}{
		{change.Actor{}, "default", [...]fault.Code{hidden, hidden, hidden, hidden}},
		{change.Actor{Person: "stranger"}, "default", [...]fault.Code{hidden, hidden, hidden, hidden}},
		{change.Actor{Person: "member"}, "default", [...]fault.Code{ok, forbidden, forbidden, forbidden}},
		{change.Actor{Person: "admin"}, "default", [...]fault.Code{ok, ok, forbidden, forbidden}},
		{change.Actor{Person: "owner"}, "default", [...]fault.Code{ok, ok, ok, forbidden}},
		{change.Actor{Person: "owner"}, "other", [...]fault.Code{hidden, hidden, hidden, hidden}},
		{change.LocalOperator, "default", [...]fault.Code{ok, ok, ok, ok}},
		{change.LocalOperator, "missing", [...]fault.Code{hidden, hidden, hidden, hidden}},
	}
	code := func(_ *snapshot.Workspace, err error) fault.Code {
		if err == nil {
			return ok
		}
		return fault.From(err).Code
	}
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		w := newNode(t, s)
		for _, role := range []string{"member", "admin", "owner"} {
			mustDo(t, w, giveRole(role, role))
		}
		mustDo(t, w, func(ctx context.Context, c *change.Change) error {
			return errors.Join(c.Tx.SaveWorkspace(ctx, store.Workspace{ID: "other"}), record(ctx, c))
		})
		for _, tt := range tests {
			for i, need := range needs {
				scope, ran := change.Scope{Actor: tt.actor, Workspace: tt.workspace}, false
				read := code(w.Read(scope, need))
				done := code(w.Do(t.Context(), scope, need, func(context.Context, *change.Change) error { ran = true; return nil }))
				if read != tt.want[i] || done != tt.want[i] || ran != (tt.want[i] == ok) {
					t.Errorf("%+v as %s: reading gave %q and changing %q (ran: %t), want %q", scope, need, read, done, ran, tt.want[i])
				}
			}
		}
	})
}

func TestNodeThatIsBehindChangesTheNewestConfiguration(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		a := newNode(t, s)
		mustDo(t, a, giveRole("ada", "admin"))
		b := newNode(t, s)
		mustDo(t, a, giveRole("ada", "member"))
		ada := change.Scope{Actor: change.Actor{Person: "ada"}, Workspace: operator.Workspace}
		if _, err := b.Do(t.Context(), ada, change.Admin, increment); !fault.Is(err, fault.Forbidden) {
			t.Errorf("a change by an admin who was demoted on another node: got %v", err)
		}

		const changes = 10
		var people errgroup.Group
		for i := range changes {
			people.Go(func() error {
				_, err := []*change.Writer{a, b}[i%2].Do(t.Context(), operator, change.Admin, increment)
				return err
			})
		}
		if err := people.Wait(); err != nil {
			t.Fatal(err)
		}

		for _, w := range []*change.Writer{a, b} {
			if mustDo(t, w, func(context.Context, *change.Change) error { return nil }); increments(w) != changes {
				t.Errorf("after finding nothing left to do, a node has %d of %d changes", increments(w), changes)
			}
		}
	})
}

func TestOtherNodesFollowAChange(t *testing.T) {
	t.Parallel()
	s, err := store.OpenPostgres(t.Context(), storetest.PostgresURL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	a, listening, deaf := newNode(t, s), newNode(t, s), newNode(t, s)
	announced, _ := listening.Bus.Wakeups(snapshot.Topic)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { listening.Bus.Run(t.Context()) })
	for _, w := range []*change.Writer{listening, deaf} {
		running.Go(func() { w.Snapshots.Run(t.Context(), w.Bus, quiet) })
	}
	<-announced // It listens now.

	mustDo(t, a, increment)

	testenv.Eventually(t, "the announcement", func() bool { return len(announced) > 0 })
	testenv.Eventually(t, "both nodes to follow", func() bool { return increments(listening) == 1 && increments(deaf) == 1 })
}
