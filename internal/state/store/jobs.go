package store

import (
	"context"
	"slices"
	"strings"
)

// A Job is timed work that any node may do.
type Job struct {
	Kind        string `db:"kind"`
	Key         string `db:"key"`
	Payload     []byte `db:"payload"`
	RunAt       Time   `db:"run_at"`
	AgainAt     Time   `db:"again_at"`
	Attempts    int    `db:"attempts"`
	Lease       int64  `db:"lease"`
	LeasedUntil Time   `db:"leased_until"`
}

const insertJob = `INSERT INTO jobs (kind, key, payload, run_at, again_at, attempts, lease, leased_until) VALUES (?, ?, ?, ?, 0, 0, 0, 0)
	ON CONFLICT (kind, key) DO UPDATE SET `

// ScheduleJob adds a job, or moves the one with its key. One that is running
// keeps its lease, and runs again afterwards.
func (t *Tx) ScheduleJob(ctx context.Context, kind, key string, payload []byte, at Time) error {
	return t.exec(ctx, insertJob+"payload = excluded.payload, run_at = excluded.run_at, again_at = excluded.run_at, attempts = 0", kind, key, payload, at)
}

// ScheduleJobBy adds a job without payload, or brings the one with its key
// forward. A run that has already started does not count.
func (t *Tx) ScheduleJobBy(ctx context.Context, kind, key string, at Time) error {
	return t.exec(ctx, insertJob+`run_at = CASE WHEN excluded.run_at < jobs.run_at THEN excluded.run_at ELSE jobs.run_at END,
		again_at = CASE WHEN jobs.again_at BETWEEN 1 AND excluded.run_at THEN jobs.again_at ELSE excluded.run_at END`, kind, key, nil, at)
}

// freeJobs selects the jobs of a kind that nobody holds, except those with the given payloads.
func freeJobs(kind string, now Time, except []string) (from string, args []any) {
	from, args = "FROM jobs WHERE kind = ? AND leased_until < ?", []any{kind, now}
	for _, payload := range except {
		args = append(args, []byte(payload))
	}
	return from + strings.Repeat(" AND payload <> ?", len(except)), args
}

// NextJob returns when the first job of a kind that nobody holds is due, or
// zero. It passes over those with the given payloads.
func (q Queries) NextJob(ctx context.Context, kind string, now Time, except ...string) (Time, error) {
	from, args := freeJobs(kind, now, except)
	at, err := get[Time](ctx, q, "SELECT run_at "+from+" ORDER BY run_at LIMIT 1", args...)
	if at == nil {
		return 0, err
	}
	return *at, nil
}

// LeaseJobs takes up to limit jobs that are due, except those with the given payloads.
func (t *Tx) LeaseJobs(ctx context.Context, kind string, limit int, lease int64, now, until Time, except ...string) ([]Job, error) {
	from, args := freeJobs(kind, now, except)
	due := "SELECT key " + from + " AND run_at <= ? ORDER BY run_at LIMIT ?"
	if t.db.DriverName() == postgresDriver {
		// Waiting for a row could deadlock with a change that schedules several jobs.
		due += " FOR UPDATE SKIP LOCKED"
	}
	return list[Job](ctx, t.Queries, "WITH due AS MATERIALIZED ("+due+`)
		UPDATE jobs SET lease = ?, leased_until = ?, again_at = 0, attempts = attempts + 1
		WHERE kind = ? AND key IN (SELECT key FROM due) RETURNING *`, slices.Concat(args, []any{now, limit, lease, until, kind})...)
}

// ExtendLease keeps a job that is still running.
func (t *Tx) ExtendLease(ctx context.Context, job *Job, until Time) error {
	return t.exec(ctx, "UPDATE jobs SET leased_until = ? WHERE kind = ? AND key = ? AND lease = ?", until, job.Kind, job.Key, job.Lease)
}

// BreakLeases frees every job, which is right when no other node can exist.
func (t *Tx) BreakLeases(ctx context.Context) error {
	return t.exec(ctx, "UPDATE jobs SET lease = 0, leased_until = 0 WHERE leased_until <> 0")
}

// FinishJob ends a lease. The job runs again at next, or at the time that it
// was scheduled for while it ran if that is sooner. With neither, it is deleted.
func (t *Tx) FinishJob(ctx context.Context, job *Job, next Time) error {
	again, err := get[Time](ctx, t.Queries, "UPDATE jobs SET lease = 0, leased_until = 0 WHERE kind = ? AND key = ? AND lease = ? RETURNING again_at",
		job.Kind, job.Key, job.Lease)
	if again == nil { // Another node holds it now.
		return err
	}
	if *again != 0 && (next == 0 || *again < next) {
		next = *again
	}
	if next == 0 {
		return t.exec(ctx, "DELETE FROM jobs WHERE kind = ? AND key = ?", job.Kind, job.Key)
	}
	return t.exec(ctx, "UPDATE jobs SET run_at = ? WHERE kind = ? AND key = ?", next, job.Kind, job.Key)
}
