//go:build unix

package cluster

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// servesFor repeats a call until it is refused with a status, and returns how
// long after a moment the last one that was served had been sent. A machine too
// busy to send them cannot make that longer.
func (s *site) servesFor(since time.Time, c *mcptest.Client, every time.Duration, refusal int) (last time.Duration) {
	for ; time.Since(since) < time.Minute; time.Sleep(every) {
		sent := time.Since(since)
		if r := c.Call("shop_echo", "{}"); r.Status != http.StatusOK {
			testenv.Equal(s, "the refusal", r.Status, refusal)
			break
		}
		last = sent
	}
	return last
}

// It runs alone, since the other tests start some twenty nodes at once.
func TestRevokedTokenIsRefusedOnAllWithinASecond(t *testing.T) {
	database := storetest.PostgresURL(t)
	deaf := startRelay(t, database)
	deaf.deaf.Store(true)
	s := newSite(t, database, database, deaf.url)
	s.serve("shop", mcptest.Options{Modern: true})

	var longest [3]time.Duration
	for range 10 {
		var minted struct {
			Token string
			ID    string `json:"token_id"`
		}
		s.a.JSON(&minted, "agent", "token", "bot")
		for i, n := range s.nodes {
			if !s.accepts(n, minted.Token) {
				t.Fatalf("node %d refuses a token that was just made", i)
			}
		}

		s.a.Must("agent", "revoke", "bot", minted.ID)

		revoked := time.Now()
		var callers sync.WaitGroup
		for i, n := range s.nodes {
			c := mcptest.NewClient(t, n.URL+"/mcp", minted.Token, mcptest.Modern)
			callers.Go(func() {
				longest[i] = max(longest[i], s.servesFor(revoked, c, 5*time.Millisecond, http.StatusUnauthorized))
			})
		}
		callers.Wait()
	}
	t.Logf("a revoked token was served for at most %s on another node, and %s on one without notifications", longest[1], longest[2])
	if longest[0] > 0 || max(longest[1], longest[2]) >= time.Second {
		t.Errorf("the nodes served a revoked token for %v", longest)
	}
	if deaf.dropped.Load() == 0 {
		t.Error("the relay dropped no notification")
	}

	s.a.AddAgent("newest")
	s.c.Must("agent", "show", "newest")
}

func TestCutOffNodeStopsServingWithin30SecondsAndRecovers(t *testing.T) {
	t.Parallel()
	database := storetest.PostgresURL(t)
	toB, toC := startRelay(t, database), startRelay(t, database)
	s := newSite(t, database, toB.url, toC.url)
	server, doomed := s.serve("shop", mcptest.Options{Modern: true}), s.a.AddAgent("doomed")
	session, cutOff := s.client(s.url, mcptest.Legacy), map[string]*node{"reset": s.b, "silent": s.c}
	notices := testenv.Must(open(t.Context(), moved(session, s.c), http.MethodGet, ""))(t)

	// The silence falls while c holds the lock that every change needs.
	lock := testenv.Must(connect(t, database).Begin(t.Context()))(t)
	testenv.Must(lock.Exec(t.Context(), "SELECT FROM installation FOR UPDATE"))(t)
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() {
		if output, ok := s.c.Run("agent", "add", "lost"); ok {
			t.Errorf("a change without a database succeeded: %s", output)
		}
	})
	storetest.AwaitLockWait(t, connect(t, database))
	toB.set(resetting)
	toC.set(silent)
	cut := time.Now()
	testenv.Check(t, lock.Rollback(t.Context()))

	for how, n := range cutOff {
		c := s.client(n.URL, mcptest.Modern)
		work.Go(func() {
			served := s.servesFor(cut, c, 100*time.Millisecond, http.StatusServiceUnavailable)
			if t.Logf("a node whose connections were %s served for %s", how, served); served >= 30*time.Second {
				t.Error("that is too long")
			}
		})
	}
	s.a.Must("agent", "revoke", "doomed", "all")
	t.Logf("a change on another node waited %s for the silent node's lock", time.Since(cut))
	work.Wait()

	for _, n := range cutOff {
		testenv.Equal(t, "the health of a node that is cut off", n.health(), http.StatusServiceUnavailable)
		n.Fails("unavailable", "agent", "list")
	}
	if _, err := io.Copy(io.Discard, notices.events); err != nil {
		t.Errorf("the node did not end its stream: %v", err)
	}
	for i := range 9 {
		arguments := fmt.Sprintf(`{"n":%d}`, i)
		testenv.Equal(t, "a call through nginx", session.Call("shop_echo", arguments).Text(), arguments)
	}

	toB.set(passing)
	toC.set(passing)
	mended := time.Now()
	for _, how := range []string{"reset", "silent"} {
		n := cutOff[how]
		testenv.Eventually(t, "the node to recover", func() bool { return n.health() == http.StatusOK })
		t.Logf("a node whose connections were %s recovered after %s", how, time.Since(mended))
		testenv.Equal(t, "a token that was revoked meanwhile is taken", s.accepts(n, doomed), false)
		testenv.Equal(t, "the session's call", s.post(moved(session, n), session.CallMessage("shop_echo", "{}")).Text(), "{}")
		n.AddAgent(how)
	}
	testenv.Eventually(t, "the calls made meanwhile to be on record", func() bool {
		return len(s.a.Audit("--tool", "shop_echo")) == len(server.Calls())
	})
}

func TestNodesFollowADatabaseThatGoesBack(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	s := newSite(t, db.url, db.url, db.url)
	db.crash()
	db.run("cp", "-Rp", "data", "copy")
	db.start()
	change := func() {
		testenv.Eventually(t, "the node to reconnect", func() bool { _, ok := s.a.Run("agent", "token", "bot"); return ok })
	}
	change()
	undone := s.a.AddAgent("undone")
	for _, n := range s.nodes {
		testenv.Eventually(t, "the token to be known", func() bool { return s.accepts(n, undone) })
	}

	// c sleeps until the database has had as many changes as it lost.
	s.c.Signal(syscall.SIGSTOP)
	db.crash()
	db.run("mv", "data", "lost")
	db.run("mv", "copy", "data")
	db.start()
	for _, n := range []*node{s.a, s.b} {
		testenv.Eventually(t, "the token to be forgotten", func() bool { return !s.accepts(n, undone) })
		n.Await("gone back to an earlier configuration")
	}
	change()
	s.a.Must("agent", "revoke", "bot", "all")
	s.c.Signal(syscall.SIGCONT)

	for _, n := range s.nodes {
		testenv.Eventually(t, "the revocation to hold", func() bool { return !s.accepts(n, s.token) })
		testenv.Equal(t, "a token that the database never had is taken", s.accepts(n, undone), false)
	}
}
