//go:build unix

package cluster

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/followup"
	"github.com/toolwicket/toolwicket/internal/work/notice"
)

func sharedSite(t *testing.T) *site {
	t.Helper()
	database := storetest.PostgresURL(t)
	return newSite(t, database, database, database)
}

func TestWhatOneNodeBeginsAnotherFinishes(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	for _, part := range []struct {
		name string
		test func(*site)
	}{
		{"session", (*site).testSession},
		{"cancellation", (*site).testCancellation},
		{"approval", (*site).testApproval},
		{"questions", (*site).testQuestions},
		{"approved call's state", (*site).testApprovedState},
		{"sign-in to a server", (*site).testSignIn},
		{"people", (*site).testPeople}, // Last, since an account ends the data folders' rights.
	} {
		t.Run(part.name, func(t *testing.T) { part.test(s.in(t)) })
	}
}

func (s *site) testSession() {
	session := s.client(s.a.URL, mcptest.Legacy)
	modern := s.client(s.url, mcptest.Modern)
	atB := testenv.Must(open(s.Context(), moved(session, s.b), http.MethodGet, ""))(s)
	viaNginx := testenv.Must(open(s.Context(), modern, http.MethodPost, modern.Message("subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)))(s)
	viaNginx.want(s.T, "acknowledged")

	s.c.Connect("shop", mcptest.NewServer(s, mcptest.Options{}).URL)

	atB.want(s.T, "tools/list_changed")
	viaNginx.want(s.T, "tools/list_changed")
	s.catchUp()
	for _, n := range s.nodes {
		testenv.Equal(s, "the session's call", s.post(moved(session, n), session.CallMessage("shop_echo", "{}")).Text(), "{}")
	}

	testenv.Must(open(s.Context(), moved(session, s.c), http.MethodDelete, ""))(s)
	if _, err := io.Copy(io.Discard, atB.events); err != nil {
		s.Errorf("the stream did not end with its session: %v", err)
	}
	testenv.Eventually(s, "the session to end", func() bool { return session.Request("ping", "{}").Status == http.StatusNotFound })
}

func (s *site) testCancellation() {
	server := s.serve("slow", mcptest.Options{Modern: true, Call: func(r *mcptest.Request) string {
		<-r.HTTP.Context().Done()
		return mcptest.Text("")
	}})
	outcome := func(want string) {
		testenv.Eventually(s, "the outcome "+want, func() bool { return len(s.c.Audit("--tool", "slow_echo", "--outcome", want)) == 1 })
		testenv.Equal(s, "the outcome", s.c.Audit("--tool", "slow_echo")[0].Outcome, want)
	}
	session := s.client(s.a.URL, mcptest.Legacy)
	call := session.CallMessage("slow_echo", "{}")
	go session.Try(s.Context(), call) //nolint:errcheck // A cancelled call has no response.
	testenv.Eventually(s, "the call to arrive", func() bool { return len(server.Calls()) == 1 })
	outcome("running")

	s.post(moved(session, s.b), cancellationOf(call))

	testenv.Eventually(s, "the server to be told", func() bool { return server.Calls()[0].HTTP.Context().Err() != nil })
	outcome("cancelled")
}

func (s *site) testApproval() {
	server := s.serve("bank", asking(mcptest.Options{}))
	for i, era := range eras {
		c, arguments := s.client(s.a.URL, era), fmt.Sprintf(`{"n":%d}`, i)
		id, atA := s.hold(c, callWithProgress(c, "bank_pay", arguments))
		joined, atC := s.hold(moved(c, s.c), callWithProgress(c, "bank_pay", arguments))
		testenv.Equal(s, "the same call's record", joined, id)

		s.b.Must("approval", "approve", id)

		for _, held := range []*stream{atA, atC} {
			testenv.Contains(s, held.want(s.T, `"result"`), fmt.Sprintf("%q", arguments))
		}
		testenv.Equal(s, "runs", len(server.Calls()), i+1)
	}

	session := s.client(s.a.URL, mcptest.Legacy)
	call := callWithProgress(session, "bank_pay", `{"n":"unwanted"}`)
	id, _ := s.hold(session, call)
	s.post(moved(session, s.b), cancellationOf(call))
	s.c.awaitState(id, "withdrawn")
}

const question = `"method":"elicitation/create","params":{"message":"Who?","requestedSchema":{"type":"object","properties":{}}}`

func answer(name string) string { return `{"action":"accept","content":{"name":"` + name + `"}}` }

// curious is a session-era server that asks in mid-call, and returns the answer.
func curious() mcptest.Options {
	answers := make(chan []byte, 8)
	return mcptest.Options{Intercept: func(w http.ResponseWriter, r *mcptest.Request) bool {
		if r.ID != nil && r.Method == "" {
			answers <- r.Body
		}
		if r.Method != "tools/call" {
			return false
		}
		mcptest.Event(w, `{"jsonrpc":"2.0","id":"q",`+question+`}`)
		select {
		case given := <-answers:
			mcptest.Event(w, r.Response(mcptest.Text(string(given))))
		case <-r.HTTP.Context().Done():
		}
		return true
	}}
}

// able makes a modern request that of a client which can answer questions.
func able(message string) string {
	return strings.Replace(message, `clientCapabilities":{}`, `clientCapabilities":{"elicitation":{}}`, 1)
}

// answering returns the request that answers a response's question.
func (s *site) answering(c *mcptest.Client, tool, response, name string) string {
	s.Helper()
	var asked struct{ Result struct{ RequestState string } }
	if json.Unmarshal([]byte(response), &asked) != nil || asked.Result.RequestState == "" {
		s.Fatalf("got %s, want a question", response)
	}
	return able(c.Message("tools/call", fmt.Sprintf(`{"name":%q,"arguments":{},"requestState":%q,"inputResponses":{"input":%s}}`,
		tool, asked.Result.RequestState, answer(name))))
}

func (s *site) testQuestions() {
	server, c := s.serve("curious", curious()), s.client(s.a.URL, mcptest.Modern)
	long := strings.Repeat("Ada ", 10_000) // More than one notification holds.
	again := s.answering(c, "curious_echo", c.Post(able(c.CallMessage("curious_echo", "{}"))).Body, long)
	testenv.Contains(s, s.post(moved(c, s.b), again).Text(), long)
	testenv.Equal(s, "a second answer", s.post(moved(c, s.c), again).Code(), "outcome_unknown")
	testenv.Equal(s, "runs", len(server.Calls()), 1)

	session := s.client(s.a.URL, mcptest.Legacy)
	session.Session = session.Request("initialize", `{"protocolVersion":"`+mcptest.Legacy+`","capabilities":{"elicitation":{}}}`).Header.Get("Mcp-Session-Id")
	call := testenv.Must(open(s.Context(), session, http.MethodPost, session.CallMessage("curious_echo", "{}")))(s)
	var asked mcptest.Request
	testenv.Check(s, json.Unmarshal([]byte(call.want(s.T, "elicitation/create")), &asked))
	s.post(moved(session, s.b), asked.Response(answer("Grace")))
	testenv.Contains(s, call.want(s.T, `"result"`), "Grace")
}

func (s *site) testApprovedState() {
	server := s.serve("careful", asking(mcptest.Options{Modern: true, Call: func(r *mcptest.Request) string {
		if strings.Contains(string(r.Body), "inputResponses") {
			return mcptest.Text("paid after " + string(r.Body))
		}
		return `{"resultType":"input_required","inputRequests":{"input":{` + question + `}},"requestState":"its own"}`
	}}))
	c := s.client(s.a.URL, mcptest.Modern)
	id, held := s.hold(c, able(callWithProgress(c, "careful_pay", "{}")))
	s.b.Must("approval", "approve", id)
	asked := held.want(s.T, `"result"`)

	results := make([]string, len(s.nodes))
	var racers sync.WaitGroup
	for i, n := range s.nodes {
		again, there := s.answering(c, "careful_pay", asked, fmt.Sprint("racer-", i)), s.client(n.URL, mcptest.Modern)
		racers.Go(func() { results[i] = there.Post(again).Text() })
	}
	racers.Wait()
	results = append(results, c.Post(s.answering(c, "careful_pay", asked, "latecomer")).Text())

	if rounds := len(server.Calls()); rounds != 2 {
		s.Fatalf("the server had %d rounds, and the answers got %q", rounds, results)
	}
	for _, result := range results {
		testenv.Contains(s, result, "paid after "+string(server.Calls()[1].Body), "racer-")
	}
	testenv.Equal(s, "the state", s.c.approval(id).State, "done")
}

// signIn connects a server that wants a sign-in, whose every step another node serves.
func (s *site) signIn(name string, issuer *oauthtest.Server, o mcptest.Options) {
	s.Helper()
	o.Intercept = issuer.Protect(oauthtest.Protection{})
	s.serve(name, o)
	link, b := s.a.signInLink(name), s.newBrowser()
	testenv.Contains(s, string(b.visit(http.StatusOK, link, nil)), "Signed in")
	b.visit(http.StatusNotFound, link, nil)
	s.a.Must("connector", "accept", name, "--yes")
	s.catchUp()
}

func (s *site) testSignIn() {
	issuer := oauthtest.NewServer(s, oauthtest.Options{})
	s.signIn("acme", issuer, mcptest.Options{Modern: true})
	for refreshes := range 3 {
		var callers sync.WaitGroup
		for _, n := range slices.Repeat(s.nodes, 3) {
			c := s.client(n.URL, mcptest.Modern)
			callers.Go(func() { testenv.Equal(s, "the result", c.Call("acme_echo", "{}").Text(), "{}") })
		}
		callers.Wait()
		testenv.Equal(s, "refreshes", issuer.Count(oauthtest.Refresh), refreshes)
		issuer.ExpireTokens()
	}
}

func (s *site) testPeople() {
	s.serve("vault", asking(mcptest.Options{}))
	s.a.Must("agent", "set", "bot", "--open-to", "*")
	b, account := s.newBrowser(), url.Values{"name": {"Ada"}, "email": {"ada@example.com"}, "password": {password}}
	b.visit(http.StatusOK, s.a.setupLink(), account)
	for _, n := range s.nodes {
		testenv.Contains(s, string(b.visit(http.StatusOK, s.url+"/account", nil)), "ada@example.com")
		s.newBrowser().visit(http.StatusNotFound, n.setupLink(), account)
	}
	s.testLivePages(b)
	s.testClientSignIn(b)

	copied := s.newBrowser()
	site := testenv.Must(url.Parse(s.url))(s)
	copied.client.Jar.SetCookies(site, b.client.Jar.Cookies(site))
	testenv.Contains(s, string(copied.visit(http.StatusOK, s.url+"/account", nil)), "ada@example.com")
	b.visit(http.StatusOK, s.url+"/logout", url.Values{})
	for range s.nodes {
		testenv.Contains(s, string(copied.visit(http.StatusOK, s.url+"/account", nil)), `action="/login"`)
		copied.served++ // The redirect took a turn too.
	}
}

func (s *site) testLivePages(b *browser) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	var pages []*stream
	for _, client := range append(slices.Repeat([]*http.Client{&b.client}, len(s.nodes)), &http.Client{Jar: b.client.Jar}) {
		resp, err := client.Do(testenv.Must(http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/w/default/live", nil))(s))
		testenv.Check(s, err)
		defer resp.Body.Close()
		pages = append(pages, &stream{events: bufio.NewReader(resp.Body)})
	}
	// The very next event, since a page that is not woken repeats itself only after 20 s.
	allShow := func(want string) {
		for _, page := range pages {
			testenv.Contains(s, page.want(s.T, "count"), want)
		}
	}
	allShow(`"count":0`)
	c := s.client(s.a.URL, mcptest.Modern)
	id, held := s.hold(c, callWithProgress(c, "vault_pay", "{}"))
	allShow(id)
	b.visit(http.StatusOK, s.url+"/w/default/approvals/"+id, url.Values{"answer": {"deny"}})
	allShow(`"count":0`)
	held.want(s.T, "denied")
}

func (s *site) testClientSignIn(b *browser) {
	const callback = "http://127.0.0.1:4000/callback" // Never visited.
	resp, err := b.client.Post(s.url+"/oauth/register", "application/json", strings.NewReader(`{"redirect_uris":["`+callback+`"]}`))
	testenv.Check(s, err)
	defer resp.Body.Close()
	client := oauth2.Config{
		ClientID: page(testenv.Must(io.ReadAll(resp.Body))(s)).find(`"client_id":"(.*?)"`), RedirectURL: callback,
		Endpoint: oauth2.Endpoint{AuthURL: s.url + "/oauth/authorize", TokenURL: s.url + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	ctx, verifier := context.WithValue(s.Context(), oauth2.HTTPClient, &b.client), oauth2.GenerateVerifier()
	asked := b.visit(http.StatusOK, client.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)), nil)
	told := b.visit(http.StatusOK, client.Endpoint.AuthURL, url.Values{
		"do": {"allow"}, "ticket": {asked.find(`name="ticket" value="(.*?)"`)}, "agent": {asked.find(`name="agent" value="(.*?)"`)},
	})
	code := testenv.Must(url.ParseQuery(told.find(`href="` + callback + `\?(.*?)"`)))(s).Get("code")
	first := testenv.Must(client.Exchange(ctx, code, oauth2.VerifierOption(verifier)))(s)
	refresh := func() (*oauth2.Token, error) {
		return client.TokenSource(ctx, &oauth2.Token{RefreshToken: first.RefreshToken}).Token()
	}
	second := testenv.Must(refresh())(s)
	for _, n := range s.nodes {
		testenv.Equal(s, "the access token is taken", s.accepts(n, second.AccessToken), true)
	}
	if _, err := refresh(); err == nil {
		s.Error("another node took a spent refresh token")
	}
}

// A hook keeps the notices that it gets.
type hook struct {
	mu     sync.Mutex
	bodies strings.Builder
}

func (h *hook) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, _ = io.Copy(&h.bodies, r.Body) // One that is cut short is not counted.
}

func (h *hook) count(kind string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Count(h.bodies.String(), `"`+kind+`"`)
}

func TestTimedWorkIsDoneOnceAndOutlivesItsNode(t *testing.T) {
	t.Parallel()
	s, notices := sharedSite(t), new(hook)
	receiver := httptest.NewServer(notices)
	t.Cleanup(receiver.Close)
	s.a.Must("notice", "add", "team", receiver.URL)
	const calls, samples = 6, 10

	var probes sync.Map
	probed := s.serve("probed", mcptest.Options{Intercept: func(_ http.ResponseWriter, r *mcptest.Request) bool {
		probes.Store(r, time.Now())
		return false
	}}, "--setting", "probe-interval=1s")
	added := len(probed.Requests("tools/list"))
	metrics := s.serve("metrics", mcptest.Options{Call: func(*mcptest.Request) string { return mcptest.Text(`{"p95":80}`) }}, "--category", "observability")
	s.a.Must("followup", "bind", "metrics", "hold-latency-budget", "--tool", "echo", "--value", "result.p95", "--args", `{"to":"{{end_ms}}"}`, "--yes")
	s.serve("bank", asking(mcptest.Options{}))
	for i, n := range slices.Repeat(s.nodes, calls/len(s.nodes)) {
		c := s.client(n.URL, mcptest.Legacy)
		s.hold(c, callWithProgress(c, "bank_pay", fmt.Sprintf(`{"n":%d}`, i)))
	}
	testenv.Eventually(t, "the notices of the calls", func() bool { return notices.count(notice.CallWaits) >= calls })
	var run followup.Run
	s.a.JSON(&run, "followup", "start", "metrics", "hold-latency-budget", "--set", "budget=200", "--window", "4s", "--every", "400ms")
	testenv.Eventually(t, "a few samples and probes", func() bool { return len(metrics.Calls()) > 3 && len(probed.Requests("tools/list")) > added+1 })
	before := probed.Requests("tools/list")[added:] // A probe that a stop cuts short is made again at once.

	s.a.Signal(syscall.SIGTERM)
	testenv.Equal(t, "the exit code", s.a.Wait(), 0)
	probed.SetTools(mcptest.Tool("other", true))

	s.b.JSON(&run, "followup", "wait", run.ID)
	testenv.Equal(t, "the verdict", run.Verdict, "passed")
	testenv.Eventually(t, "the notices", func() bool { return notices.count(notice.FollowupEnded) > 0 && notices.count(notice.ToolsChanged) > 0 })
	seen := len(probed.Requests("tools/list"))
	testenv.Eventually(t, "further probes", func() bool { return len(probed.Requests("tools/list")) >= seen+3 })

	spans := map[string]bool{}
	for _, call := range metrics.Calls() {
		spans[string(call.Params.Arguments)] = true
	}
	testenv.Equal(t, "spans sampled, with the baseline", len(spans), samples+1)
	testenv.Equal(t, "calls for them", len(metrics.Calls()), samples+1)
	for kind, want := range map[string]int{notice.CallWaits: calls, notice.FollowupEnded: 1, notice.ToolsChanged: 1} {
		testenv.Equal(t, "notices of "+kind, notices.count(kind), want)
	}
	for _, series := range [][]*mcptest.Request{before, probed.Requests("tools/list")[seen : seen+3]} {
		var last time.Time
		for _, probe := range series {
			stamp, _ := probes.Load(probe)
			if gap := stamp.(time.Time).Sub(last); gap < 890*time.Millisecond { // An interval may be a tenth short.
				t.Errorf("two probes came %s apart", gap)
			}
			last = stamp.(time.Time)
		}
	}
}

func TestWhatAKilledNodeHeld(t *testing.T) {
	t.Parallel()
	database := storetest.PostgresURL(t)
	s, db := newSite(t, database, database, database), connect(t, database)
	issuer := oauthtest.NewServer(t, oauthtest.Options{})
	s.signIn("acme", issuer, mcptest.Options{Modern: true})
	s.serve("bank", asking(mcptest.Options{}))
	parked := s.serve("curious", curious())
	atA, atB := s.client(s.a.URL, mcptest.Modern), s.client(s.b.URL, mcptest.Modern)

	waiting := callWithProgress(atA, "bank_pay", "{}")
	id, _ := s.hold(atA, waiting)
	asked := atA.Post(able(atA.CallMessage("curious_echo", "{}"))).Body
	issuer.ExpireTokens()
	release := issuer.Hold(oauthtest.Refresh)
	go atA.Try(t.Context(), atA.CallMessage("acme_echo", "{}")) //nolint:errcheck // Its node is killed.
	testenv.Eventually(t, "the refresh and the entries", func() bool {
		return issuer.Count(oauthtest.Refresh) == 1 && len(s.b.Audit("--outcome", "running")) == 2
	})
	s.a.Kill()
	release()
	testenv.Eventually(t, "its calls to count as lost", func() bool { return len(s.b.Audit("--outcome", "outcome_unknown")) == 2 })

	_, again := s.hold(atB, waiting)
	again.close()
	s.c.awaitState(id, "withdrawn")

	refreshed := make(chan *mcptest.Response, 1)
	go func() { refreshed <- atB.Call("acme_echo", "{}") }()
	testenv.Equal(t, "the answer to its question", atB.Post(s.answering(atB, "curious_echo", asked, "Ada")).Code(), "outcome_unknown")
	testenv.Equal(t, "runs of the call that asked it", len(parked.Calls()), 1)
	testenv.Equal(t, "refreshes while its lease lasts", issuer.Count(oauthtest.Refresh), 1)
	testenv.Must(db.Exec(t.Context(), "UPDATE grants SET leased_until = 1 WHERE leased_until > 0"))(t) // In place of 45 s.
	testenv.Equal(t, "the call whose new tokens died with it", (<-refreshed).Code(), "needs_sign_in")
}
