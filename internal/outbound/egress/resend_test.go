package egress

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
)

func TestIdempotencyKeyCausesNoResend(t *testing.T) {
	var received atomic.Int32
	network := recorder{server: plainServer(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") == "k" {
			received.Add(1)
			panic(http.ErrAbortHandler)
		}
	})}
	transport := allowing(t, newGuard(t, Options{Dial: network.dial}), "wiki.corp")
	wantAnswer(t, transport, "http://wiki.corp", "") // net/http resends only on a kept connection.

	req := newPost(t, "http://wiki.corp")
	req.Header.Set("Idempotency-Key", "k")
	_, err := send(transport, req)

	wantUnknownOutcome(t, err)
	if n := received.Load(); n != 1 {
		t.Errorf("the server got the call %d times", n)
	}
}

func TestHTTP2ResendsOnlyWhatWasNotTaken(t *testing.T) {
	tests := []struct {
		name   string
		reject func(*http2.Framer, uint32)
		resent bool
	}{
		{"going away", func(f *http2.Framer, _ uint32) { _ = f.WriteGoAway(0, http2.ErrCodeNo, nil) }, true},
		{"refused stream", func(f *http2.Framer, id uint32) { _ = f.WriteRSTStream(id, http2.ErrCodeRefusedStream) }, true},
		{"protocol error", func(f *http2.Framer, id uint32) { _ = f.WriteRSTStream(id, http2.ErrCodeProtocol) }, false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var received atomic.Int32
			srv := framedServer(t, func(f *http2.Framer, id uint32) {
				if received.Add(1) == 1 {
					tt.reject(f, id)
					return
				}
				const status200 = 0x88 // In HPACK's static table.
				_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
			})
			network := recorder{server: srv}
			transport := allowing(t, newGuard(t, Options{CAFile: caFileOf(t, srv), Dial: network.dial}), "")

			if tt.resent {
				wantAnswer(t, transport, "https://example.com", "")
				return
			}
			_, err := post(t, transport, "https://example.com")
			wantUnknownOutcome(t, err)
			if n := received.Load(); n != 1 {
				t.Errorf("the server got the call %d times", n)
			}
		})
	}
}

// framedServer speaks just enough HTTP/2 to call answer once for each request body.
func framedServer(t *testing.T, answer func(_ *http2.Framer, stream uint32)) *httptest.Server {
	srv := httptest.NewUnstartedServer(nil)
	srv.EnableHTTP2 = true
	srv.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			_ = framer.WriteSettings()
			for {
				frame, err := framer.ReadFrame()
				if err != nil {
					return
				}
				if data, ok := frame.(*http2.DataFrame); ok && len(data.Data()) > 0 {
					answer(framer, data.StreamID)
				}
			}
		},
	}
	srv.StartTLS()
	t.Cleanup(func() {
		srv.CloseClientConnections()
		srv.Close()
	})
	return srv
}
