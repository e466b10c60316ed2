// Package events carries wake-ups within a node and between nodes.
//
// A message says only that something is worth a look. The facts are in the
// store, and every reader also polls, so a lost message costs time and nothing else.
package events

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/toolwicket/toolwicket/internal/state/store"
)

// A Bus delivers messages by topic.
type Bus struct {
	store *store.Store
	log   *slog.Logger
	node  string
	// tried is closed when the first try at listening has succeeded or failed.
	tried chan struct{}

	mu          sync.RWMutex
	subscribers map[string]map[*subscriber]struct{}
}

type subscriber struct{ receive func(payload string) }

// New returns a bus. It hears other nodes once it runs.
func New(s *store.Store, log *slog.Logger) *Bus {
	return &Bus{store: s, log: log, node: rand.Text(), tried: make(chan struct{}), subscribers: map[string]map[*subscriber]struct{}{}}
}

// Subscribe calls receive, which must not block, for each message on a topic.
// An empty payload may also mean that messages were missed.
func (b *Bus) Subscribe(topic string, receive func(payload string)) (cancel func()) {
	s := &subscriber{receive}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscribers[topic] == nil {
		b.subscribers[topic] = map[*subscriber]struct{}{}
	}
	b.subscribers[topic][s] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(b.subscribers[topic], s); len(b.subscribers[topic]) == 0 {
			delete(b.subscribers, topic)
		}
	}
}

// Wakeups returns a channel that is ready after any message on a topic.
func (b *Bus) Wakeups(topic string) (_ <-chan struct{}, cancel func()) {
	wake := make(chan struct{}, 1)
	return wake, b.Subscribe(topic, func(string) {
		select {
		case wake <- struct{}{}:
		default:
		}
	})
}

// Publish sends a message when the transaction commits. A topic has no spaces.
func (b *Bus) Publish(ctx context.Context, tx *store.Tx, topic, payload string) error {
	tx.AfterCommit(func() { b.deliver(topic, payload) })
	if !b.store.Shared() {
		return nil
	}
	return tx.Notify(ctx, b.node+" "+topic+" "+payload)
}

// Tell sends a message to the other nodes, if there can be any.
func (b *Bus) Tell(ctx context.Context, topic, payload string) {
	if !b.store.Shared() {
		return
	}
	err := b.store.Write(ctx, func(tx *store.Tx) error { return tx.Notify(ctx, b.node+" "+topic+" "+payload) })
	if err != nil && ctx.Err() == nil {
		b.log.Warn("Could not reach the other nodes", "topic", topic, "error", err)
	}
}

func (b *Bus) deliver(topic, payload string) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for s := range b.subscribers[topic] {
		s.receive(payload)
	}
}

// Run listens to the other nodes until ctx ends.
func (b *Bus) Run(ctx context.Context) {
	tried := sync.OnceFunc(func() { close(b.tried) })
	defer tried()
	for b.store.Shared() {
		err := b.store.Listen(ctx, func() { b.wakeAll(); tried() }, func(message string) {
			if parts := strings.SplitN(message, " ", 3); len(parts) == 3 && parts[0] != b.node {
				b.deliver(parts[1], parts[2])
			}
		})
		tried()
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			b.log.Warn("Lost the database's notifications; listening again", "error", err)
		}
	}
}

// Tried is closed once Run listens, or has failed to. Until it listens, other nodes take this one for dead.
func (b *Bus) Tried() <-chan struct{} { return b.tried }

func (b *Bus) wakeAll() {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, subscribers := range b.subscribers {
		for s := range subscribers {
			s.receive("")
		}
	}
}
