package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/toolwicket/toolwicket/internal/state/store"
)

// newDatabase makes an empty database on the server, and returns its address.
func newDatabase(ctx context.Context, server string) (address string, drop func() error, err error) {
	u, err := url.Parse(server)
	if err != nil {
		return "", nil, errors.New("-postgres is not an address")
	}
	name := "bench_" + strings.ToLower(rand.Text())
	u.Path = "/" + name
	drop = func() error { return query(context.WithoutCancel(ctx), server, "DROP DATABASE "+name+" WITH (FORCE)") }
	return u.String(), drop, query(ctx, server, "CREATE DATABASE "+name)
}

// query runs one statement, and scans its row into the results, if there are any.
func query(ctx context.Context, address, sql string, results ...any) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	if len(results) == 0 {
		_, err = conn.Exec(ctx, sql)
	} else {
		err = conn.QueryRow(ctx, sql).Scan(results...)
	}
	return errors.Join(err, conn.Close(ctx))
}

// measureCluster finds how much of each kind of work the one database takes, since that is all that nodes share.
func (b *bench) measureCluster(ctx context.Context, in *instance) ([]reading, error) {
	const nodes, perNode, approvals, changes = 3, 300_000, 500, 100
	op := &operator{instance: in}
	if err := op.apply(ctx, allowLoopback, connectAgent, askFirst); err != nil {
		return nil, err
	}
	db, err := store.OpenPostgres(ctx, in.database)
	if err != nil {
		return nil, err
	}
	defer db.Close() //nolint:errcheck // The database is about to be dropped.

	storing, err := timed(func() error {
		var group errgroup.Group
		for node := range nodes {
			group.Go(func() error { return writeCalls(ctx, db, int64(node), perNode, time.Minute) })
		}
		return group.Wait()
	})
	var size float64
	if err := errors.Join(err, query(ctx, in.database, "SELECT pg_total_relation_size('audit')", &size)); err != nil {
		return nil, err
	}
	approving, err := timed(func() error {
		return inParallel(approvals, func(i int) error { _, err := op.approveOne(ctx, i); return err })
	})
	if err != nil {
		return nil, err
	}
	changing, err := timed(func() error {
		return inParallel(changes, func(i int) error { return op.post(ctx, "/agents", fmt.Sprintf(`{"name":"agent%d"}`, i)) })
	})
	return []reading{
		{what: "audit entries stored a second, from three writers", value: nodes * perNode / storing.Seconds()},
		{what: "bytes for each audit entry", value: size / (nodes * perNode)},
		{what: "calls a second that ask, get a yes and run", value: approvals / approving.Seconds()},
		{what: "changes a second", value: changes / changing.Seconds()},
	}, err
}

// inParallel calls f with each number below n, a few at a time.
func inParallel(n int, f func(int) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}
