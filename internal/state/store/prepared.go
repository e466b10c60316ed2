package store

import (
	"context"
	"database/sql"
	"sync"

	"github.com/jmoiron/sqlx"
)

// Bounds on what is kept, since some statements are put together for one use.
const (
	maxPrepared    = 500
	maxPreparedLen = 2 << 10
)

// prepared keeps a pool's statements. Parsing one costs SQLite more than
// running it, and its driver keeps none, as PostgreSQL's does.
type prepared struct {
	db *sqlx.DB

	mu         sync.Mutex
	statements map[string]*sqlx.Stmt // nil until it is prepared
	closed     bool
	preparing  sync.WaitGroup
}

func newPrepared(db *sqlx.DB) *prepared {
	if db.DriverName() == postgresDriver {
		return nil
	}
	return &prepared{db: db, statements: map[string]*sqlx.Stmt{}}
}

// queries takes the pool itself, or one of its transactions.
func (p *prepared) queries(db sqlx.ExtContext) Queries {
	if p == nil {
		return Queries{db}
	}
	return Queries{reusing{db, p}}
}

// find returns nil for a statement that is not kept yet.
func (p *prepared) find(ctx context.Context, query string) *sqlx.Stmt {
	p.mu.Lock()
	defer p.mu.Unlock()
	statement, seen := p.statements[query]
	if !seen && !p.closed && len(p.statements) < maxPrepared && len(query) <= maxPreparedLen {
		p.statements[query] = nil
		// In the background, since the caller may hold the pool's only connection.
		p.preparing.Go(func() {
			statement, _ := p.db.PreparexContext(context.WithoutCancel(ctx), query) //nolint:sqlclosecheck // Closed with the pool. Its caller sees any error.
			p.mu.Lock()
			defer p.mu.Unlock()
			p.statements[query] = statement
		})
	}
	return statement
}

// wait follows the closing of the pool, which leaves a connection open while it prepares.
func (p *prepared) wait() {
	if p == nil {
		return
	}
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.preparing.Wait()
}

// reusing is a pool or a transaction that runs kept statements where it can.
type reusing struct {
	sqlx.ExtContext

	prepared *prepared
}

func (r reusing) statement(ctx context.Context, query string) *sqlx.Stmt {
	statement := r.prepared.find(ctx, query)
	if tx, ok := r.ExtContext.(*sqlx.Tx); ok && statement != nil {
		return tx.StmtxContext(ctx, statement)
	}
	return statement
}

func (r reusing) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if s := r.statement(ctx, query); s != nil { //nolint:sqlclosecheck // Closed with its pool or transaction.
		return s.ExecContext(ctx, args...)
	}
	return r.ExtContext.ExecContext(ctx, query, args...)
}

func (r reusing) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	if s := r.statement(ctx, query); s != nil { //nolint:sqlclosecheck // Closed with its pool or transaction.
		return s.QueryxContext(ctx, args...) //nolint:sqlclosecheck // The caller closes them.
	}
	return r.ExtContext.QueryxContext(ctx, query, args...) //nolint:sqlclosecheck // The caller closes them.
}

func (r reusing) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	if s := r.statement(ctx, query); s != nil { //nolint:sqlclosecheck // Closed with its pool or transaction.
		return s.QueryRowxContext(ctx, args...)
	}
	return r.ExtContext.QueryRowxContext(ctx, query, args...)
}
