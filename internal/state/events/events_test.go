package events_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/toolwicket/toolwicket/internal/state/events"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

var quiet = slog.New(slog.DiscardHandler)

// publish sends a message in a transaction that ends with an outcome.
func publish(t *testing.T, s *store.Store, bus *events.Bus, topic, payload string, outcome error) {
	t.Helper()
	err := s.Write(t.Context(), func(tx *store.Tx) error { return errors.Join(bus.Publish(t.Context(), tx, topic, payload), outcome) })
	if !errors.Is(err, outcome) {
		t.Fatal(err)
	}
}

func TestSubscriberHearsWhatIsCommittedOnItsTopic(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		bus := events.New(s, quiet)
		var heard []string
		cancel := bus.Subscribe("topic", func(payload string) { heard = append(heard, payload) })
		wake, _ := bus.Wakeups("topic")

		publish(t, s, bus, "topic", "undone", errors.New("undo"))
		publish(t, s, bus, "other", "elsewhere", nil)
		bus.Tell(t.Context(), "topic", "for other nodes")
		publish(t, s, bus, "topic", "one", nil)
		publish(t, s, bus, "topic", "two", nil)
		<-wake
		if len(wake) > 0 {
			t.Error("wake-ups pile up")
		}
		cancel()
		publish(t, s, bus, "topic", "too late", nil)

		if !slices.Equal(heard, []string{"one", "two"}) || len(wake) != 1 {
			t.Errorf("one subscriber heard %q, and the other has %d wake-ups", heard, len(wake))
		}
	})
}

// A node is a running bus, with what it has heard on one topic.
type node struct {
	*events.Bus
	heard chan string
}

func startNode(t *testing.T, s *store.Store) node {
	n := node{events.New(s, quiet), make(chan string, 100)}
	n.Subscribe("topic", func(payload string) { n.heard <- payload })
	var running sync.WaitGroup
	running.Go(func() { n.Run(t.Context()) })
	t.Cleanup(running.Wait)
	n.expect(t, "") // It may have missed messages until now.
	return n
}

func (n node) expect(t *testing.T, payloads ...string) {
	t.Helper()
	for _, want := range payloads {
		testenv.Eventually(t, "the message "+want, func() bool { return len(n.heard) > 0 })
		if got := <-n.heard; got != want {
			t.Fatalf("heard %q, want %q", got, want)
		}
	}
}

func TestNodesHearEachOtherAlsoAfterABreak(t *testing.T) {
	t.Parallel()
	address := storetest.PostgresURL(t)
	s, err := store.OpenPostgres(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	a, b := startNode(t, s), startNode(t, s)

	publish(t, s, a.Bus, "topic", "undone", errors.New("undo"))
	publish(t, s, a.Bus, "topic", "two words", nil)
	a.Tell(t.Context(), "topic", "to b")
	b.Tell(t.Context(), "topic", "to a")
	a.expect(t, "two words", "to a")
	b.expect(t, "two words", "to b")

	conn, err := pgx.Connect(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	_, err = conn.Exec(t.Context(), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')")
	if err := errors.Join(err, conn.Close(context.Background())); err != nil {
		t.Fatal(err)
	}
	b.expect(t, "")
	a.Tell(t.Context(), "topic", "again")
	b.expect(t, "again")
}
