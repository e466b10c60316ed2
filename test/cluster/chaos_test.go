//go:build unix

package cluster

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/face/api"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/mcptest/oauthtest"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/agent"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

var rounds = flag.Int("rounds", 1, "how often the chaos test goes through its kills and crashes")

const home = "/workspaces/default"

// A chaos is a site under load, and all that its servers, agents and people have seen.
type chaos struct {
	*site

	db     *postgres
	issuer *oauthtest.Server
	admin  string
	// load ends when the workers are to stop.
	load    context.Context //nolint:containedctx // It is one test.
	workers map[string]*atomic.Int64
	serial  atomic.Int64
	// An approved call that finds someone at trap stays at the server until it is cut off.
	trap chan string

	mu      sync.Mutex
	seen    map[string]int    // calls at the servers, by their arguments
	held    map[string]string // arguments, by their record
	yeses   map[string]int    // those acknowledged, by record
	trapped []string
	agents  map[string]*madeAgent
}

// A madeAgent is one whose adding was acknowledged.
type madeAgent struct {
	token   string
	revoked bool
}

func TestChaos(t *testing.T) {
	t.Parallel()
	c := newChaos(t)
	stop := c.startLoad()
	defer stop()
	for range *rounds {
		c.killAllInMidCall()
		for _, n := range c.nodes {
			c.killOne(n)
		}
		c.crashDatabaseInMidRefresh()
		c.killWhileDatabaseIsDown(c.nodes[rand.N(len(c.nodes))])
	}
	c.progress()
	stop()

	records := c.settled()
	entries := c.export()
	c.checkApprovals(records, entries)
	c.checkCalls(entries)
	c.checkChanges(entries)
	testenv.Equal(t, "refresh tokens used twice", c.issuer.Reuses(), 0)
	testenv.Equal(t, "grants that still hold", c.issuer.Grants(), 1)
	t.Logf("%d kills and %d crashes of the database, during %d calls, %d approvals, %d new agents and %d refreshes",
		7**rounds, 2**rounds, len(c.seen), len(records), len(c.agents), c.issuer.Count(oauthtest.Refresh))
}

func newChaos(t *testing.T) *chaos {
	db := startPostgres(t)
	c := &chaos{
		site: newSite(t, db.url, db.url, db.url), db: db, issuer: oauthtest.NewServer(t, oauthtest.Options{Lifetime: 2 * time.Second}),
		workers: map[string]*atomic.Int64{}, trap: make(chan string),
		seen: map[string]int{}, held: map[string]string{}, yeses: map[string]int{}, agents: map[string]*madeAgent{},
	}
	c.a.Must("setting", "set", "audit-arguments", "on")
	c.serve("shop", mcptest.Options{Call: c.receive})
	c.serve("bank", asking(mcptest.Options{Call: c.receive}))
	c.signIn("acme", c.issuer, mcptest.Options{Modern: true, Call: c.receive})
	var account api.Redeemed
	body := fmt.Sprintf(`{"token":%q,"email":"ada@example.com","password":%q}`, path.Base(c.a.setupLink()), password)
	if status := request(t.Context(), c.url, "", "POST /links/redeem", body, &account); status != http.StatusOK {
		t.Fatalf("making an account gave %d", status)
	}
	c.admin = account.Session.Token
	return c
}

func (c *chaos) note(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// receive is every server's side of a call.
func (c *chaos) receive(r *mcptest.Request) string {
	arguments := string(r.Params.Arguments)
	c.note(func() { c.seen[arguments]++ })
	if r.Params.Name == "pay" {
		select {
		case c.trap <- arguments:
			<-r.HTTP.Context().Done()
		default:
		}
	}
	time.Sleep(rand.N(30 * time.Millisecond))
	return mcptest.Text(arguments)
}

func (c *chaos) newArguments() string { return fmt.Sprintf(`{"n":%d}`, c.serial.Add(1)) }

// startLoad starts workers that all go through nginx. Each counts its successes.
func (c *chaos) startLoad() (stop func()) {
	var running sync.WaitGroup
	var end context.CancelFunc
	c.load, end = context.WithCancel(c.Context())
	work := func(name string, pause time.Duration, step func() (succeeded bool)) {
		successes := new(atomic.Int64)
		c.workers[name] = successes
		running.Go(func() {
			for ; c.load.Err() == nil; time.Sleep(pause) {
				if step() {
					successes.Add(1)
				}
			}
		})
	}
	for _, era := range eras {
		client := c.client(c.url, era) // Its one session must last.
		for _, tool := range []string{"shop_echo", "acme_echo"} {
			work(era+" "+tool, 20*time.Millisecond, func() bool { return c.call(client, tool) })
		}
		work(era+" bank_pay", 100*time.Millisecond, func() bool { return c.pay(client) })
	}
	work("changes", 150*time.Millisecond, c.change)
	return func() { end(); running.Wait() }
}

func (c *chaos) call(client *mcptest.Client, tool string) bool {
	arguments := c.newArguments()
	r, err := client.Try(c.load, client.CallMessage(tool, arguments))
	switch {
	case err != nil || r.Status == http.StatusBadGateway || r.Status == http.StatusServiceUnavailable || r.Result.IsError:
		return false
	case r.Text() != arguments:
		c.Errorf("a client of %s called with %s and got %d %s", client.Revision, arguments, r.Status, r.Body)
	}
	return true
}

// insist repeats a request until a node has decided it, and returns the status.
func (c *chaos) insist(route, body string, out any) int {
	for ; ; time.Sleep(50 * time.Millisecond) {
		if status := request(c.load, c.url, c.admin, route, body, out); c.load.Err() != nil || status != 0 && status < http.StatusInternalServerError {
			return status
		}
	}
}

// pay makes a call that asks, which two people then approve at once.
func (c *chaos) pay(client *mcptest.Client) bool {
	arguments := c.newArguments()
	call, err := open(c.load, client, http.MethodPost, callWithProgress(client, "bank_pay", arguments))
	if err != nil {
		return false
	}
	defer call.close()
	id := approvalIn(call.next(approvalLink))
	if id == "" {
		return false
	}
	c.note(func() { c.held[id] = arguments })
	var people sync.WaitGroup
	for range 2 {
		people.Go(func() {
			if c.insist("POST "+home+"/approvals/"+id+"/approve", "{}", nil) == http.StatusOK {
				c.note(func() { c.yeses[id]++ })
			}
		})
	}
	people.Wait()
	// The run may be with a dead node until its lease ends, which the load need not wait for.
	defer time.AfterFunc(2*time.Second, call.close).Stop()
	var r mcptest.Response
	return json.Unmarshal([]byte(call.next(`"result"`)), &r) == nil && r.Text() == arguments
}

// change adds an agent, and revokes the token of every other one.
func (c *chaos) change() bool {
	var added agent.Minted
	name := fmt.Sprint("agent-", c.serial.Add(1))
	if c.insist("POST "+home+"/agents", fmt.Sprintf(`{"name":%q}`, name), &added) != http.StatusOK {
		return false
	}
	made := &madeAgent{token: added.Token, revoked: len(c.agents)%2 == 0}
	if made.revoked {
		if status := c.insist("DELETE "+home+"/agents/"+name+"/tokens/"+added.ID, "", nil); status != http.StatusOK {
			if c.load.Err() == nil {
				c.Errorf("revoking the token of %s, which had been added, gave %d", name, status)
			}
			return false
		}
	}
	c.agents[name] = made
	return true
}

// progress waits until the named workers, or all, have succeeded anew.
func (c *chaos) progress(names ...string) {
	c.Helper()
	marks := map[string]int64{}
	for name, successes := range c.workers {
		if names == nil || slices.Contains(names, name) {
			marks[name] = successes.Load() + 1 // One may have been under way.
		}
	}
	for name, mark := range marks {
		testenv.Eventually(c, "successes of "+name, func() bool { return c.workers[name].Load() > mark })
	}
}

// betweenRefreshes runs f while no node is refreshing the grant. One killed in
// mid-refresh takes the new tokens with it, as TestWhatAKilledNodeHeld shows.
func (c *chaos) betweenRefreshes(f func()) {
	conn := connect(c.T, c.db.url)
	defer conn.Close(c.Context()) //nolint:errcheck // It only frees the lock.
	testenv.Eventually(c, "a moment without a refresh", func() (free bool) {
		tx := testenv.Must(conn.Begin(c.Context()))(c)
		testenv.Check(c, tx.QueryRow(c.Context(), "SELECT max(leased_until) = 0 FROM (SELECT leased_until FROM grants FOR UPDATE) AS locked").Scan(&free))
		if !free {
			testenv.Check(c, tx.Rollback(c.Context()))
		}
		return free
	})
	f()
}

func (c *chaos) killAllInMidCall() {
	c.progress()
	select {
	case arguments := <-c.trap:
		c.trapped = append(c.trapped, arguments)
	case <-time.After(time.Minute):
		c.Fatal("no approved call reached the server")
	}
	c.betweenRefreshes(func() {
		for _, n := range c.nodes {
			n.Kill()
		}
	})
	start(c.nodes...)
}

func (c *chaos) killOne(n *node) {
	c.progress()
	time.Sleep(rand.N(200 * time.Millisecond))
	c.betweenRefreshes(n.Kill)
	c.progress()
	start(n)
}

// crashDatabaseInMidRefresh leaves a node with new tokens that it cannot store yet.
func (c *chaos) crashDatabaseInMidRefresh() {
	c.progress()
	var release func()
	var refreshes int
	c.betweenRefreshes(func() { release, refreshes = c.issuer.Hold(oauthtest.Refresh), c.issuer.Count(oauthtest.Refresh) })
	testenv.Eventually(c, "a refresh", func() bool { return c.issuer.Count(oauthtest.Refresh) > refreshes })
	var rivals sync.WaitGroup
	defer rivals.Wait()
	for _, n := range c.nodes { // Every node now wants new tokens, and gets time to try.
		client := c.client(n.URL, mcptest.Modern)
		rivals.Go(func() { c.call(client, "acme_echo") })
	}
	time.Sleep(500 * time.Millisecond)
	testenv.Equal(c, "refreshes at once", c.issuer.Count(oauthtest.Refresh)-refreshes, 1)
	c.db.crash()
	release()
	client := c.client(c.url, mcptest.Modern)
	for range 2 * len(c.nodes) {
		testenv.Equal(c, "the API without a database", request(c.Context(), c.url, c.admin, "GET "+home+"/agents", "", nil), http.StatusServiceUnavailable)
		testenv.Equal(c, "a plain call succeeds without a database", c.call(client, "shop_echo"), true)
	}
	c.db.start()
}

// killWhileDatabaseIsDown leaves calls on record in a dead node's spool alone.
func (c *chaos) killWhileDatabaseIsDown(n *node) {
	c.progress()
	c.betweenRefreshes(c.db.crash)
	for range 3 {
		c.progress(mcptest.Legacy+" shop_echo", mcptest.Modern+" shop_echo")
	}
	n.Kill()
	c.db.start()
	start(n)
}

// settled returns the records once no approved call is unfinished.
func (c *chaos) settled() (records []approval.Approval) {
	testenv.Eventually(c, "the approved calls to end", func() bool {
		time.Sleep(250 * time.Millisecond)
		status := request(c.Context(), c.url, c.admin, "GET "+home+"/approvals?state=all&limit=100000", "", &records)
		return status == http.StatusOK && !slices.ContainsFunc(records, func(a approval.Approval) bool {
			return a.State == approval.Approved || a.State == approval.Running
		})
	})
	return records
}

// export returns the audit log once the calls that the load left have ended, and every spool is drained.
func (c *chaos) export() (entries []audit.Entry) {
	testenv.Eventually(c, "the last calls to end", func() bool {
		for _, n := range c.nodes {
			testenv.Equal(c, "reading the log", request(c.Context(), n.URL, c.admin, "GET "+home+"/audit?limit=1", "", nil), http.StatusOK)
		}
		req := testenv.Must(http.NewRequestWithContext(c.Context(), http.MethodGet, c.url+api.Prefix+home+"/audit/export", nil))(c)
		req.Header.Set("Authorization", "Bearer "+c.admin)
		resp, err := http.DefaultClient.Do(req)
		testenv.Check(c, err)
		defer resp.Body.Close()
		entries = nil
		for lines := json.NewDecoder(resp.Body); lines.More(); {
			entries = append(entries, audit.Entry{})
			testenv.Check(c, lines.Decode(&entries[len(entries)-1]))
		}
		return !slices.ContainsFunc(entries, func(e audit.Entry) bool { return e.Outcome == audit.Running })
	})
	return entries
}

// tally counts the entries of an action by a key.
func tally(entries []audit.Entry, action string, key func(*audit.Entry) string) map[string]int {
	counts := map[string]int{}
	for i := range entries {
		if entries[i].Action == action {
			counts[key(&entries[i])]++
		}
	}
	return counts
}

func (c *chaos) checkApprovals(records []approval.Approval, entries []audit.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	audited := tally(entries, "approval.approve", func(e *audit.Entry) string { return e.Approval })
	for id, arguments := range c.held {
		if !slices.ContainsFunc(records, func(a approval.Approval) bool { return a.ID == id && string(a.Arguments) == arguments }) {
			c.Errorf("the record %s of %s is lost", id, arguments)
		}
	}
	for _, a := range records {
		runs, yeses := c.seen[string(a.Arguments)], c.yeses[a.ID]
		must := func(holds bool, promise string) {
			if !holds {
				c.Errorf("%s is %s after %d yeses and %d runs, but %s", a.Arguments, a.State, yeses, runs, promise)
			}
		}
		approved := a.State == approval.Done || a.State == approval.Unknown
		must(runs <= 1, "none runs twice")
		must(runs == 0 || approved, "none runs without a yes")
		must(yeses <= 1, "only one yes counts")
		must(yeses == 0 || approved, "a yes that was acknowledged holds")
		must(a.State != approval.Done || runs == 1, "one that is done has run")
		must(approved == (audited[a.ID] == 1), "each yes is in the audit log once")
		must(a.State == approval.Unknown || !slices.Contains(c.trapped, string(a.Arguments)), "a kill in mid-call ends as outcome_unknown")
	}
}

func (c *chaos) checkCalls(entries []audit.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	audited, ended := map[string]int{}, int64(0)
	for _, e := range entries {
		switch e.Decision {
		case "runs":
			audited[string(e.Arguments)]++
		case "approved":
			audited[c.held[e.Approval]]++
		default:
			continue
		}
		if e.DurationMS > 0 && e.Outcome != audit.NotSent {
			ended++
		}
	}
	for arguments, times := range c.seen {
		if times != 1 || audited[arguments] != 1 {
			c.Errorf("a server saw %s %d times, and the audit log has it %d times", arguments, times, audited[arguments])
		}
	}
	var sums []audit.Usage
	request(c.Context(), c.url, c.admin, "GET "+home+"/audit/usage", "", &sums)
	var summed int64
	for _, sum := range sums {
		summed += sum.Calls
	}
	testenv.Equal(c, "calls in the sums of usage", summed, ended)
}

func (c *chaos) checkChanges(entries []audit.Entry) {
	target := func(e *audit.Entry) string { return e.Target }
	added, revoked := tally(entries, "agent.add", target), tally(entries, "token.revoke", target)
	for name, made := range c.agents {
		testenv.Equal(c, "entries that add "+name, added[name], 1)
		testenv.Equal(c, "one entry revokes the token of "+name, revoked[name] == 1, made.revoked)
		for _, n := range c.nodes {
			testenv.Equal(c, "the token of "+name+" is taken", c.accepts(n, made.token), !made.revoked)
		}
	}
}
