package approval_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// A scene is a gateway with one pending call, for what takes a clock or a
// moment that no client can choose.
type scene struct {
	*nodetest.Gateway

	desk   *approval.Desk
	server *mcptest.Server
	caller snapshot.Caller
	id     string
	// answer lets the server answer.
	answer func()
}

func newScene(t *testing.T, options ...nodetest.Option) *scene {
	s := &scene{Gateway: nodetest.Start(t, options...)}
	answered, answer := context.WithCancel(t.Context())
	s.desk, s.answer = s.Services.Approvals, answer
	s.server = mcptest.NewServer(t, mcptest.Options{Tools: []string{mcptest.Tool("pay", false)}, Call: func(*mcptest.Request) string {
		<-answered.Done()
		return mcptest.Text("paid")
	}})
	s.Connect("bank", s.server.URL)
	token := s.AddAgent("bot", "--allow", "*")
	s.Must("setting", "set", "approval-hold", "0s")
	s.id = s.Client(token, mcptest.Modern).Call("bank_pay", "{}").Result.Meta["toolwicket/approval"].(string)
	s.Must("setting", "set", "approval-hold", "55s")
	s.caller, _ = s.desk.Changes.Snapshots.Current().Authenticate(token, time.Now())
	return s
}

func (s *scene) record() *store.Approval {
	s.T.Helper()
	r, err := s.desk.Changes.Store.Approval(s.T.Context(), s.id)
	if err != nil {
		s.T.Fatal(err)
	}
	return r
}

func (s *scene) await(state string) {
	s.T.Helper()
	testenv.Eventually(s.T, "the state "+state, func() bool { return s.record().State == state })
}

func TestWaiterIsAnsweredBy55Seconds(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	wait := func(want string) {
		t.Helper()
		r, err := s.desk.Wait(t.Context(), s.id, approval.Waiter{Caller: &s.caller, Received: time.Now().Add(-54 * time.Second)})
		if err != nil || r.State != want || !strings.Contains(string(r.Result.Get("content")), `"`+want+": ") {
			t.Errorf("got %+v (%v), want to hear %s", r, err, want)
		}
	}
	wait(approval.Pending)
	s.Must("approval", "approve", s.id)
	s.await(approval.Running)
	wait(approval.Running)
}

func TestOnlyADeliveredResultIsUsedUp(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.answer()
	s.Must("approval", "approve", s.id)
	s.await(approval.Done)
	ended, end := context.WithCancel(t.Context())
	end()
	waiter := approval.Waiter{Caller: &s.caller, Received: time.Now()}
	gone := waiter
	gone.Gone = ended.Done()

	_, cancelledErr := s.desk.Wait(ended, s.id, waiter)
	_, goneErr := s.desk.Wait(t.Context(), s.id, gone)

	if !errors.Is(cancelledErr, context.Canceled) || !errors.Is(goneErr, context.Canceled) {
		t.Errorf("a waiter that has cancelled got %v, and one that has gone %v", cancelledErr, goneErr)
	}
	for _, delivered := range []bool{false, true} {
		r, err := s.desk.Wait(t.Context(), s.id, waiter)
		if err != nil {
			t.Fatal(err)
		}
		if r.Finish(delivered); s.record().Open == delivered {
			t.Errorf("delivered is %t, and so is open", delivered)
		}
	}
}

func TestDeadAndOverdueWaitersDoNotCount(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	r := s.record()
	node := s.desk.Changes.Store.Node()
	r.Waiters.V = []store.Waiter{{Node: node + 1, Until: store.Now().Add(time.Hour)}, {Node: node, Until: store.Now() - 1}}
	if err := s.desk.Changes.Store.Write(t.Context(), func(tx *store.Tx) error { return tx.SaveApproval(t.Context(), r) }); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())

	_, err := s.desk.Wait(ctx, s.id, approval.Waiter{Caller: &s.caller, Received: time.Now(), Progress: func(string) { cancel() }})

	if state := s.record().State; state != approval.Withdrawn {
		t.Errorf("the call is %s (%v) after its only living waiter cancelled", state, err)
	}
}

func TestChangeJustBeforeTheClaimStopsTheCall(t *testing.T) {
	t.Parallel()
	s := newScene(t, nodetest.OnPostgres(t))
	s.answer()
	ctx, db, r := t.Context(), s.desk.Changes.Store, s.record()
	r.State = approval.Approved
	if err := db.Write(ctx, func(tx *store.Tx) error { return tx.SaveApproval(ctx, r) }); err != nil {
		t.Fatal(err)
	}

	// The lock holds the run back between its look at policy and its claim.
	err := db.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.LockApproval(ctx, s.id)
		err = errors.Join(err, db.Write(ctx, func(tx *store.Tx) error { return s.desk.Jobs.Schedule(ctx, tx, "approval", s.id, nil, store.Now()) }))
		testenv.Eventually(t, "the run to start", func() bool {
			free, err := db.NextJob(ctx, "approval", store.Now())
			return free == 0 && err == nil
		})
		s.Must("tool", "list") // This gives the run time to reach the lock.
		s.Must("agent", "revoke", "bot", "all")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}

	testenv.Eventually(t, "the call to end", func() bool { return s.record().FinishedAt != 0 })
	if state, calls := s.record().State, len(s.server.Calls()); state != approval.Failed || calls > 0 {
		t.Errorf("the call of a revoked token is %s, and was sent %d times", state, calls)
	}
}
