package upstream

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/buffer"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/settings"
)

var toolsOnly = mcp.Object{mcp.NewMember("notifications", []byte(`{"toolsListChanged":true}`))}

func (l *streamable) listen(ctx context.Context, opened func()) error {
	sess := l.session
	a := &attempt{method: http.MethodGet, header: l.header, jar: &l.jar, background: true}
	if sess.revision.Modern() {
		x := exchange{Request: Request{Method: mcp.Listen, Params: toolsOnly}, session: sess, id: sess.server.lastID.Add(1)}
		a.method, a.header, a.body = http.MethodPost, mirror(l.header, &x.Request), x.encode()
	}
	resp, err := openStream(ctx, l.endpoint, a)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	opened()
	var m mcp.Message
	return sess.eachEvent(resp, func(eventType string, data []byte) {
		if eventType == "" && m.Parse(data) == nil && m.Method != "" {
			sess.handle(ctx, &m)
		}
	})
}

// eachEvent reads a stream to its end.
func (sess *session) eachEvent(resp *http.Response, f func(eventType string, data []byte)) error {
	body, _, err := decoded(resp)
	if err != nil {
		return err
	}
	buf := buffer.Buffer{Budget: sess.server.budget}
	defer buf.Release()
	events := mcp.NewEventReader(body, &buf, sess.limits.MaxAnswer)
	for {
		data, err := events.Next()
		if err != nil {
			return err
		}
		f(events.Type, data)
	}
}

// A backoff spaces out tries at something that keeps failing.
type backoff struct{ wait time.Duration }

// after waits before the next try, given when the last one began.
func (b *backoff) after(ctx context.Context, began time.Time) bool {
	const least, most = 500 * time.Millisecond, 5 * time.Minute
	if b.wait = min(max(2*b.wait, least), most); time.Since(began) > 30*time.Second {
		b.wait = least
	}
	return sleep(ctx, b.wait+rand.N(b.wait/2)) //nolint:gosec // Jitter.
}

// keepListening opens the session's stream again whenever it breaks, until ctx
// ends or the server refuses it. It reports that refusal, or the end of a link
// that is its stream.
func (sess *session) keepListening(ctx context.Context, opened func()) error {
	for b := (backoff{}); ; {
		began := time.Now()
		err := sess.link.listen(ctx, opened)
		r, refused := errors.AsType[*refusal](err)
		// 409 means that the server has not yet seen the last stream end.
		if refused && r.wantsAnotherDialect() && r.status != http.StatusConflict || errors.Is(err, errLinkEnded) {
			return err
		}
		if !b.after(ctx, began) {
			return context.Cause(ctx)
		}
	}
}

// Watch listens for list-changed notices, in a session of its own, until ctx
// ends or the server proves to offer no stream.
func (s *Server) Watch(ctx context.Context, limits *settings.Settings) {
	streams := 0
	for b := (backoff{}); ; {
		began, before := time.Now(), streams
		sess := s.newSession("", limits)
		err := sess.open(ctx, false)
		if err == nil {
			err = sess.keepListening(ctx, func() {
				if streams++; streams > 1 {
					s.listChanged() // A notice may have been missed in between.
				}
			})
		}
		sess.close()
		if _, refused := errors.AsType[*refusal](err); refused && streams == before || !b.after(ctx, began) {
			return
		}
	}
}
