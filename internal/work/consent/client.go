package consent

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

// MaxMetadata is the size of the largest registration or metadata document.
const MaxMetadata = 16 << 10

// A registered client's id holds its name and addresses, and must fit in a URL.
const (
	maxName      = 100
	maxRedirects = 10
	maxAddresses = 1000 // bytes in all
)

const fetchTimeout = 10 * time.Second

// A Client is what a program says about itself. None of it is vouched for.
type Client struct {
	ID        string   `json:"client_id,omitempty"`
	Name      string   `json:"client_name,omitempty"`
	Redirects []string `json:"redirect_uris"`
}

func parseClient(metadata io.Reader) (c Client, err error) {
	text, err := io.ReadAll(io.LimitReader(metadata, MaxMetadata+1))
	if err != nil || len(text) > MaxMetadata || json.Unmarshal(text, &c) != nil || len(c.Redirects) == 0 {
		return c, fault.New(InvalidMetadata, "A client's metadata is a JSON object of at most %d KiB, with redirect_uris.", MaxMetadata>>10)
	}
	c.Name = store.Text(strings.Join(strings.Fields(c.Name), " "), maxName)
	return c, nil
}

// Register gives a public client an id (RFC 7591). Nothing is stored: the id is a ticket.
func (s *Service) Register(metadata io.Reader) (*Client, error) {
	c, err := parseClient(metadata)
	if err != nil {
		return nil, err
	}
	if len(c.Redirects) > maxRedirects || len(strings.Join(c.Redirects, "")) > maxAddresses {
		return nil, fault.New(InvalidRedirect, "A client has at most %d redirect addresses, of %d bytes in all.", maxRedirects, maxAddresses)
	}
	for _, address := range c.Redirects {
		if _, err := parseRedirect(address); err != nil {
			return nil, err
		}
	}
	c.ID = s.clients.Seal(Client{Name: c.Name, Redirects: c.Redirects}, time.Time{})
	return &c, nil
}

// client returns the client with an id, and the host that publishes its document, if it has one.
func (s *Service) client(ctx context.Context, id string) (_ Client, publisher string, err error) {
	if c, ok := s.clients.Open(id, time.Now()); ok {
		return c, "", nil
	}
	u, err := url.Parse(id)
	if err != nil || u.Scheme != "https" || u.User != nil || len(id) > maxAddresses || !isPlainASCII(id) || strings.Contains(id, "#") ||
		len(u.Path) < 2 || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return Client{}, "", fault.New(fault.Invalid, "Toolwicket does not know this client.").Then("Remove the server from the client, and add it again.")
	}
	c, err := s.fetchDocument(ctx, id)
	if err != nil {
		// The cause would tell anyone with an account what a name resolves to in here.
		return Client{}, "", fault.New(fault.Invalid, "%s gives no valid metadata document for this client.", u.Host).
			Then("It must be public, answer without a redirect, and name its own address as client_id.")
	}
	c.Name = cmp.Or(c.Name, u.Host)
	return c, u.Host, nil
}

func (s *Service) fetchDocument(ctx context.Context, id string) (Client, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return Client{}, err
	}
	req.Header, req.Close = http.Header{"Accept": {"application/json"}, "User-Agent": {upstream.UserAgent}}, true
	res, err := s.documents.RoundTrip(req)
	if err != nil {
		return Client{}, err
	}
	defer res.Body.Close()
	c, err := parseClient(res.Body)
	if err == nil && (res.StatusCode != http.StatusOK || c.ID != id) {
		err = fault.New(InvalidMetadata, "The document is another client's.")
	}
	return c, err
}

// redirect returns the address that a request names, if it is the client's. One may be left out if it is the only one.
func (c Client) redirect(address string) (*url.URL, error) {
	if address == "" && len(c.Redirects) == 1 {
		address = c.Redirects[0]
	}
	u, err := parseRedirect(address)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(c.Redirects, func(registered string) bool { return registered == address || sameButForPort(registered, u) }) {
		return nil, fault.New(InvalidRedirect, "The client asks to be answered at an address that it has not registered.").Then("Start again from the client.")
	}
	return u, nil
}
