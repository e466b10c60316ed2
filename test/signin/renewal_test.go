package signin

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/connector"
)

const fifty = 50

// callFifty starts fifty calls, spread over the agents. Each must succeed unless ctx ends.
func callFifty(ctx context.Context, t *testing.T, agents ...*mcptest.Client) (wait func()) {
	var calls sync.WaitGroup
	for i := range fifty {
		agent := agents[i%len(agents)]
		calls.Go(func() {
			if r, err := agent.Try(ctx, agent.CallMessage(echo, "{}")); ctx.Err() == nil && (err != nil || r.Text() != "{}") {
				t.Errorf("a call gave %+v, %v", r, err)
			}
		})
	}
	return calls.Wait
}

// onEach runs a test on SQLite, and on two nodes that share a PostgreSQL. It has an agent at each node.
func onEach(t *testing.T, test func(*site, []*mcptest.Client)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		s := connected(t, setup{})
		test(s, []*mcptest.Client{s.agent})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		shared := nodetest.OnPostgres(t)
		s := connected(t, setup{node: []nodetest.Option{shared}})
		other := nodetest.StartBare(t, shared).Client(s.token, mcptest.Modern)
		testenv.Equal(t, "a result at the other node", other.Call(echo, "{}").Text(), "{}")
		test(s, []*mcptest.Client{s.agent, other})
	})
}

// stall has fifty calls meet an expired token, and wait for a refresh whose answer is held back.
func (s *site) stall(ctx context.Context, agents ...*mcptest.Client) (release, wait func()) {
	s.Helper()
	s.issuer.ExpireTokens()
	calls, refreshes := len(s.server.Calls()), s.issuer.Count(oauthtest.Refresh)
	release = s.issuer.Hold(oauthtest.Refresh)
	s.Cleanup(release)
	wait = callFifty(ctx, s.T, agents...)
	testenv.Eventually(s, "fifty refused calls and a refresh", func() bool {
		return len(s.server.Calls()) >= calls+fifty && s.issuer.Count(oauthtest.Refresh) > refreshes
	})
	return release, wait
}

func TestFiftyCallsCauseOneRefresh(t *testing.T) {
	onEach(t, func(s *site, agents []*mcptest.Client) {
		release, wait := s.stall(s.Context(), agents...)
		release()
		wait()
		s.wantCount(oauthtest.Refresh, 1)
		testenv.Equal(s.T, "reuses", s.issuer.Reuses(), 0)
	})
}

func TestARefreshOutlivesItsCallers(t *testing.T) {
	onEach(t, func(s *site, agents []*mcptest.Client) {
		ctx, cancel := context.WithCancel(s.Context())
		release, wait := s.stall(ctx, agents...)
		cancel()
		wait()
		testenv.Eventually(s, "the calls to be recorded as cancelled", func() bool {
			return strings.Count(s.g.Must("audit", "export"), `"cancelled"`) >= fifty
		})
		release()
		callFifty(s.Context(), s.T, agents...)()
		s.wantCount(oauthtest.Refresh, 1)
	})
}

func TestATokenIsRenewedBeforeItIsRefused(t *testing.T) {
	t.Parallel()
	// The issuer says a second and would take the token for ever, so no 401 prompts a refresh.
	s := connected(t, setup{issuer: oauthtest.Options{Intercept: issuing(http.StatusOK, doc{"expires_in": 1, "refresh_token": "refresh-4d9a"})}, server: takingIssued})
	before := s.issuer.Count(oauthtest.Refresh)
	time.Sleep(time.Second)
	callFifty(t.Context(), t, s.agent)()
	if s.issuer.Count(oauthtest.Refresh) == before {
		t.Error("an expired token was not renewed")
	}
}

func TestARestartKeepsTheRotatedToken(t *testing.T) {
	t.Parallel()
	s := connected(t, setup{})
	for range 2 {
		s.issuer.ExpireTokens()
		s.wantCall("")
		s.g.Restart()
		s.wantCall("")
	}
	s.wantCount(oauthtest.Refresh, 2)
}

func TestAStopWaitsForARefresh(t *testing.T) {
	t.Parallel()
	s := connected(t, setup{})
	ctx, cancel := context.WithCancel(t.Context())
	release, wait := s.stall(ctx, s.agent)
	cancel()
	wait()
	time.AfterFunc(time.Second, release) // After the drain.
	s.g.Restart()
	s.wantCall("")
	s.wantCount(oauthtest.Refresh, 1)
}

func TestAnEndedGrantWaitsForASignIn(t *testing.T) {
	onEach(t, func(s *site, agents []*mcptest.Client) {
		channel := newSink(s.T)
		s.g.Must("notice", "add", "ops", channel.URL)
		s.issuer.EndGrants()
		for _, agent := range slices.Repeat(agents, 3) {
			testenv.Equal(s.T, "code", agent.Call(echo, "{}").Code(), "needs_sign_in")
		}
		s.wantCount(oauthtest.Refresh, 1)
		s.wantStatus(connector.WaitsForSignIn)
		testenv.Equal(s.T, "signed in by", s.show().SignedInBy, "")
		testenv.Equal(s.T, "endings recorded", strings.Count(strings.Join(s.actions(), " "), "connector.grant-ended"), 1)
		testenv.Eventually(s, "a notice", func() bool { return len(channel.got()) > 0 })
		testenv.Contains(s.T, channel.got()[0], `"connector.needs_sign_in"`, `"acme"`)

		s.signIn()
		s.wantStatus(connector.OK)
		for _, agent := range agents {
			testenv.Eventually(s, "calls to work again", func() bool { return agent.Call(echo, "{}").Text() == "{}" })
		}
	})
}

func TestAForgottenClientRegistersAgain(t *testing.T) {
	t.Parallel()
	s := connected(t, setup{})
	s.issuer.ForgetClients()
	s.wantCall("needs_sign_in")
	s.signIn()
	s.wantCall("")
	s.wantCount(oauthtest.Register, 2)
}

func TestTroubleAtTheTokenEndpointKeepsTheGrant(t *testing.T) {
	t.Parallel()
	hangUps := make(chan struct{}, 1)
	s := connected(t, setup{issuer: oauthtest.Options{Intercept: func(http.ResponseWriter, *oauthtest.Request) bool {
		select {
		case <-hangUps:
			panic(http.ErrAbortHandler)
		default:
			return false
		}
	}}})
	s.issuer.ExpireTokens()
	for _, status := range []int{http.StatusBadGateway, http.StatusTooManyRequests} {
		restore := s.issuer.Fail(oauthtest.Refresh, status, `{"error":"invalid_grant"}`)
		s.wantCall("unreachable")
		restore()
	}
	hangUps <- struct{}{}
	s.wantCall("unreachable")
	s.wantStatus(connector.OK)
	s.wantCall("")
}
