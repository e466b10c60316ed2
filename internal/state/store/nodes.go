package store

import (
	"context"
	"math/rand/v2"
)

// nodeLocks is the class of the advisory locks by which nodes show that they
// live. The server frees one with its connection, so at once after a kill.
const nodeLocks = 0x7477

// NewNode gives this start of a node its number.
func (s *Store) NewNode() int64 {
	s.node.Store(rand.Int64N(1 << 31)) //nolint:gosec // It need only differ from other nodes'.
	return s.Node()
}

// Node returns that number.
func (s *Store) Node() int64 { return s.node.Load() }

// LiveNodes returns the numbers of this node and of all that listen. One that
// is reconnecting is missing, so nothing that must happen once may rest on this.
func (s *Store) LiveNodes(ctx context.Context) ([]int64, error) {
	if !s.Shared() {
		return []int64{s.Node()}, nil
	}
	listening, err := list[int64](ctx, s.Queries, `SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND classid = ? AND objsubid = 2
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, nodeLocks)
	return append(listening, s.Node()), err
}
