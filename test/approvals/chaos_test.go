package approvals

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/store/storetest"
	"github.com/toolwicket/toolwicket/internal/state/vault"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

var chaosSeed = flag.Uint64("chaos-seed", 1, "the seed of the chaos test's plan")

const (
	chaosCalls   = 200
	chaosWorkers = 8
	// Random kills come a random time after a yes. Aimed ones come while the
	// server holds a call, so some land in mid-flight on any machine.
	randomKills, aimedKills = 8, 3
)

// A plot is what is to happen to one call, and what then did.
type plot struct {
	arguments, era    string
	node              int
	yeses             int
	denies, cancels   bool
	randomKill, aimed bool
	random            uint64 // seeds its pauses

	id                 string
	yesSent            atomic.Bool
	yesTaken, noTaken  atomic.Int32
	seen               atomic.Int32
	answeredWithResult bool
}

// pause sleeps for the plot's nth random time.
func (p *plot) pause(n int) {
	time.Sleep(time.Duration(rand.New(rand.NewPCG(p.random, uint64(n))).Int64N(int64(30 * time.Millisecond))))
}

func plan(seed uint64, nodes int) []*plot {
	random := rand.New(rand.NewPCG(seed, 0))
	plots := make([]*plot, chaosCalls)
	for i, lot := range random.Perm(chaosCalls) {
		p := &plot{
			arguments: fmt.Sprintf(`{"n":%d, "big":9007199254740993}`, i), era: eras[random.IntN(2)], node: random.IntN(nodes),
			yeses: 3, random: random.Uint64(),
		}
		switch {
		case lot < aimedKills:
			p.aimed = true
		case lot < aimedKills+randomKills:
			p.randomKill = true
		case lot < 130:
		case lot < 170:
			p.cancels, p.yeses = true, 1
		case lot < 180:
			p.denies = true
		case lot < 190:
			p.cancels, p.yeses = true, 0
		default: // It is left to wait, which takes an era where hanging up is no cancellation.
			p.era, p.yeses = mcptest.Legacy, 0
		}
		plots[i] = p
	}
	return plots
}

type chaos struct {
	*testing.T

	nodes []*process
	plots []*plot
	token string

	orders chan killOrder
	kills  [][2]time.Time // when each began and ended
}

type killOrder struct {
	nodes []*process
	done  chan struct{}
}

func TestChaos(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		runChaos(t, startProcess(t, nil))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		env := []string{"TOOLWICKET_DATABASE=" + storetest.PostgresURL(t), "TOOLWICKET_KEY=" + vault.NewKey().Reveal()}
		runChaos(t, startProcess(t, env), startProcess(t, env))
	})
}

func runChaos(t *testing.T, nodes ...*process) {
	c := &chaos{T: t, nodes: nodes, plots: plan(*chaosSeed, len(nodes)), orders: make(chan killOrder)}
	nodes[0].Must("host", "allow", "127.0.0.1")
	nodes[0].Connect("bank", mcptest.NewServer(t, mcptest.Options{Tools: []string{payTool}, Call: c.serve}).URL)
	c.token = nodes[0].AddAgent("bot", "--allow", "*")

	var next atomic.Int32
	finished := make(chan struct{})
	t.Cleanup(func() { <-finished })
	go func() {
		defer close(finished)
		atOnce(chaosWorkers, func(int) error {
			for i := next.Add(1); i <= chaosCalls && t.Context().Err() == nil; i = next.Add(1) {
				c.play(c.plots[i-1])
			}
			return nil
		})
	}()
	// A yes may still be on its way to the server, and so to a kill, when its agent has left.
	for quiet := false; !quiet; {
		select {
		case order := <-c.orders:
			c.killAndRestart(order)
		case <-time.After(100 * time.Millisecond):
			select {
			case <-finished:
				quiet = c.settled()
			default:
			}
		}
	}
	c.check()
}

func (c *chaos) records() (all []approval.Approval) {
	c.nodes[0].JSON(&all, "approval", "list", "--all")
	return all
}

func (c *chaos) settled() bool {
	return !slices.ContainsFunc(c.records(), func(a approval.Approval) bool {
		unfinished := a.State == "approved" || a.State == "running"
		if unfinished && time.Since(a.DecidedAt) > 3*time.Minute {
			c.Fatalf("%s is still %s", a.ID, a.State)
		}
		return unfinished
	})
}

func (c *chaos) killAndRestart(order killOrder) {
	began := time.Now()
	for _, node := range order.nodes {
		node.kill()
	}
	c.kills = append(c.kills, [2]time.Time{began, time.Now()})
	close(order.done)
	for _, node := range order.nodes {
		node.start()
	}
}

// kill returns once the nodes are dead.
func (c *chaos) kill(nodes ...*process) {
	order := killOrder{nodes, make(chan struct{})}
	select {
	case c.orders <- order:
		<-order.done
	case <-c.Context().Done():
	}
}

// serve is the server's side of a call.
func (c *chaos) serve(r *mcptest.Request) string {
	i := slices.IndexFunc(c.plots, func(p *plot) bool { return p.arguments == string(r.Params.Arguments) })
	if i < 0 {
		c.Errorf("the server got arguments that nobody sent: %s", r.Params.Arguments)
		return mcptest.Text("")
	}
	p := c.plots[i]
	if p.seen.Add(1); !p.yesSent.Load() {
		c.Errorf("the server got %s before any yes", p.arguments)
	}
	if p.pause(-1); p.aimed {
		c.kill(c.nodes...)
	}
	return mcptest.Text("paid " + p.arguments)
}

// persist tries something at a node until it has worked, as people and agents do.
func (c *chaos) persist(node *process, what string, worked func(url string) bool) {
	for deadline := time.Now().Add(2 * time.Minute); c.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
		if url := node.url.Load(); url != nil && worked(*url) {
			return
		}
		if time.Now().After(deadline) {
			c.Errorf("tried in vain to %s", what)
			return
		}
	}
}

// play makes a call, and races the plot's answers, cancellation and kill.
func (c *chaos) play(p *plot) {
	ctx, hangUp := context.WithCancel(c.Context())
	defer hangUp()
	node, client := c.nodes[p.node], &mcptest.Client{Token: c.token, Revision: p.era}
	message, requestID := progressCall(client, pay, p.arguments)
	var events io.Reader
	c.persist(node, "call with "+p.arguments, func(url string) bool {
		client.URL = url
		p.id, events = openHeld(ctx, client, message)
		return p.id != ""
	})
	if p.id == "" {
		return
	}
	var racers sync.WaitGroup
	race := func(n int, happens bool, f func()) {
		if happens {
			racers.Go(func() { p.pause(n); f() })
		}
	}
	for n := range p.yeses {
		race(n, true, func() { p.yesSent.Store(true); c.answer(n, &p.yesTaken, "approve", p.id) })
	}
	race(10, p.denies, func() { c.answer(0, &p.noTaken, "deny", p.id) })
	race(11, p.randomKill, func() { c.kill(c.nodes[p.random%uint64(len(c.nodes))]) })
	race(12, p.cancels && p.era == mcptest.Modern, hangUp)
	race(12, p.cancels && p.era == mcptest.Legacy, func() {
		c.persist(node, "cancel "+p.id, func(url string) bool {
			client.URL = url
			_, err := client.Try(ctx, mcptest.Cancellation(requestID))
			return err == nil
		})
	})
	racers.Wait()
	if p.yeses > 0 {
		// The run may be with a dead node, until its lease ends. Other calls need not wait for that.
		defer time.AfterFunc(2*time.Second, hangUp).Stop()
		rest, _ := io.ReadAll(events) // A kill or a cancellation cuts it off.
		p.answeredWithResult = strings.Contains(string(rest), "paid")
	}
}

// openHeld returns the id in a call's first progress notice, if it got that far, and what follows.
func openHeld(ctx context.Context, client *mcptest.Client, message string) (id string, rest io.Reader) {
	if client.Revision == mcptest.Legacy && client.Session == "" {
		r, err := client.Try(ctx, client.Message("initialize", `{"protocolVersion":"`+mcptest.Legacy+`"}`))
		if err != nil {
			return "", nil
		}
		client.Session = r.Header.Get("Mcp-Session-Id")
	}
	resp, err := client.Open(ctx, http.MethodPost, message) //nolint:bodyclose // It ends with ctx.
	if err != nil {
		return "", nil
	}
	events := bufio.NewReader(resp.Body)
	notice, _ := mcptest.NextEvent(events) // After an error there is no match.
	if match := linkedID.FindStringSubmatch(notice); match != nil {
		return match[1], events
	}
	return "", nil
}

// answer gives an answer until it is taken, or is refused for being too late.
func (c *chaos) answer(n int, taken *atomic.Int32, word, id string) {
	node := c.nodes[n%len(c.nodes)]
	c.persist(node, word+" "+id, func(string) bool {
		output, ok := node.Run("approval", word, id, "--json")
		var failure struct{ Code string }
		if ok {
			taken.Add(1)
		}
		return ok || json.Unmarshal([]byte(output), &failure) == nil && failure.Code == "conflict"
	})
}

func (c *chaos) killedDuring(a approval.Approval) bool {
	return slices.ContainsFunc(c.kills, func(k [2]time.Time) bool { return !k[1].Before(a.DecidedAt) && !k[0].After(a.FinishedAt) })
}

func (c *chaos) check() {
	for _, node := range c.nodes {
		node.Audit() // Reading drains that node's spool.
	}
	audited := map[string]int{}
	for _, e := range c.nodes[0].Audit() {
		if e.Action == "approval.approve" || e.Decision == "approved" && e.Approver == "operator" {
			audited[e.Action+" "+e.Approval]++
		}
	}
	records, client := c.records(), mcptest.NewClient(c, *c.nodes[0].url.Load(), c.token, mcptest.Modern)
	if len(records) != chaosCalls {
		c.Errorf("there are %d records of %d calls", len(records), chaosCalls)
	}
	counts := map[string]int{}
	for _, p := range c.plots {
		i := slices.IndexFunc(records, func(a approval.Approval) bool { return a.ID == p.id })
		if i < 0 {
			c.Errorf("the record %s of %s is lost", p.id, p.arguments)
			continue
		}
		a, seen, yeses, noes := records[i], int(p.seen.Load()), p.yesTaken.Load(), p.noTaken.Load()
		must := func(holds bool, promise string) {
			if !holds {
				c.Errorf("%s is %s, after %d yeses and %d noes, and was seen %d times; but %s", p.arguments, a.State, yeses, noes, seen, promise)
			}
		}
		approved := a.State == "done" || a.State == "outcome_unknown"
		must(seen <= 1, "none runs twice")
		must(seen == 0 || approved, "none runs without a yes")
		must(yeses+noes <= 1, "only one answer counts")
		must(yeses == 0 || approved, "a yes that was taken holds")
		must(noes == 0 || a.State == "denied", "a no that was taken holds")
		must(approved == (audited["approval.approve "+a.ID] == 1), "each yes is in the audit log once")
		must(seen == 0 || audited["call "+a.ID] == 1, "each call that reached the server is in the audit log once")
		must(!p.answeredWithResult || a.State == "done", "a result that was delivered is on record")
		must(!p.aimed || a.State == "outcome_unknown", "a crash in mid-call ends as outcome_unknown")
		switch a.State {
		case "done":
			must(seen == 1 && strings.HasPrefix(client.Call(getResult, byID(a.ID)).Text(), "paid "+p.arguments), "a call that is done has its own result")
		case "outcome_unknown":
			must(c.killedDuring(a), "a yes that no kill touched runs")
			counts["unknown and seen"] += seen
		case "withdrawn":
			must(p.cancels, "only a cancellation withdraws")
		case "denied":
			must(p.denies, "only a no denies")
		default:
			must(a.State == "pending" && p.yeses == 0, "a call waits only while nobody has said yes")
		}
		if counts[a.State]++; approved && !p.cancels && !c.killedDuring(a) {
			counts["untouched"]++
		}
		counts["seen"] += seen
	}
	c.Logf("seed %d, %d kills: %v", *chaosSeed, len(c.kills), counts)
	if counts["unknown and seen"] == 0 || counts["untouched"] == 0 || counts["withdrawn"] == 0 {
		c.Error("the run proves too little: it needs kills in mid-flight, untouched yeses and withdrawals")
	}
}
