// Package approvals tests calls that wait for a yes, and the notices that tell
// of them, as agents and people meet them.
package approvals

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

const (
	pay       = "bank_pay"
	getResult = "toolwicket_get_result"
)

var (
	payTool    = mcptest.Tool("pay", false)
	refundTool = mcptest.Tool("refund", false)
	eras       = []string{mcptest.Legacy, mcptest.Modern}
)

// A site is an installation with one agent, bot, and one connector, bank, whose
// tools ask first. It holds no call until a test sets approval-hold.
type site struct {
	*testing.T

	// The agent calls at front and people answer at back. On SQLite they are one node.
	front, back *nodetest.Gateway
	server      *mcptest.Server
	token       string
	agent       *mcptest.Client
	// release lets the server answer the calls whose arguments have the key slow.
	release func()
}

// onEach runs a test on SQLite, and on two nodes that share a PostgreSQL.
func onEach(t *testing.T, test func(*site)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		g := nodetest.Start(t)
		test(newSite(t, g, g))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		shared := nodetest.OnPostgres(t)
		test(newSite(t, nodetest.Start(t, shared), nodetest.StartBare(t, shared)))
	})
}

func newSite(t *testing.T, front, back *nodetest.Gateway) *site {
	released := make(chan struct{})
	s := &site{T: t, front: front, back: back, release: sync.OnceFunc(func() { close(released) })}
	s.server = mcptest.NewServer(t, mcptest.Options{Tools: []string{payTool, refundTool}, Call: func(r *mcptest.Request) string {
		if strings.Contains(string(r.Params.Arguments), `"slow"`) {
			<-released
		}
		return mcptest.Text("paid " + string(r.Params.Arguments))
	}})
	t.Cleanup(s.release)
	s.set("approval-hold", "0s")
	front.Connect("bank", s.server.URL)
	s.token = front.AddAgent("bot", "--allow", "*")
	s.agent = front.Client(s.token, mcptest.Legacy)
	return s
}

func (s *site) set(name, value string) {
	s.Helper()
	s.front.Must("setting", "set", name, value)
	s.back.Must("setting", "list") // Its API catches up, where its calls may lag by a moment.
}

// atBack connects at the other node, once that has heard of the token.
func (s *site) atBack(token, revision string) *mcptest.Client {
	s.Helper()
	probe := s.back.Client(token, mcptest.Modern)
	testenv.Eventually(s, "the other node to know the token", func() bool { return probe.Request("tools/list", "{}").Status == http.StatusOK })
	return s.back.Client(token, revision)
}

// newToken gives bot another token.
func (s *site) newToken(flags ...string) string {
	s.Helper()
	var minted struct{ Token string }
	s.front.JSON(&minted, append([]string{"agent", "token", "bot"}, flags...)...)
	return minted.Token
}

// pending returns the id in a response that must say pending.
func (s *site) pending(r *mcptest.Response) string {
	s.Helper()
	s.wantFailure(r, "pending")
	return r.Result.Meta["toolwicket/approval"].(string)
}

// ask makes a call that must come back as pending, and returns its id.
func (s *site) ask(arguments string) string {
	s.Helper()
	return s.pending(s.agent.Call(pay, arguments))
}

func byID(id string) string { return fmt.Sprintf(`{"id":%q}`, id) }

func (s *site) show(id string) (a approval.Approval) {
	s.Helper()
	s.back.JSON(&a, "approval", "show", id)
	return a
}

// waiting returns the ids that approval list prints.
func (s *site) waiting() (ids []string) {
	s.Helper()
	var list []approval.Approval
	s.back.JSON(&list, "approval", "list")
	for _, a := range list {
		ids = append(ids, a.ID)
	}
	return ids
}

func (s *site) await(id, state string) {
	s.Helper()
	testenv.Eventually(s, "the state "+state, func() bool { return s.show(id).State == state })
}

// approve says yes, and waits for the call to end in a state.
func (s *site) approve(id, state string) {
	s.Helper()
	s.back.Must("approval", "approve", id)
	s.await(id, state)
}

func (s *site) wantFailure(r *mcptest.Response, code string, says ...string) {
	s.Helper()
	if !r.Result.IsError || r.Code() != code {
		s.Fatalf("got %d %s, want the error result %s", r.Status, r.Body, code)
	}
	s.wantText(r.Text(), says...)
}

func (s *site) wantText(text string, says ...string) {
	s.Helper()
	for _, want := range says {
		if !strings.Contains(text, want) {
			s.Errorf("%q is missing from: %s", want, text)
		}
	}
}

// wantResult checks for the server's own result to a call with the arguments.
func (s *site) wantResult(r *mcptest.Response, arguments string) {
	s.Helper()
	if r.Result.IsError || len(r.Result.Content) == 0 || r.Result.Content[0].Text != "paid "+arguments {
		s.Fatalf("got %d %s, want the result for %s", r.Status, r.Body, arguments)
	}
}

// wantSent checks the arguments of all the calls that the server has had.
func (s *site) wantSent(want ...string) {
	s.Helper()
	var got []string
	for _, call := range s.server.Calls() {
		got = append(got, string(call.Params.Arguments))
	}
	if !slices.Equal(got, want) {
		s.Errorf("the server got %q, want %q", got, want)
	}
}

// A heldCall is a request that has had its first progress notice, and no response yet.
type heldCall struct {
	id, notice string
	hangUp     func()

	site      *site
	client    *mcptest.Client
	requestID json.RawMessage
	events    *bufio.Reader
}

var linkedID = regexp.MustCompile(`/approvals/(\w+)`)

func progressCall(c *mcptest.Client, tool, arguments string) (message string, requestID json.RawMessage) {
	message = c.Message("tools/call", fmt.Sprintf(`{"_meta":{"progressToken":"p"},"name":%q,"arguments":%s}`, tool, arguments))
	var request mcptest.Request
	_ = json.Unmarshal([]byte(message), &request) // A broken message fails the request.
	return message, request.ID
}

func (s *site) hold(c *mcptest.Client, tool, arguments string) *heldCall {
	s.Helper()
	ctx, hangUp := context.WithCancel(s.Context())
	message, requestID := progressCall(c, tool, arguments)
	resp, err := c.Open(ctx, http.MethodPost, message) //nolint:bodyclose // Closed with the test.
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { resp.Body.Close() })
	h := &heldCall{hangUp: hangUp, site: s, client: c, requestID: requestID, events: bufio.NewReader(resp.Body)}
	h.notice, err = mcptest.NextEvent(h.events)
	match := linkedID.FindStringSubmatch(h.notice)
	if match == nil || !strings.Contains(h.notice, `"method":"notifications/progress"`) {
		s.Fatalf("got %q (%v), want a progress notice with a link", h.notice, err)
	}
	h.id = match[1]
	return h
}

// response reads to the end of the request. Its Body is empty if there was none.
func (h *heldCall) response() *mcptest.Response {
	h.site.Helper()
	r := new(mcptest.Response)
	for {
		data, err := mcptest.NextEvent(h.events)
		switch {
		case err != nil:
			return r
		case strings.Contains(data, `"method":"notifications/progress"`):
			r.Notifications = append(r.Notifications, data)
		default:
			if r.Body = data; json.Unmarshal([]byte(data), r) != nil {
				h.site.Fatalf("the response is not JSON: %s", data)
			}
		}
	}
}

// cancel cancels the request in the way of its client's era.
func (h *heldCall) cancel() {
	if h.client.Revision == mcptest.Modern {
		h.hangUp()
		return
	}
	h.client.Post(mcptest.Cancellation(h.requestID))
}
