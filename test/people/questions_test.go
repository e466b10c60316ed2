package people_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

// An asker makes a server's tool ask put its arguments to the person. Its result
// is their answer, and the tokens that the call and the answer came with.
type asker struct{ waiting sync.Map }

func (a *asker) intercept(w http.ResponseWriter, r *mcptest.Request) bool {
	if waiting, found := a.waiting.Load(string(r.ID)); found && r.Method == "" {
		waiting.(chan *mcptest.Request) <- r
		w.WriteHeader(http.StatusAccepted)
		return true
	}
	if r.Params.Name != "ask" {
		return false
	}
	id, answered := fmt.Sprintf(`"%s-%s"`, r.Session(), r.ID), make(chan *mcptest.Request, 1)
	a.waiting.Store(id, answered)
	mcptest.Event(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"elicitation/create","params":{"message":%q,"requestedSchema":{"type":"object","properties":{"heard":{"type":"string"}}}}}`, id, r.Params.Arguments))
	select {
	case answer := <-answered:
		same := answer.Session() == r.Session() && answer.HTTP.Header.Get("Authorization") == r.HTTP.Header.Get("Authorization")
		mcptest.Event(w, r.Response(mcptest.Text(fmt.Sprintf("same token and session: %t, %s", same, answer.Body))))
	case <-r.HTTP.Context().Done():
	}
	return true
}

func TestTwoPeopleAreAskedOnlyTheirOwnQuestions(t *testing.T) {
	afterSetup(t, func(t *testing.T, w *world) {
		s := newShared(w)
		users := []*user{s.newUser(), s.newUser()}
		for _, u := range users {
			s.signIn(u)
		}
		var wg sync.WaitGroup
		for _, u := range users {
			client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
				ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					_, call, _ := strings.Cut(r.Params.Message, `{"call":"`)
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"heard": u.email + " heard " + strings.TrimSuffix(call, `"}`)}}, nil
				},
			})
			for _, revision := range []string{mcptest.Legacy, mcptest.Modern} {
				transport := &mcp.StreamableClientTransport{Endpoint: u.client.URL, HTTPClient: &http.Client{Transport: mcptest.Bearer(u.client.Token)}}
				session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
				w.ok(err)
				t.Cleanup(func() { _ = session.Close() })
				for worker := range 2 {
					wg.Go(func() {
						for i := range 125 {
							call := fmt.Sprint(u.email, revision, worker, i)
							r, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "crm_ask", Arguments: object{"call": call}})
							if err != nil {
								t.Errorf("%s: %v", call, err)
								return
							}
							if got := r.Content[0].(*mcp.TextContent).Text; !strings.HasPrefix(got, "same token and session: true") || !strings.Contains(got, `"`+u.email+" heard "+call+`"`) {
								t.Errorf("%s: got %s", call, got)
								return
							}
						}
					})
				}
			}
		}
		wg.Wait()
	})
}
