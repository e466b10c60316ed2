//go:build unix

package cluster

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A browser has each of its requests to the site served by the next node, also within a chain of redirects.
type browser struct {
	*site

	client http.Client
	served int
}

func (s *site) newBrowser() *browser {
	b := &browser{site: s}
	b.client = http.Client{Jar: testenv.Must(cookiejar.New(nil))(s), Transport: b}
	return b
}

func (b *browser) RoundTrip(r *http.Request) (*http.Response, error) {
	if "https://"+r.URL.Host == b.url {
		b.served++
		r = r.Clone(r.Context())
		r.Host, r.URL.Scheme, r.URL.Host = r.URL.Host, "http", strings.TrimPrefix(b.nodes[b.served%len(b.nodes)].URL, "http://")
	}
	return http.DefaultTransport.RoundTrip(r)
}

// visit gets a page, or posts a form to it, and checks the status at the end of any redirects.
func (b *browser) visit(status int, address string, form url.Values) page {
	b.Helper()
	method := http.MethodPost
	if form == nil {
		method = http.MethodGet
	}
	req := testenv.Must(http.NewRequestWithContext(b.Context(), method, address, strings.NewReader(form.Encode())))(b)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := b.client.Do(req)
	testenv.Check(b, err)
	defer resp.Body.Close()
	text := testenv.Must(io.ReadAll(resp.Body))(b)
	if resp.StatusCode != status {
		b.Fatalf("%s %s gave %s, want %d: %s", method, address, resp.Status, status, text)
	}
	return page(text)
}

type page string

// find returns the text that a pattern's group matches, or "".
func (p page) find(pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(string(p)); match != nil {
		return html.UnescapeString(match[1])
	}
	return ""
}
