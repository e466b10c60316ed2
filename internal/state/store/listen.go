package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const notifyChannel = "toolwicket"

// Notify sends a message to every listening node when the transaction commits.
// Only a shared store has any.
func (t *Tx) Notify(ctx context.Context, message string) error {
	return t.exec(ctx, "SELECT pg_notify(?, ?)", notifyChannel, message)
}

// Listen calls ready once it hears a shared store's messages, then receive for
// each, until the connection or ctx ends.
func (s *Store) Listen(ctx context.Context, ready func(), receive func(message string)) error {
	conn, err := pgx.ConnectConfig(ctx, s.postgres)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = conn.Close(ctx) // It is broken, or no longer wanted.
	}()
	if _, err := conn.Exec(ctx, "LISTEN "+notifyChannel); err != nil {
		return err
	}
	ready()
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		receive(n.Payload)
	}
}
