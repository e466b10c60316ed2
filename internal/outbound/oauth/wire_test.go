package oauth_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/outbound/oauth"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestMetadataFollowsAFewRedirects(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oauthtest.Options{}, oauthtest.Protection{})
	moved := serve(t, func(rw http.ResponseWriter, r *http.Request) {
		http.Redirect(rw, r, w.origin()+resourcePath+"/mcp", http.StatusFound)
	})
	testenv.Equal(t, "offered behind the guard", newAgent(t, moved.Host).Offered(t.Context(), moved, oauth.Challenge{}), false)
	testenv.Equal(t, "requests past the guard", len(w.mcp.Requests("")), 0)
	testenv.Equal(t, "offered", w.Offered(t.Context(), moved, oauth.Challenge{}), true)
	testenv.Equal(t, "referer", w.mcp.Requests("")[0].HTTP.Referer(), "")

	var hops atomic.Int32
	loop := serve(t, func(w http.ResponseWriter, r *http.Request) {
		hops.Add(1)
		http.Redirect(w, r, "/loop", http.StatusFound)
	})
	testenv.Equal(t, "offered by a loop", w.Offered(t.Context(), loop, oauth.Challenge{}), false)
	testenv.Equal(t, "requests for four addresses", hops.Load(), 4*6)
}

func TestACredentialFollowsNoRedirectToAnotherOrigin(t *testing.T) {
	t.Parallel()
	for _, status := range []int{301, 302, 303, 307, 308} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			w := signedIn(t, oauthtest.Options{AuthMethod: "client_secret_post"})
			before := w.issuer.Count("")
			moved := serve(t, func(rw http.ResponseWriter, r *http.Request) { http.Redirect(rw, r, w.issuer.URL+"/token", status) }).String()
			w.au.TokenURL, w.au.RevokeURL = moved, moved
			fails(t, w.refresh(), oauth.SignInFailed, fmt.Sprint(status))
			fails(t, w.Revoke(t.Context(), w.au, w.client, w.tokens), oauth.SignInFailed, fmt.Sprint(status))
			testenv.Equal(t, "requests at the other origin", w.issuer.Count(""), before)
		})
	}
}

func TestACredentialFollowsA307WithinItsOrigin(t *testing.T) {
	t.Parallel()
	w := signedIn(t, oauthtest.Options{
		AuthMethod:   "client_secret_basic",
		EditMetadata: func(d doc) { d["token_endpoint"] = d["token_endpoint"].(string) + "/" },
		Intercept: func(w http.ResponseWriter, r *oauthtest.Request) bool {
			if r.HTTP.URL.Path != "/token/" {
				return false
			}
			http.Redirect(w, r.HTTP, "/token", http.StatusTemporaryRedirect)
			return true
		},
	})
	w.wantCall(http.StatusOK)
}

func TestGzipIsDecodedAndBounded(t *testing.T) {
	t.Parallel()
	w := signedIn(t, oauthtest.Options{})
	refreshPadded := func(padding int) error {
		w.au.TokenURL = serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zipper := gzip.NewWriter(w)
			_, _ = io.WriteString(zipper, `{"access_token":"unzipped"}`+strings.Repeat(" ", padding))
			_ = zipper.Close()
		}).String()
		return w.refresh()
	}
	succeeds(t, refreshPadded(0))
	testenv.Equal(t, "access token", w.tokens.Access, "unzipped")
	fails(t, refreshPadded(1<<20), fault.TooLarge)
}

func TestGivingUpIsAFailureThatKeepsTheGrant(t *testing.T) {
	t.Parallel()
	w := signedIn(t, oauthtest.Options{})
	w.issuer.Hold(oauthtest.Refresh)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := w.Refresh(ctx, w.au, w.client, w.tokens)
		done <- err
	}()
	testenv.Eventually(t, "the refresh arrives", func() bool { return w.issuer.Count(oauthtest.Refresh) == 1 })
	cancel()
	err := <-done
	fails(t, err, fault.Unreachable)
	testenv.Equal(t, "cancelled", errors.Is(err, context.Canceled), true)

	ctx, cancel = context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err = w.Refresh(ctx, w.au, w.client, w.tokens)
	fails(t, err, fault.TimedOut)
	testenv.Equal(t, "ended", errors.Is(err, oauth.ErrGrantEnded), false)
}

func TestTheGuardsFailureIsPassedOn(t *testing.T) {
	t.Parallel()
	w := signedIn(t, oauthtest.Options{})
	w.Agent = newAgent(t, w.server.Host)
	_, err := w.Identify(t.Context(), w.au, oauth.Options{}, nil)
	for _, err := range []error{err, w.refresh(), w.Revoke(t.Context(), w.au, w.client, w.tokens)} {
		fails(t, err, fault.HostNotAllowed, "toolwicket host allow")
	}
}
