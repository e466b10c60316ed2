package egress

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/hostlist"
)

func TestConnectionsLastAsLongAsTheirList(t *testing.T) {
	secure := secureServer(t, tellProtocol)
	tests := []struct {
		origin, protocol string
		server           *httptest.Server
	}{
		{"http://127.0.0.1:3001", "HTTP/1.1", plainServer(t, tellProtocol)},
		{"https://127.0.0.1:3001", "HTTP/2.0", secure},
	}
	for _, tt := range tests {
		t.Run(tt.protocol, func(t *testing.T) {
			network := recorder{server: tt.server}
			list := listOf(t, "127.0.0.1")
			g := newGuard(t, Options{CAFile: caFileOf(t, secure), Dial: network.dial})
			transport := g.Transport(func() *hostlist.List { return list })

			wantAnswer(t, transport, tt.origin, tt.protocol)
			wantAnswer(t, transport, tt.origin, tt.protocol)
			list = nil
			_, err := post(t, transport, tt.origin)

			wantFailure(t, err, fault.HostNotAllowed, "127.0.0.1:3001 is a private address")
			if got := network.dialled(); got != "127.0.0.1:3001" {
				t.Errorf("dialled %q, want one connection", got)
			}
		})
	}
}

func TestAnswersPassUntouched(t *testing.T) {
	network := recorder{server: plainServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusTemporaryRedirect)
		_, _ = io.WriteString(w, "accepts: "+r.Header.Get("Accept-Encoding"))
	})}
	wantAnswer(t, allowing(t, newGuard(t, Options{Dial: network.dial}), "wiki.corp"), "http://wiki.corp", "accepts: ")
}

func TestTroubleAfterWritingIsNoFailure(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"hang-up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"endless header": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Padding", strings.Repeat("x", 2*maxHeaderBytes))
		},
	} {
		t.Run(name, func(t *testing.T) {
			network := recorder{server: plainServer(t, handler)}
			_, err := post(t, allowing(t, newGuard(t, Options{Dial: network.dial}), "wiki.corp"), "http://wiki.corp")
			wantUnknownOutcome(t, err)
		})
	}
}

func TestUnsendableHeaderIsAFailure(t *testing.T) {
	req := newPost(t, "https://example.com")
	req.Header.Set("Authorization", canary+"\n")
	_, err := send(allowing(t, newGuard(t, Options{}), ""), req)
	wantFailure(t, err, fault.Invalid, "line break")
}
