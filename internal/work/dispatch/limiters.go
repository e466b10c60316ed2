package dispatch

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
)

// limiters count each agent's calls on this node.
type limiters struct{ byAgent sync.Map }

type limiterKey struct {
	agent string
	rate  settings.Rate
}

// admit counts a call, or refuses it. It reads the clock itself: the time at
// which a slow upload began would set the limiter back, and refill it twice.
func (l *limiters) admit(caller *snapshot.Caller) *fault.Failure {
	key := limiterKey{caller.Agent.UID, caller.Agent.Rate}
	if key.rate.Calls == 0 {
		return nil
	}
	held, ok := l.byAgent.Load(key)
	if !ok {
		l.byAgent.Range(func(k, _ any) bool {
			if old := k.(limiterKey); old != key && (old.agent == key.agent || !caller.Snapshot.HasAgent(old.agent)) {
				l.byAgent.Delete(k)
			}
			return true
		})
		held, _ = l.byAgent.LoadOrStore(key, rate.NewLimiter(rate.Limit(float64(key.rate.Calls)/key.rate.Per.Seconds()), key.rate.Calls))
	}
	limiter, now := held.(*rate.Limiter), time.Now()
	if limiter.AllowN(now, 1) {
		return nil
	}
	wait := time.Duration((1 - limiter.TokensAt(now)) / float64(limiter.Limit()) * float64(time.Second))
	return fault.New(fault.RateLimited, "The call was not sent: this agent has reached its rate limit of %s.", key.rate).
		Then("Try again in %s.", settings.Duration(wait.Truncate(time.Second)+time.Second))
}
