package upstream

import (
	"context"
	"errors"
	"math"
	"time"
)

var errSilence = errors.New("no answer in time")

// A leash ends an exchange when its caller gives up or its server stays silent.
// Making a context and a timer is a large part of a small call's cost, so a
// leash that was never pulled serves another exchange.
type leash struct {
	// ctx is detached from the caller's, so that a stream which stays open after
	// its answer can be drained when the caller has gone.
	ctx, caller context.Context //nolint:containedctx // A leash is one request's at a time.
	cancel      context.CancelCauseFunc
	timer       *time.Timer
	follow      func()
	unfollow    func() bool
}

func makeLeash() *leash {
	l := new(leash)
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.follow = func() { l.cancel(context.Cause(l.caller)) }
	l.timer = time.AfterFunc(math.MaxInt64, func() { l.cancel(errSilence) })
	return l
}

func (l *leash) attach(caller context.Context, patience time.Duration) *leash {
	l.timer.Reset(patience)
	l.caller = caller
	l.unfollow = context.AfterFunc(caller, l.follow)
	return l
}

// drop leaves it to cancel alone to end ctx, and reports whether nothing has begun to.
func (l *leash) drop() bool {
	stopped, unfollowed := l.timer.Stop(), l.unfollow()
	return stopped && unfollowed && l.ctx.Err() == nil
}
