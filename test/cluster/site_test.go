//go:build unix

package cluster

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/face/api"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/approval"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

const password = "correct horse battery"

var eras = []string{mcptest.Legacy, mcptest.Modern}

// A node is the built binary, with the commands that an operator runs beside it.
type node struct {
	*testenv.Child
	nodetest.Operator
}

func newNode(t *testing.T, database, key string, flags ...string) *node {
	child := testenv.NewChild(t, flags...)
	child.URL, child.Env = "http://"+testenv.FreeAddress(t), []string{"TOOLWICKET_DATABASE=" + database, "TOOLWICKET_KEY=" + key}
	return &node{child, nodetest.Operator{T: t, Dir: datadir.Dir(child.Dir)}}
}

const serving = "Toolwicket is serving at"

// start starts nodes at the same time.
func start(nodes ...*node) {
	for _, n := range nodes {
		n.Launch()
	}
	for _, n := range nodes {
		n.Await(serving)
	}
}

func (n *node) health() int {
	resp, err := http.Get(n.URL + "/healthz")
	testenv.Check(n.T, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func (n *node) approval(id string) (a approval.Approval) {
	n.JSON(&a, "approval", "show", id)
	return a
}

func (n *node) awaitState(id, state string) {
	testenv.Eventually(n.T, "the state "+state, func() bool { return n.approval(id).State == state })
}

// A site is three nodes behind nginx, with an agent that may call every tool.
type site struct {
	*testing.T

	url     string
	nodes   []*node
	a, b, c *node
	token   string
}

// newSite starts a node for each of three addresses of one empty database.
func newSite(t *testing.T, databases ...string) *site {
	t.Helper()
	address, key := testenv.FreeAddress(t), vault.NewKey().Reveal()
	s := &site{T: t, url: "https://" + address}
	for _, database := range databases {
		s.nodes = append(s.nodes, newNode(t, database, key, "--public-url", s.url))
	}
	s.a, s.b, s.c = s.nodes[0], s.nodes[1], s.nodes[2]
	startNginx(t, address, s.nodes)
	start(s.nodes...)
	s.a.Must("host", "allow", "127.0.0.1")
	s.token = s.b.AddAgent("bot", "--allow", "*")
	return s
}

// in returns the site for a subtest's use.
func (s site) in(t *testing.T) *site {
	s.T, s.nodes = t, nil
	for _, n := range []**node{&s.a, &s.b, &s.c} {
		*n = &node{(*n).Child, nodetest.Operator{T: t, Dir: (*n).Operator.Dir}}
		s.nodes = append(s.nodes, *n)
	}
	return &s
}

// serve connects a fake server, and returns once every node knows it.
func (s *site) serve(name string, o mcptest.Options, flags ...string) *mcptest.Server {
	s.Helper()
	server := mcptest.NewServer(s, o)
	s.a.Connect(name, server.URL, flags...)
	s.catchUp()
	return server
}

// catchUp relies on a node's doing so for each request to its API.
func (s *site) catchUp() {
	for _, n := range s.nodes {
		n.Must("agent", "list")
	}
}

func (s *site) client(url, era string) *mcptest.Client {
	s.Helper()
	return mcptest.NewClient(s, url+"/mcp", s.token, era)
}

// moved returns a client's session at another node.
func moved(c *mcptest.Client, to *node) *mcptest.Client {
	return &mcptest.Client{URL: to.URL + "/mcp", Token: c.Token, Revision: c.Revision, Session: c.Session}
}

func (s *site) post(c *mcptest.Client, message string) *mcptest.Response {
	s.Helper()
	return testenv.Must(c.Try(s.Context(), message))(s)
}

// accepts reports whether a node takes a token.
func (s *site) accepts(n *node, token string) bool {
	s.Helper()
	c := mcptest.NewClient(s, n.URL+"/mcp", token, mcptest.Modern)
	return c.Request("server/discover", "{}").Status == http.StatusOK
}

// signInLink returns the link that signs a connector in.
func (n *node) signInLink(name string) string {
	var link connector.SignInLink
	n.JSON(&link, "connector", "signin", name)
	return link.URL
}

func (n *node) setupLink() string { return n.Await(`https://\S+/join/\S+`) }

// request calls the API, and decodes a success into out. A request that failed has the status 0.
func request(ctx context.Context, url, token, route, body string, out any) (status int) {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(ctx, method, url+api.Prefix+path, strings.NewReader(body))
	if err != nil {
		return 0
	}
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode == http.StatusOK && out != nil && json.Unmarshal(text, out) != nil {
		return 0
	}
	return resp.StatusCode
}

// A stream is the events of one response.
type stream struct {
	events *bufio.Reader
	close  func()
}

// open sends a request, which ends with ctx or after a minute.
func open(ctx context.Context, c *mcptest.Client, method, message string) (*stream, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	resp, err := c.Open(ctx, method, message) //nolint:bodyclose // It ends with ctx.
	if err != nil {
		cancel()
		return nil, err
	}
	return &stream{bufio.NewReader(resp.Body), cancel}, nil
}

// next returns the first event that matches a pattern, or "" if the stream ends before.
func (s *stream) next(pattern string) string {
	for wanted := regexp.MustCompile(pattern); ; {
		if event, err := mcptest.NextEvent(s.events); err != nil || wanted.MatchString(event) {
			return event
		}
	}
}

func (s *stream) want(t *testing.T, pattern string) string {
	t.Helper()
	event := s.next(pattern)
	if event == "" {
		t.Fatalf("the stream ended without %s", pattern)
	}
	return event
}

const approvalLink = `/approvals/(\w+)`

// approvalIn returns the id in a held call's progress notice, or "".
func approvalIn(notice string) string {
	if match := regexp.MustCompile(approvalLink).FindStringSubmatch(notice); match != nil {
		return match[1]
	}
	return ""
}

func callWithProgress(c *mcptest.Client, tool, arguments string) string {
	return c.Message("tools/call", fmt.Sprintf(`{"_meta":{"progressToken":"p"},"name":%q,"arguments":%s}`, tool, arguments))
}

// hold sends a call that asks, and returns once it waits.
func (s *site) hold(c *mcptest.Client, message string) (id string, rest *stream) {
	s.Helper()
	rest = testenv.Must(open(s.Context(), c, http.MethodPost, message))(s)
	return approvalIn(rest.want(s.T, approvalLink)), rest
}

func cancellationOf(message string) string {
	var request mcptest.Request
	_ = json.Unmarshal([]byte(message), &request) // A broken message has failed its own request.
	return mcptest.Cancellation(request.ID)
}

// asking is a server whose one tool, pay, needs a yes.
func asking(o mcptest.Options) mcptest.Options {
	o.Tools = []string{mcptest.Tool("pay", false)}
	return o
}
