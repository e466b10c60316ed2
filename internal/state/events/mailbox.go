package events

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolwicket/toolwicket/internal/state/store"
)

// partSize keeps each part of a letter within the 8,000 bytes of a PostgreSQL notification.
const partSize = 5 << 10

// A Mailbox queues letters for one request that waits. Unlike other messages,
// a letter is in no store, so its reader must give up after a time.
type Mailbox struct {
	mu      sync.Mutex
	letters [][]byte
	partial []byte
	ready   chan struct{}
}

// NewMailbox returns a mailbox without an address.
func NewMailbox() *Mailbox { return &Mailbox{ready: make(chan struct{}, 1)} }

// Put adds a letter. It does not block.
func (m *Mailbox) Put(letter []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.letters = append(m.letters, letter)
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

// Next waits for a letter until ctx ends.
func (m *Mailbox) Next(ctx context.Context) ([]byte, error) {
	for {
		m.mu.Lock()
		if len(m.letters) > 0 {
			letter := m.letters[0]
			m.letters = m.letters[1:]
			m.mu.Unlock()
			return letter, nil
		}
		m.mu.Unlock()
		select {
		case <-m.ready:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// receive takes a letter from this node, or a part of one from another. Parts
// arrive together and in order, being sent in one transaction.
func (m *Mailbox) receive(payload string) {
	switch left, part, _ := strings.Cut(payload, " "); left {
	case "":
		m.partial = nil
	case "whole":
		m.Put([]byte(part))
	default:
		if m.partial, _ = base64.StdEncoding.AppendDecode(m.partial, []byte(part)); left == "0" {
			m.Put(m.partial)
			m.partial = nil
		}
	}
}

// Open returns a mailbox that any node can reach at an address, which has no spaces.
func (b *Bus) Open(address string) (_ *Mailbox, closeIt func()) {
	m := NewMailbox()
	return m, b.Subscribe(address, m.receive)
}

// Send posts a letter, and reports whether it may have reached a mailbox.
func (b *Bus) Send(ctx context.Context, address string, letter []byte) bool {
	b.mu.RLock()
	here := len(b.subscribers[address]) > 0
	b.mu.RUnlock()
	if here {
		b.deliver(address, "whole "+string(letter))
	}
	if here || !b.store.Shared() {
		return here
	}
	return b.store.Write(ctx, func(tx *store.Tx) error {
		left := (len(letter) - 1) / partSize
		for part := range slices.Chunk(letter, partSize) {
			if err := tx.Notify(ctx, fmt.Sprintf("%s %s %d %s", b.node, address, left, base64.StdEncoding.EncodeToString(part))); err != nil {
				return err
			}
			left--
		}
		return nil
	}) == nil
}

// Broadcast is Tell for this node too.
func (b *Bus) Broadcast(ctx context.Context, topic, payload string) {
	b.deliver(topic, payload)
	b.Tell(ctx, topic, payload)
}
