package store_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
)

// lease takes jobs of the kind "k" for 100 ms, under the time as the lease's number.
func (d db) lease(limit int, now store.Time) (jobs []store.Job) {
	d.Helper()
	d.write(func(tx *store.Tx) (err error) {
		jobs, err = tx.LeaseJobs(d.ctx, "k", limit, int64(now), now, now+100)
		return err
	})
	return jobs
}

func keys(jobs []store.Job) (keys []string) {
	for _, job := range jobs {
		keys = append(keys, job.Key)
	}
	slices.Sort(keys)
	return keys
}

func TestLeaseTakesTheOldestJobsThatAreDue(t *testing.T) {
	onEach(t, func(d db) {
		d.write(func(tx *store.Tx) error {
			return errors.Join(tx.ScheduleJob(d.ctx, "k", "c", nil, 1), tx.ScheduleJob(d.ctx, "k", "b", nil, 2), tx.ScheduleJob(d.ctx, "k", "a", nil, 3),
				tx.ScheduleJob(d.ctx, "k", "later", nil, 50), tx.ScheduleJob(d.ctx, "other kind", "c", nil, 1))
		})

		d.is(keys(d.lease(2, 10)), nil)([]string{"b", "c"})
		d.is(keys(d.lease(2, 10)), nil)([]string{"a"})
		d.is(d.NextJob(d.ctx, "k", 10))(store.Time(50))
		d.is(d.NextJob(d.ctx, "other kind", 10))(store.Time(1))

		d.write(func(tx *store.Tx) error { return tx.BreakLeases(d.ctx) })
		d.is(keys(d.lease(9, 10)), nil)([]string{"a", "b", "c"})
	})
}

func TestLeaseThatRanOutPassesOn(t *testing.T) {
	onEach(t, func(d db) {
		d.write(func(tx *store.Tx) error { return tx.ScheduleJob(d.ctx, "k", "a", binary, 1) })
		first := &d.lease(1, 10)[0]
		d.write(func(tx *store.Tx) error { return tx.ExtendLease(d.ctx, first, 200) })
		d.is(d.lease(1, 200), nil)(nil)

		second := d.lease(1, 201)
		d.write(func(tx *store.Tx) error {
			return errors.Join(tx.ExtendLease(d.ctx, first, 999), tx.FinishJob(d.ctx, first, 0))
		})

		d.is(second, nil)([]store.Job{{Kind: "k", Key: "a", Payload: binary, RunAt: 1, Attempts: 2, Lease: 201, LeasedUntil: 301}})
		d.is(d.NextJob(d.ctx, "k", 301))(store.Time(0))
		d.is(d.NextJob(d.ctx, "k", 302))(store.Time(1))
	})
}

func TestWhenAJobRunsAgain(t *testing.T) {
	tests := []struct {
		name string
		// at and by are what it is scheduled for while it runs, and next what its handler says.
		at, by     []store.Time
		next, want store.Time
	}{
		{name: "done"},
		{name: "repeats", next: 500, want: 500},
		{name: "done, and moved meanwhile", at: []store.Time{200, 300}, want: 300},
		{name: "done, with a deadline", by: []store.Time{300}, want: 300},
		{name: "repeats after its deadlines", by: []store.Time{400, 200, 300}, next: 500, want: 200},
		{name: "repeats before its deadline", by: []store.Time{900}, next: 500, want: 500},
	}
	onEach(t, func(d db) {
		for _, tt := range tests {
			d.Run(tt.name, func(t *testing.T) {
				d := db{t, d.Store, d.ctx}
				d.write(func(tx *store.Tx) error {
					return errors.Join(tx.ScheduleJobBy(d.ctx, "k", "a", 5), tx.ScheduleJobBy(d.ctx, "k", "a", 1), tx.ScheduleJobBy(d.ctx, "k", "a", 99))
				})
				job := &d.lease(1, 1)[0]
				d.write(func(tx *store.Tx) (err error) {
					for _, at := range tt.at {
						err = errors.Join(err, tx.ScheduleJob(d.ctx, "k", "a", nil, at))
					}
					for _, by := range tt.by {
						err = errors.Join(err, tx.ScheduleJobBy(d.ctx, "k", "a", by))
					}
					return errors.Join(err, tx.FinishJob(d.ctx, job, tt.next))
				})
				d.is(d.NextJob(d.ctx, "k", math.MaxInt64))(tt.want)
			})
		}
	})
}

func TestLeaseDoesNotWaitForALockedJob(t *testing.T) {
	t.Parallel()
	s, err := store.OpenPostgres(t.Context(), storetest.PostgresURL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	d := db{t, s, t.Context()}
	d.write(func(tx *store.Tx) error {
		return errors.Join(tx.ScheduleJob(d.ctx, "k", "locked", nil, 1), tx.ScheduleJob(d.ctx, "k", "free", nil, 2))
	})

	d.write(func(tx *store.Tx) error {
		err := tx.ScheduleJobBy(d.ctx, "k", "locked", 1)
		d.is(keys(d.lease(2, 10)), nil)([]string{"free"})
		return err
	})
}
