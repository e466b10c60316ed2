package jobs_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/state/events"
	"github.com/toolwicket/toolwicket/internal/state/jobs"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

type node struct {
	*jobs.Runner

	t              *testing.T
	store          *store.Store
	stop, endGrace context.CancelFunc
	running        sync.WaitGroup
}

// start runs a node with the handlers that register sets.
func start(t *testing.T, s *store.Store, register func(*jobs.Runner)) *node {
	log := slog.New(slog.DiscardHandler)
	bus := events.New(s, log)
	n := &node{Runner: jobs.New(s, bus, log), t: t, store: s}
	register(n.Runner)
	grace, endGrace := context.WithCancel(t.Context())
	ctx, stop := context.WithCancel(grace)
	n.stop, n.endGrace = stop, endGrace
	n.running.Go(func() { bus.Run(ctx) })
	n.running.Go(func() { n.Run(ctx, grace) })
	t.Cleanup(n.running.Wait)
	return n
}

func (n *node) schedule(kind string, at store.Time, keys ...string) {
	n.t.Helper()
	err := n.store.Write(n.t.Context(), func(tx *store.Tx) (err error) {
		for _, key := range keys {
			err = errors.Join(err, n.Schedule(n.t.Context(), tx, kind, key, []byte(key), at))
		}
		return err
	})
	if err != nil {
		n.t.Fatal(err)
	}
}

// awaitNone waits until no job of a kind is left, leased or not.
func (n *node) awaitNone(kind string) {
	n.t.Helper()
	testenv.Eventually(n.t, "the last job of kind "+kind, func() bool {
		next, err := n.store.NextJob(n.t.Context(), kind, store.Now().Add(time.Hour))
		return next == 0 && err == nil
	})
}

func TestEachJobRunsOnce(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		const workers = 3
		var runs [60]atomic.Int32
		register := func(r *jobs.Runner) {
			var busy atomic.Int32
			r.Handle("count", workers, func(_ context.Context, job *store.Job) (store.Time, error) {
				defer busy.Add(-1)
				if n := busy.Add(1); n > workers {
					t.Errorf("%d jobs run at once on %d workers", n, workers)
				}
				time.Sleep(2 * time.Millisecond)
				i, err := strconv.Atoi(string(job.Payload))
				runs[i].Add(1)
				return jobs.Done, err
			})
		}
		n := start(t, s, register)
		if s.Shared() {
			start(t, s, register)
			start(t, s, register)
		}
		keys := make([]string, len(runs))
		for i := range keys {
			keys[i] = strconv.Itoa(i)
		}

		n.schedule("count", store.Now(), keys...)

		n.awaitNone("count")
		for i := range runs {
			if got := runs[i].Load(); got != 1 {
				t.Errorf("job %d ran %d times", i, got)
			}
		}
	})
}

func TestJobRunsWhenDueAndAgainAfterAnError(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		t.Parallel()
		var due, attempts atomic.Int64
		due.Store(int64(store.Now().Add(200 * time.Millisecond)))
		n := start(t, s, func(r *jobs.Runner) {
			r.Handle("timed", 1, func(_ context.Context, job *store.Job) (store.Time, error) {
				if early := store.Time(due.Load()) - store.Now(); early > 0 || job.Attempts != int(attempts.Add(1)) {
					t.Errorf("run %d is attempt %d, and %d ms early", attempts.Load(), job.Attempts, early)
				}
				due.Store(int64(store.Now().Add(200 * time.Millisecond)))
				switch job.Attempts {
				case 1:
					return store.Time(due.Load()), nil
				case 2:
					return jobs.Done, errors.New("failed")
				}
				return jobs.Done, nil
			})
		})

		n.schedule("timed", store.Time(due.Load()), "a")

		if n.awaitNone("timed"); attempts.Load() != 3 {
			t.Errorf("it ran %d times, want 3", attempts.Load())
		}
	})
}

func TestLongJobKeepsItsLeaseAndDelaysNoOtherKind(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		t.Parallel()
		leasedUntil := make(chan store.Time, 1)
		n := start(t, s, func(r *jobs.Runner) {
			r.Handle("long", 1, func(ctx context.Context, job *store.Job) (store.Time, error) {
				leasedUntil <- job.LeasedUntil
				<-ctx.Done()
				return jobs.Done, nil
			})
			r.Handle("short", 1, func(context.Context, *store.Job) (store.Time, error) { return jobs.Done, nil })
		})
		n.schedule("long", store.Now(), "a")
		firstLease := <-leasedUntil

		n.schedule("short", store.Now(), "a")
		n.awaitNone("short")

		testenv.Eventually(t, "the lease to be extended", func() bool {
			free, err := s.NextJob(t.Context(), "long", firstLease+1)
			return free == 0 && err == nil
		})
	})
}

func TestJobOfADeadNodeIsTakenOver(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		t.Parallel()
		until := store.Now().Add(time.Hour) // Where no other node can exist, a lease is not waited for.
		if s.Shared() {
			until = store.Now().Add(time.Second)
		}
		err := s.Write(t.Context(), func(tx *store.Tx) error {
			scheduled := tx.ScheduleJob(t.Context(), "orphan", "a", nil, 1)
			_, err := tx.LeaseJobs(t.Context(), "orphan", 1, 7, 2, until)
			return errors.Join(scheduled, err)
		})
		if err != nil {
			t.Fatal(err)
		}
		var ranAt atomic.Int64

		start(t, s, func(r *jobs.Runner) {
			r.Handle("orphan", 1, func(context.Context, *store.Job) (store.Time, error) {
				ranAt.Store(int64(store.Now()))
				return jobs.Done, nil
			})
		})

		testenv.Eventually(t, "the job", func() bool { return ranAt.Load() != 0 })
		if s.Shared() && store.Time(ranAt.Load()) < until {
			t.Error("the job was taken from a node whose lease still held")
		}
	})
}

func TestStopInterruptsJobsButThoseThatMayFinish(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		started := make(chan context.Context, 1)
		block := func(ctx context.Context, _ *store.Job) (store.Time, error) {
			started <- ctx
			<-ctx.Done()
			return jobs.Done, ctx.Err()
		}
		n := start(t, s, func(r *jobs.Runner) { r.Handle("plain", 1, block); r.HandleToEnd("lasting", 1, block) })
		n.schedule("plain", store.Now(), "a")
		plain := <-started
		n.schedule("lasting", store.Now(), "a")
		lasting := <-started

		n.stop()
		if plain.Err() == nil || lasting.Err() != nil {
			t.Errorf("after a stop, a plain job has %v and one that may finish has %v", plain.Err(), lasting.Err())
		}
		n.endGrace()
		n.running.Wait()

		for _, kind := range []string{"plain", "lasting"} {
			if next, err := s.NextJob(t.Context(), kind, store.Now()); err != nil || next == 0 || next > store.Now() {
				t.Errorf("the %s job is free at %d (%v), want now", kind, next, err)
			}
		}
	})
}
