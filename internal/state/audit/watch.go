package audit

import (
	"iter"

	"github.com/toolwicket/toolwicket/internal/state/store"
)

// Observe has f told of this process's calls that have ended, a batch at a time
// as they are stored, which costs a call nothing. f must not keep an entry.
func (l *Log) Observe(f func(ended iter.Seq[*store.AuditEntry])) {
	l.draining.Lock()
	defer l.draining.Unlock()
	l.observer = f
}

func (l *Log) tellObserver(entries []store.AuditEntry) {
	if l.observer == nil {
		return
	}
	l.observer(func(yield func(*store.AuditEntry) bool) {
		for i := range entries {
			if e := &entries[i]; e.Run == l.run && e.Outcome != "" && !yield(e) {
				return
			}
		}
	})
}

// Forwarded reports whether an entry is that of a call which was sent and has ended.
func Forwarded(e *store.AuditEntry) bool {
	return e.Connector != "" && e.Outcome != "" && e.Outcome != NotSent && e.Outcome != Held && e.Outcome != Joined
}

// InFlight returns how many calls have begun and not ended.
func (l *Log) InFlight() int64 { return l.inFlight.Load() }

// Backlog returns the bytes that wait in the spool, and at how many calls are refused.
func (l *Log) Backlog() (size, limit int64) {
	l.spool.mu.Lock()
	defer l.spool.mu.Unlock()
	return l.spool.total, l.spool.limit
}
