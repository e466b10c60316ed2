package snapshot

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/hostlist"
	"github.com/toolwicket/toolwicket/internal/state/events"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

// Topic is where a new version is announced.
const Topic = "configuration"

const (
	pollEvery = 500 * time.Millisecond
	// trustFor is how long a node serves a snapshot that it cannot confirm.
	trustFor = 28 * time.Second
)

// A Source has the newest snapshot that this node knows.
type Source struct {
	store *store.Store
	vault *vault.Vault

	current atomic.Pointer[published]
	stale   atomic.Bool

	refreshing sync.Mutex
}

type published struct {
	snapshot *Snapshot
	replaced chan struct{}
}

// NewSource loads the first snapshot.
func NewSource(ctx context.Context, s *store.Store, v *vault.Vault) (*Source, error) {
	source := &Source{store: s, vault: v}
	source.current.Store(&published{&Snapshot{Version: -1}, make(chan struct{})})
	return source, source.Refresh(ctx)
}

// Current returns the newest snapshot.
func (s *Source) Current() *Snapshot { return s.current.Load().snapshot }

// Hosts returns a function that gives a workspace's outbound allowlist as it is
// then. For an unknown workspace that is empty.
func (s *Source) Hosts(workspace string) func() *hostlist.List {
	return func() *hostlist.List {
		if w := s.Current().Workspaces[workspace]; w != nil {
			return w.Hosts
		}
		return nil
	}
}

// Watch returns the newest snapshot, and a channel that is closed when there is a newer one.
func (s *Source) Watch() (*Snapshot, <-chan struct{}) {
	p := s.current.Load()
	return p.snapshot, p.replaced
}

var errStale = fault.New(fault.Unavailable, "This Toolwicket node has lost its database, so it cannot tell what is allowed.").
	Then("Try again shortly; an operator must check the database.")

// Ready fails while other nodes may have changed the configuration unheard.
func (s *Source) Ready() error {
	if s.stale.Load() {
		return errStale
	}
	return nil
}

// Load returns the snapshot that q sees, sharing what it can with base.
func (s *Source) Load(ctx context.Context, q store.Queries, base *Snapshot) (*Snapshot, error) {
	return load(ctx, q, s.vault, base)
}

// Publish makes next the current snapshot, unless a newer one already is.
func (s *Source) Publish(next *Snapshot) {
	for old := s.current.Load(); old.snapshot.Version < next.Version; old = s.current.Load() {
		if s.current.CompareAndSwap(old, &published{next, make(chan struct{})}) {
			close(old.replaced)
		}
	}
}

// Refresh catches up with the store.
func (s *Source) Refresh(ctx context.Context) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	if version, err := s.store.Version(ctx); err != nil || version <= s.Current().Version {
		return err
	}
	return s.store.View(ctx, func(q store.Queries) error {
		next, err := s.Load(ctx, q, s.Current())
		if err == nil {
			s.Publish(next)
		}
		return err
	})
}

// Run follows other nodes' changes until ctx ends.
func (s *Source) Run(ctx context.Context, bus *events.Bus, log *slog.Logger) {
	if !s.store.Shared() {
		return
	}
	wake, unsubscribe := bus.Wakeups(Topic)
	defer unsubscribe()
	// A timer, because a query to a database that has gone silent can take long to fail.
	distrust := time.AfterFunc(trustFor, func() {
		s.stale.Store(true)
		log.Error("Refusing calls until the database is back")
	})
	defer distrust.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(pollEvery):
		}
		attempt, cancel := context.WithTimeout(ctx, trustFor/2)
		err := s.Refresh(attempt)
		cancel()
		if err == nil {
			distrust.Reset(trustFor)
			s.stale.Store(false)
		} else if !failing && ctx.Err() == nil {
			log.Warn("Could not confirm the configuration", "error", err)
		}
		failing = err != nil
	}
}
