package store

import "context"

// A Job is timed work that any node may do.
type Job struct {
	Kind        string `db:"kind"`
	Key         string `db:"key"`
	Revision    int64  `db:"revision"`
	Payload     []byte `db:"payload"`
	RunAt       Time   `db:"run_at"`
	Attempts    int    `db:"attempts"`
	Lease       int64  `db:"lease"`
	LeasedUntil Time   `db:"leased_until"`
}

// ScheduleJob adds a job, or moves the one with its key. One that is running
// keeps its lease, and runs again afterwards.
func (t *Tx) ScheduleJob(ctx context.Context, kind, key string, payload []byte, at Time) error {
	return t.exec(ctx, `INSERT INTO jobs (kind, key, revision, payload, run_at, attempts, lease, leased_until) VALUES (?, ?, ?, ?, ?, 0, 0, 0)
		ON CONFLICT (kind, key) DO UPDATE SET revision = excluded.revision, payload = excluded.payload, run_at = excluded.run_at, attempts = 0`,
		kind, key, newRevision(), payload, at)
}

// ScheduleJobBy adds a job without payload, or brings the one with its key forward.
func (t *Tx) ScheduleJobBy(ctx context.Context, kind, key string, at Time) error {
	return t.exec(ctx, `INSERT INTO jobs (kind, key, revision, run_at, attempts, lease, leased_until) VALUES (?, ?, ?, ?, 0, 0, 0)
		ON CONFLICT (kind, key) DO UPDATE SET revision = excluded.revision, run_at = excluded.run_at WHERE excluded.run_at < jobs.run_at`,
		kind, key, newRevision(), at)
}

// NextJob returns when the first job of a kind that nobody holds is due, or zero.
func (q Queries) NextJob(ctx context.Context, kind string, now Time) (Time, error) {
	at, err := get[Time](ctx, q, "SELECT run_at FROM jobs WHERE kind = ? AND leased_until < ? ORDER BY run_at LIMIT 1", kind, now)
	if at == nil {
		return 0, err
	}
	return *at, nil
}

// LeaseJobs takes up to limit jobs that are due.
func (t *Tx) LeaseJobs(ctx context.Context, kind string, limit int, lease int64, now, until Time) ([]Job, error) {
	// PostgreSQL checks the outer conditions again after waiting for a row, so
	// of two nodes that picked a job only one gets it.
	return list[Job](ctx, t.Queries, `UPDATE jobs SET lease = ?, leased_until = ?, attempts = attempts + 1
		WHERE kind = ? AND run_at <= ? AND leased_until < ? AND key IN (
			SELECT key FROM jobs WHERE kind = ? AND run_at <= ? AND leased_until < ? ORDER BY run_at LIMIT ?)
		RETURNING *`, lease, until, kind, now, now, kind, now, now, limit)
}

// ExtendLease keeps a job that is still running.
func (t *Tx) ExtendLease(ctx context.Context, job *Job, until Time) error {
	return t.exec(ctx, "UPDATE jobs SET leased_until = ? WHERE kind = ? AND key = ? AND lease = ?", until, job.Kind, job.Key, job.Lease)
}

// BreakLeases frees every job, which is right when no other node can exist.
func (t *Tx) BreakLeases(ctx context.Context) error {
	return t.exec(ctx, "UPDATE jobs SET lease = 0, leased_until = 0 WHERE leased_until <> 0")
}

// FinishJob ends a lease. The job runs again at next, or is deleted if that is
// zero, unless it was scheduled again while it ran.
func (t *Tx) FinishJob(ctx context.Context, job *Job, next Time) error {
	const held = " WHERE kind = ? AND key = ? AND lease = ?"
	var err error
	if next == 0 {
		err = t.exec(ctx, "DELETE FROM jobs"+held+" AND revision = ?", job.Kind, job.Key, job.Lease, job.Revision)
	} else {
		err = t.exec(ctx, "UPDATE jobs SET run_at = ?"+held+" AND revision = ?", next, job.Kind, job.Key, job.Lease, job.Revision)
	}
	if err != nil {
		return err
	}
	return t.exec(ctx, "UPDATE jobs SET lease = 0, leased_until = 0"+held, job.Kind, job.Key, job.Lease)
}
