package jobs_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/state/jobs"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestAStuckLaneDelaysNoOther(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		const workers, perLane, each = 4, 3, 10
		var stuck, others atomic.Int32
		release := make(chan struct{})
		n := start(t, s, func(r *jobs.Runner) {
			r.HandleInLanes("laned", workers, perLane, func(ctx context.Context, job *store.Job) (store.Time, error) {
				if string(job.Payload) != "stuck" {
					others.Add(1)
					return jobs.Done, nil
				}
				stuck.Add(1)
				select {
				case <-release:
				case <-ctx.Done():
				}
				return jobs.Done, nil
			})
		})
		err := s.Write(t.Context(), func(tx *store.Tx) (err error) {
			for i := range each {
				err = errors.Join(err,
					n.Schedule(t.Context(), tx, "laned", "a"+strconv.Itoa(i), []byte("stuck"), 1),
					n.Schedule(t.Context(), tx, "laned", "b"+strconv.Itoa(i), []byte("other"), 2))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "the other lane's jobs", func() bool { return others.Load() == each && stuck.Load() >= perLane })
		if got := stuck.Load(); got != perLane {
			t.Errorf("the stuck lane has %d workers, want %d", got, perLane)
		}
		close(release)
		if n.awaitNone("laned"); stuck.Load() != each {
			t.Errorf("the freed lane ran %d jobs, want %d", stuck.Load(), each)
		}
	})
}

func TestAJobFinishedInItsOwnTransactionRunsOnlyAsScheduled(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		var runs atomic.Int32
		n := start(t, s, func(r *jobs.Runner) {
			r.HandleInLanes("own", 1, 1, func(ctx context.Context, job *store.Job) (store.Time, error) {
				return store.Now(), s.Write(ctx, func(tx *store.Tx) (err error) {
					if runs.Add(1) < 3 {
						err = r.Schedule(ctx, tx, "own", job.Key, job.Payload, store.Now())
					}
					return errors.Join(err, r.Finish(ctx, tx, job))
				})
			})
		})
		if err := s.Write(t.Context(), func(tx *store.Tx) error { return n.Schedule(t.Context(), tx, "own", "key", []byte("lane"), 1) }); err != nil {
			t.Fatal(err)
		}
		if n.awaitNone("own"); runs.Load() != 3 {
			t.Errorf("it ran %d times, want 3", runs.Load())
		}
	})
}
