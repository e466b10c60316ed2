package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/oauth2"
)

// signInWithOAuth swaps the agent's static token for the access token of a
// person's grant. It makes the first account, so no command works after it.
func signInWithOAuth(ctx context.Context, op *operator) error {
	if err := op.run(ctx, "agent", "set", provider, "--open-to", "*"); err != nil {
		return err
	}
	out, err := op.output(ctx, "person", "setup", "--json")
	if err != nil {
		return err
	}
	var setup struct{ URL string }
	if err := json.Unmarshal(out, &setup); err != nil {
		return fmt.Errorf("reading the setup link: %w", err)
	}
	jar, err := cookiejar.New(nil)
	if err != nil {
		return err
	}
	b := &browser{client: http.Client{Jar: jar}}
	defer b.client.CloseIdleConnections()
	b.visit(ctx, setup.URL, url.Values{"email": {"bench@example.com"}, "password": {rand.Text()}}.Encode())

	const callback = "http://127.0.0.1/callback" // It is never visited: the code is read from the link to it.
	b.visit(ctx, op.url("/oauth/register"), `{"redirect_uris":["`+callback+`"]}`)
	verifier, config := oauth2.GenerateVerifier(), oauth2.Config{
		ClientID: b.find(`"client_id":"(.*?)"`), RedirectURL: callback,
		Endpoint: oauth2.Endpoint{AuthURL: op.url("/oauth/authorize"), TokenURL: op.url("/oauth/token"), AuthStyle: oauth2.AuthStyleInParams},
	}
	b.visit(ctx, config.AuthCodeURL("", oauth2.S256ChallengeOption(verifier)), "")
	b.visit(ctx, config.Endpoint.AuthURL, url.Values{
		"do": {"allow"}, "ticket": {b.find(`name="ticket" value="(.*?)"`)}, "agent": {b.find(`name="agent" value="(.*?)"`)},
	}.Encode())
	code := b.find(`\?code=([\w-]+)`)
	if b.err != nil {
		return b.err
	}
	token, err := config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err == nil {
		op.agent.Token = token.AccessToken
	}
	return err
}

// A browser goes from page to page, and stops at its first error.
type browser struct {
	client http.Client
	page   []byte
	err    error
}

// visit gets a page, or posts to it if there is a body.
func (b *browser) visit(ctx context.Context, address, body string) {
	if b.err == nil {
		b.page, b.err = b.fetch(ctx, address, body)
	}
}

func (b *browser) fetch(ctx context.Context, address, body string) ([]byte, error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	res, err := b.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	return io.ReadAll(res.Body)
}

// find returns what a pattern's group matches on the page.
func (b *browser) find(pattern string) string {
	if match := regexp.MustCompile(pattern).FindSubmatch(b.page); match != nil {
		return html.UnescapeString(string(match[1]))
	}
	if b.err == nil {
		b.err = fmt.Errorf("signing in: no %s in %.2000s", pattern, b.page)
	}
	return ""
}
