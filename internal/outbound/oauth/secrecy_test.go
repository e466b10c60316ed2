package oauth_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/outbound/oauth"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestValuesAreStoredWholeButPrintNoSecret(t *testing.T) {
	t.Parallel()
	for _, v := range []any{
		&oauth.Options{ClientID: "app", ClientSecret: "canary", Resource: "https://x/canary", OmitResource: true},
		&oauth.Authority{Resource: "https://x/canary", Private: []string{"canary"}, PKCE: true, SendsIssuer: true, AuthMethods: []string{"none"}},
		&oauth.Client{ID: "app", Secret: "canary"},
		&oauth.Tokens{Access: "canary-1", Refresh: "canary-2", Expiry: time.Unix(1e9, 0).UTC()},
	} {
		value := reflect.ValueOf(v).Elem()
		var shown bytes.Buffer
		for _, v := range []any{v, value.Interface()} {
			fmt.Fprintf(&shown, "%v %+v %#v %s", v, v, v, v)
			slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "v", v)
		}
		hides(t, shown.String(), "canary")

		restored := reflect.New(value.Type()).Interface()
		succeeds(t, json.Unmarshal(testenv.Must(json.Marshal(v))(t), restored))
		testenv.Equal(t, "restored", restored, v)
	}
}

func TestTheServersQueryIsNeverSent(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(doc){
		"echoed in the resource": func(d doc) { d["resource"] = d["resource"].(string) + "?key=canary" },
		"no resource published":  func(d doc) { delete(d, "resource") },
	} {
		w := newWorld(t, oauthtest.Options{}, oauthtest.Protection{EditMetadata: edit})
		w.server.RawQuery, w.server.User = "key=canary", url.UserPassword("user", "canary")
		for _, c := range []oauth.Challenge{{}, {ResourceMetadata: w.origin() + resourcePath + "/mcp?key=canary"}} {
			testenv.Equal(t, name, testenv.Must(w.Discover(t.Context(), w.server, c, oauth.Options{}))(t).Resource, w.mcp.URL)
		}
		for _, r := range w.mcp.Requests("") {
			testenv.Equal(t, name, r.HTTP.URL.RawQuery+r.HTTP.Header.Get("Authorization"), "")
		}
	}
}

func TestFailuresRepeatNoEchoedSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oauthtest.Options{AuthMethod: "client_secret_basic"}, oauthtest.Protection{EditMetadata: func(d doc) { delete(d, "resource") }})
	w.server.Path, w.server.RawQuery = "/hidden/path", "key=canary"
	w.signIn(oauth.Options{})
	secrets := append(w.issuer.Secrets(), verifier, "the-code", "hidden", "canary", "Basic Y2xpZW50")

	for _, field := range []string{"code", "code_verifier", "refresh_token", "token", "resource"} {
		echo := serve(t, func(rw http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			http.Error(rw, fmt.Sprint("echo ", url.QueryEscape(r.FormValue(field)), " canary ", password, r.Header["Authorization"]), http.StatusBadRequest)
		}).String()
		w.au.TokenURL, w.au.RevokeURL, w.au.RegisterURL = echo, echo, echo
		_, exchangeErr := w.Exchange(t.Context(), w.au, w.client, "the-code", verifier)
		_, machineErr := w.ClientCredentials(t.Context(), w.au, w.client)
		for _, err := range []error{exchangeErr, machineErr, w.refresh(), w.Revoke(t.Context(), w.au, w.client, w.tokens)} {
			fails(t, err, oauth.SignInFailed, `"echo `)
			hides(t, err.Error(), secrets...)
		}
		_, err := w.Identify(t.Context(), w.au, oauth.Options{}, nil)
		fails(t, err, oauth.NeedsClient, `"echo `)
		hides(t, err.Error(), secrets...)
	}

	down := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "echo "+r.RequestURI, http.StatusBadGateway)
	})
	down.Path = "/hidden/path"
	_, err := w.Discover(t.Context(), down, oauth.Challenge{}, oauth.Options{})
	fails(t, err, fault.Unreachable, `"echo `)
	hides(t, err.Error(), secrets...)
}

func TestAServersWordsAreMaskedBeforeTheyAreCut(t *testing.T) {
	t.Parallel()
	w := signedIn(t, oauthtest.Options{})
	w.issuer.Fail(oauthtest.Refresh, 400, strings.Repeat("x", 185)+w.tokens.Refresh+strings.Repeat("y", 5000))
	err := w.refresh()
	fails(t, err, oauth.SignInFailed, `x[masked]yyyyyyy"`)
}
