package people_test

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/oauth2"

	"github.com/toolwicket/toolwicket/internal/face/console"
	"github.com/toolwicket/toolwicket/internal/work/consent"
)

// callback is never visited: the tests read the address that leads there.
const callback = "http://127.0.0.1:4000/callback"

// An oauthClient signs in by hand, so that a test can get any step wrong.
type oauthClient struct {
	*world

	id, verifier string
}

type page struct {
	status int
	header http.Header
	body   string
}

// find returns the text that a pattern's group matches, or "".
func (p page) find(pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(p.body); match != nil {
		return html.UnescapeString(match[1])
	}
	return ""
}

// visit sends a request such as "GET /login" outside the API, with headers as pairs.
func (w *world) visit(request, body string, header ...string) page {
	w.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(w.t.Context(), method, w.LocalURL+path, strings.NewReader(body))
	w.ok(err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host = req.Header.Get("Host")
	res, err := http.DefaultTransport.RoundTrip(req)
	w.ok(err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	w.ok(err)
	return page{res.StatusCode, res.Header, string(text)}
}

// openAgent adds the agent shared, open to everyone, and returns its static token.
func (w *world) openAgent() string {
	w.t.Helper()
	return w.must(w.operator.token, "POST "+home+"/agents", object{"name": "shared", "allow": []string{"*"}, "open_to": []string{"*"}}).text("token")
}

func (w *world) register() *oauthClient {
	w.t.Helper()
	p := w.visit("POST /oauth/register", `{"client_name":"An editor","redirect_uris":["`+callback+`"]}`)
	if p.status != http.StatusCreated {
		w.t.Fatalf("registering: %d %s", p.status, p.body)
	}
	return &oauthClient{w, p.find(`"client_id":"(.*?)"`), oauth2.GenerateVerifier()}
}

// with returns parameters, some replaced by pairs.
func with(params url.Values, pairs []string) string {
	for i := 0; i < len(pairs); i += 2 {
		params.Set(pairs[i], pairs[i+1])
	}
	return params.Encode()
}

func (c *oauthClient) ask(session string, changes ...string) page {
	c.t.Helper()
	return c.visit("GET /oauth/authorize?"+with(url.Values{
		"response_type": {"code"}, "client_id": {c.id}, "redirect_uri": {callback}, "state": {"a b&c"}, "resource": {c.URL + "/mcp"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(c.verifier)}, "code_challenge_method": {"S256"},
	}, changes), "", "Cookie", console.SessionCookie+"="+session)
}

// answer allows the first agent on a page, and returns what the client is told, or nothing.
func (c *oauthClient) answer(session string, asked page, changes ...string) url.Values {
	c.t.Helper()
	form := url.Values{"do": {"allow"}, "ticket": {asked.find(`name="ticket" value="(.*?)"`)}, "agent": {asked.find(`name="agent" value="(.*?)"`)}}
	p := c.visit("POST /oauth/authorize", with(form, changes), "Cookie", console.SessionCookie+"="+session)
	told, err := url.ParseQuery(p.find(`href="` + callback + `\?(.*?)"`))
	c.ok(err)
	return told
}

func (c *oauthClient) code(session string) string {
	c.t.Helper()
	return c.answer(session, c.ask(session)).Get("code")
}

type tokenAnswer struct {
	consent.Tokens

	Error string
}

func (c *oauthClient) exchange(form url.Values, changes []string) (a tokenAnswer) {
	c.t.Helper()
	form.Set("client_id", c.id)
	form.Set("resource", c.URL+"/mcp")
	c.ok(json.Unmarshal([]byte(c.visit("POST /oauth/token", with(form, changes)).body), &a))
	return a
}

func (c *oauthClient) redeem(code string, changes ...string) tokenAnswer {
	c.t.Helper()
	return c.exchange(url.Values{"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {callback}, "code_verifier": {c.verifier}}, changes)
}

func (c *oauthClient) refresh(token string, changes ...string) tokenAnswer {
	c.t.Helper()
	return c.exchange(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}}, changes)
}

// grant goes through a whole sign-in.
func (c *oauthClient) grant(session string) tokenAnswer {
	c.t.Helper()
	a := c.redeem(c.code(session))
	if !c.calls(a.Access) {
		c.t.Fatalf("signing in gave %+v, which cannot call", a)
	}
	return a
}

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`

func (w *world) mcp(token, message string, header ...string) page {
	w.t.Helper()
	return w.visit("POST /mcp", message, append(header, "Authorization", "Bearer "+token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")...)
}

func (w *world) calls(token string) bool {
	w.t.Helper()
	return w.mcp(token, initialize).status == http.StatusOK
}

func (c *oauthClient) hasEnded(a tokenAnswer, after string) {
	c.t.Helper()
	if calls, refreshed := c.calls(a.Access), c.refresh(a.Refresh); calls || refreshed.Error != "invalid_grant" {
		c.t.Errorf("after %s: the access token calls: %t; a refresh gives %+v", after, calls, refreshed)
	}
}
