// Package jobs runs durable timed work, leased from one table.
//
// A job is scheduled in the transaction that makes it necessary, and runs at
// least once, on one node at a time. When a node dies its leases run out and
// another takes over, so a handler must be safe to run again.
package jobs

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/toolwicket/toolwicket/internal/state/events"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

const (
	leaseTime = 15 * time.Second
	// poll finds the leases of dead nodes, and jobs whose wake-up was lost.
	poll       = 2 * time.Second
	retryAfter = 5 * time.Second
	// lockedPause is the wait for a job that another transaction has locked.
	lockedPause = 20 * time.Millisecond
	// gathering is how late a job in a lane may start, so that several share the commit that leases them.
	gathering = 250 * time.Millisecond
)

// Done is what a handler returns for a job that need not run again.
const Done store.Time = 0

// A Handler does a job and says when it is due again. After an error it is
// tried again shortly.
type Handler func(ctx context.Context, job *store.Job) (next store.Time, err error)

// A Runner schedules and runs jobs.
type Runner struct {
	store *store.Store
	bus   *events.Bus
	log   *slog.Logger
	kinds []kind
}

type kind struct {
	name     string
	workers  int
	handle   Handler
	finishes bool
	// perLane is 0 for a kind without lanes.
	perLane int
}

// New returns a runner with no handlers.
func New(s *store.Store, bus *events.Bus, log *slog.Logger) *Runner {
	return &Runner{store: s, bus: bus, log: log}
}

// Handle sets the handler for a kind of job, before Run. Each kind has workers
// of its own, so slow work of one kind delays no other.
func (r *Runner) Handle(name string, workers int, h Handler) {
	r.kinds = append(r.kinds, kind{name: name, workers: workers, handle: h})
}

// HandleToEnd is Handle for work that a stopping node lets finish.
func (r *Runner) HandleToEnd(name string, workers int, h Handler) {
	r.kinds = append(r.kinds, kind{name: name, workers: workers, handle: h, finishes: true})
}

// HandleInLanes is HandleToEnd for jobs whose payload names what they wait for.
// Those with the same payload get at most perLane workers, so the others never queue behind them.
func (r *Runner) HandleInLanes(name string, workers, perLane int, h Handler) {
	r.kinds = append(r.kinds, kind{name: name, workers: workers, handle: h, finishes: true, perLane: perLane})
}

// Schedule adds a job, or moves the one with the same key.
func (r *Runner) Schedule(ctx context.Context, tx *store.Tx, kind, key string, payload []byte, at store.Time) error {
	if err := tx.ScheduleJob(ctx, kind, key, payload, at); err != nil {
		return err
	}
	return r.wake(ctx, tx, kind, at)
}

// ScheduleBy makes sure that a job without payload runs no later than at.
func (r *Runner) ScheduleBy(ctx context.Context, tx *store.Tx, kind, key string, at store.Time) error {
	if err := tx.ScheduleJobBy(ctx, kind, key, at); err != nil {
		return err
	}
	return r.wake(ctx, tx, kind, at)
}

// Finish ends a running job with its handler's own transaction, which saves a
// commit. The job runs again only if it has been scheduled meanwhile.
func (r *Runner) Finish(ctx context.Context, tx *store.Tx, job *store.Job) error {
	tx.AfterCommit(func() { job.LeasedUntil = 0 })
	return tx.FinishJob(ctx, job, Done)
}

func (r *Runner) wake(ctx context.Context, tx *store.Tx, kind string, at store.Time) error {
	if at > store.Now().Add(poll) {
		return nil
	}
	return r.bus.Publish(ctx, tx, topic(kind), "")
}

func topic(kind string) string { return "job/" + kind }

// Run starts jobs until ctx ends, then waits for those that are running. Those
// that may finish are only cancelled when grace ends.
func (r *Runner) Run(ctx, grace context.Context) {
	if !r.store.Shared() {
		if err := r.store.Write(ctx, func(tx *store.Tx) error { return tx.BreakLeases(ctx) }); err != nil {
			r.log.Warn("Could not free interrupted jobs", "error", err)
		}
	}
	var wg sync.WaitGroup
	for _, k := range r.kinds {
		wg.Go(func() { r.runKind(ctx, grace, k, &wg) })
	}
	wg.Wait()
}

func (r *Runner) runKind(ctx, grace context.Context, k kind, wg *sync.WaitGroup) {
	if !k.finishes {
		grace = ctx
	}
	wake, unsubscribe := r.bus.Wakeups(topic(k.name))
	defer unsubscribe()
	finished, busy := make(chan string, k.workers), map[string]int{}
	for failing := false; ; {
		limit, full := k.room(busy)
		due, wait, err := r.lease(ctx, k, limit, full)
		if err != nil && !failing && ctx.Err() == nil {
			r.log.Warn("Could not look for jobs", "kind", k.name, "error", err)
		}
		failing = err != nil
		for i := range due {
			lane := string(due[i].Payload)
			busy[lane]++
			wg.Go(func() {
				r.work(grace, k, &due[i])
				finished <- lane
			})
		}
		select {
		case <-ctx.Done():
			return
		case lane := <-finished:
			if busy[lane]--; busy[lane] == 0 {
				delete(busy, lane)
			}
		case <-wake:
		case <-time.After(wait):
		}
	}
}

// room returns the lanes that are full, and how many jobs may start whichever others they are in.
func (k kind) room(busy map[string]int) (limit int, full []string) {
	free, inLane := k.workers, cmp.Or(k.perLane, k.workers)
	for lane, n := range busy {
		if free -= n; n == k.perLane {
			full = append(full, lane)
		} else if n < k.perLane {
			inLane = min(inLane, k.perLane-n)
		}
	}
	return min(free, inLane), full
}

// lease takes the jobs that are due, and says how long to wait before looking again.
func (r *Runner) lease(ctx context.Context, k kind, limit int, full []string) (due []store.Job, wait time.Duration, err error) {
	if limit == 0 {
		return nil, poll, nil
	}
	now := store.Now()
	switch next, err := r.store.NextJob(ctx, k.name, now, full...); {
	case err != nil || next == 0:
		return nil, poll, err
	case next > now && k.perLane > 0:
		return nil, min(poll, time.Until(next.Std())+gathering), nil
	case next > now:
		return nil, min(poll, time.Until(next.Std())), nil
	}
	err = r.store.Write(ctx, func(tx *store.Tx) (err error) {
		due, err = tx.LeaseJobs(ctx, k.name, limit, rand.Int64(), now, store.Now().Add(leaseTime), full...) //nolint:gosec // It need only differ from other nodes'.
		return err
	})
	switch {
	case err != nil:
		return nil, poll, err
	case len(due) == 0:
		return nil, lockedPause, nil
	}
	return due, 0, nil
}

func (r *Runner) work(ctx context.Context, k kind, job *store.Job) {
	write := func(what string, f func(context.Context, *store.Tx) error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTime)
		defer cancel()
		if err := r.store.Write(ctx, func(tx *store.Tx) error { return f(ctx, tx) }); err != nil {
			r.log.Warn("Could not "+what+" a job", "kind", job.Kind, "error", err)
		}
	}
	done := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(leaseTime / 3):
				write("keep", func(ctx context.Context, tx *store.Tx) error {
					return tx.ExtendLease(ctx, job, store.Now().Add(leaseTime))
				})
			}
		}
	})
	next, err := k.handle(ctx, job)
	close(done)
	if renewing.Wait(); job.LeasedUntil == 0 {
		return
	}
	if err != nil {
		if next = store.Now(); ctx.Err() == nil {
			r.log.Warn("A job failed and will be tried again", "kind", job.Kind, "error", err)
			next = next.Add(retryAfter)
		}
	}
	write("finish", func(ctx context.Context, tx *store.Tx) error { return tx.FinishJob(ctx, job, next) })
}
