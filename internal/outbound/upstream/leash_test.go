package upstream

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALeashThatWasNeverPulledIsReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gaveUp := errors.New("gave up")
		for _, want := range []error{gaveUp, errSilence, nil} {
			caller, cancel := context.WithCancelCause(t.Context())
			l := makeLeash().attach(caller, time.Second)
			if errors.Is(want, gaveUp) {
				cancel(gaveUp)
			} else if want != nil {
				time.Sleep(time.Second)
			}
			synctest.Wait()
			slack := l.drop()
			cancel(nil)
			time.Sleep(time.Minute)
			if got := context.Cause(l.ctx); !errors.Is(got, want) || slack != (want == nil) {
				t.Errorf("got cause %v and slack %t, want cause %v", got, slack, want)
			}
			if slack {
				l.attach(t.Context(), time.Hour)
				if time.Sleep(time.Hour - time.Millisecond); l.ctx.Err() != nil {
					t.Error("the next exchange ended early")
				}
				time.Sleep(time.Second)
				if got := context.Cause(l.ctx); !errors.Is(got, errSilence) {
					t.Errorf("the next exchange ended with %v", got)
				}
			}
		}
	})
}
