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
			switch want { //nolint:errorlint // They are the table's own values.
			case gaveUp:
				cancel(gaveUp)
			case errSilence:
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
				if time.Sleep(time.Hour - 1); l.ctx.Err() != nil {
					t.Error("the next exchange ended early")
				}
				time.Sleep(2)
				if got := context.Cause(l.ctx); !errors.Is(got, errSilence) {
					t.Errorf("the next exchange ended with %v", got)
				}
			}
		}
	})
}
