package approvals

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/face/cli"
	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/node/nodetest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

func TestReasonForAYesFollowsTheResult(t *testing.T) {
	onEach(t, func(s *site) {
		id := s.ask(`{}`)
		s.back.Must("approval", "approve", id, "--reason", "Only this once.")
		s.await(id, "done")

		r := s.agent.Call(pay, `{}`)
		s.wantResult(r, `{}`)
		s.wantText(r.Body, "The person who approved this call added: Only this once.")
		if entries := s.back.Audit("--action", "approval.approve"); len(entries) != 1 || entries[0].Detail != "Only this once." {
			s.Errorf("the audit log has %+v, want one yes with its reason", entries)
		}
	})
}

func TestDenialReachesTheAgent(t *testing.T) {
	onEach(t, func(s *site) {
		const reason = `Not over 100% of "the" budget.`
		late := s.ask(`{"n":1}`)
		s.back.Fails("too_large", "approval", "deny", late, "--reason", strings.Repeat("x", 4001))
		s.back.Must("approval", "deny", late)
		s.wantFailure(s.agent.Call(pay, `{"n":1}`), "denied", "did not run")

		s.set("approval-hold", "default")
		h := s.hold(s.agent, pay, `{"n":1}`)
		s.back.Must("approval", "deny", h.id, "--reason", reason)
		s.wantFailure(h.response(), "denied", reason)

		s.wantText(s.back.Fails("conflict", "approval", "approve", h.id), "operator has already answered")
		s.back.Fails("not_found", "approval", "approve", "nothing")
		s.wantSent()
	})
}

func TestUnansweredCallExpires(t *testing.T) {
	onEach(t, func(s *site) {
		lasting := s.show(s.ask(`{"n":1}`))
		if hours := lasting.ExpiresAt.Sub(lasting.CreatedAt).Hours(); hours != 24 {
			s.Errorf("a call waits for %v hours, want 24", hours)
		}
		s.set("approval-expiry", "1s")
		s.set("approval-hold", "default")

		r := s.agent.Call(pay, `{"n":2}`)

		s.wantFailure(r, "expired", "did not run")
		s.back.Fails("conflict", "approval", "approve", r.Result.Meta["toolwicket/approval"].(string))
		if got := s.waiting(); !slices.Equal(got, []string{lasting.ID}) {
			s.Errorf("waiting: %v, want only %s", got, lasting.ID)
		}
		s.wantSent()
	})
}

func TestRacingAnswersHaveOneWinner(t *testing.T) {
	onEach(t, func(s *site) {
		nodes := []*nodetest.Gateway{s.front, s.back}
		var sent []string
		for round, words := range [][]string{{"approve"}, {"approve"}, {"approve", "deny"}, {"deny", "approve"}} {
			arguments := fmt.Sprintf(`{"round":%d}`, round)
			id := s.ask(arguments)

			winners := slices.DeleteFunc(atOnce(8, func(i int) string {
				word := words[i/2%len(words)]
				output, ok := nodes[i%2].Run("approval", word, id)
				if ok {
					return word
				}
				s.wantText(output, "conflict")
				return ""
			}), func(word string) bool { return word == "" })

			switch r := s.agent.Call(pay, arguments); {
			case len(winners) != 1:
				s.Fatalf("the answers that counted: %v", winners)
			case winners[0] == "deny":
				s.wantFailure(r, "denied")
			default:
				s.wantResult(r, arguments)
				sent = append(sent, arguments)
			}
		}
		s.wantSent(sent...)
	})
}

func TestYesFailsUnsentAfterAChange(t *testing.T) {
	command := func(args ...string) func(*site) { return func(s *site) { s.front.Must(args...) } }
	redefine := func(s *site) {
		s.server.SetTools(strings.Replace(payTool, "A test tool.", "Pays twice.", 1), refundTool)
		s.front.Must("connector", "reprobe", "bank")
	}
	const hidden, changed = "not available", "has changed"
	tests := []struct {
		name   string
		change func(*site)
		says   string
	}{
		{"tool off", command("tool", "set", "bank/pay", "--mode", "off"), hidden},
		{"connector disabled", command("connector", "set", "bank", "--disable"), hidden},
		{"off the allowlist", command("agent", "disallow", "bot", pay), hidden},
		{"rule denies", command("tool", "rule", "add", "bank/pay", "--deny", "args.n > 0", "--message", "Too much."), "Too much."},
		{"definition changed", redefine, changed},
		{"definition changed and accepted", func(s *site) { redefine(s); s.front.Must("connector", "accept", "bank", "--yes") }, changed},
		{"address changed", func(s *site) { s.front.Must("connector", "set", "bank", "--url", s.server.URL+"/other") }, changed},
	}
	t.Parallel()
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			onEach(t, func(s *site) {
				id := s.ask(`{"n":1}`)
				tt.change(s)

				s.approve(id, "failed")

				s.wantText(s.show(id).Reason, tt.says)
				s.wantFailure(s.agent.Call(getResult, byID(id)), "not_run", tt.says)
				s.wantSent()
			})
		})
	}
}

func TestRevokedTokensCallIsNeitherSentNorRead(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")
		running, waiting := s.hold(s.agent, pay, `{"slow":true}`), s.hold(s.agent, pay, `{"n":1}`)
		s.back.Must("approval", "approve", running.id)
		testenv.Eventually(s, "the call to reach the server", func() bool { return len(s.server.Calls()) > 0 })

		s.front.Must("agent", "revoke", "bot", "all")
		s.release()

		if ids := s.waiting(); len(ids) > 0 {
			s.Errorf("%v still wait for a yes", ids)
		}
		s.back.Fails("conflict", "approval", "approve", waiting.id)
		s.wantText(s.show(waiting.id).Reason, "revoked")
		s.wantFailure(waiting.response(), "unauthenticated")
		s.wantFailure(running.response(), "unauthenticated")
		s.wantSent(`{"slow":true}`)
	})
}

func TestCallWaitsNoLongerThanItsToken(t *testing.T) {
	onEach(t, func(s *site) {
		id := s.pending(s.front.Client(s.newToken("--expires", "1h"), mcptest.Modern).Call(pay, `{}`))

		if a := s.show(id); a.ExpiresAt.Sub(a.CreatedAt) > time.Hour {
			s.Errorf("the call of a token that lasts an hour waits for %s", a.ExpiresAt.Sub(a.CreatedAt))
		}
	})
}

func TestRemovalFailsTheCallsThatWait(t *testing.T) {
	onEach(t, func(s *site) {
		s.front.Connect("shop", s.server.URL)
		other := s.front.Client(s.front.AddAgent("other", "--allow", "*"), mcptest.Modern)
		kept, orphan := s.pending(s.agent.Call("shop_pay", `{}`)), s.pending(other.Call("shop_pay", `{}`))
		s.set("approval-hold", "default")
		h := s.hold(s.agent, pay, `{}`)

		s.back.Must("connector", "remove", "bank", "--yes")
		s.back.Must("agent", "remove", "other", "--yes")

		s.wantFailure(h.response(), "not_run", "connector was removed")
		s.wantText(s.show(orphan).Reason, "agent was removed")
		s.back.Connect("bank", s.server.URL)
		s.back.Fails("conflict", "approval", "approve", h.id)
		if got := s.waiting(); !slices.Equal(got, []string{kept}) {
			s.Errorf("waiting: %v, want only %s", got, kept)
		}
		s.wantSent()
	})
}

func TestRecordSaysHowAnApprovedCallEnded(t *testing.T) {
	onEach(t, func(s *site) {
		server := mcptest.NewServer(s, mcptest.Options{Tools: []string{payTool}, Intercept: func(w http.ResponseWriter, r *mcptest.Request) bool {
			if r.Method == "tools/call" {
				w.Header().Set("Content-Type", "application/json")
				_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"No funds"}}`, r.ID)
			}
			return r.Method == "tools/call"
		}})
		s.front.Connect("shop", server.URL)
		id := s.pending(s.agent.Call("shop_pay", `{}`))
		s.approve(id, "done")
		if r := s.agent.Call("shop_pay", `{}`); r.Error.Code != -32000 || r.Error.Message != "No funds" {
			s.Errorf("got %s, want the server's error", r.Body)
		}

		s.set("approved-call-timeout", "1s")
		s.approve(s.ask(`{"slow":true}`), "outcome_unknown")
		s.wantFailure(s.agent.Call(pay, `{"slow":true}`), "outcome_unknown", "was tried at")

		id = s.ask(`{"n":1}`)
		s.front.Must("host", "remove", "127.0.0.1")
		s.approve(id, "failed")
		s.wantFailure(s.agent.Call(pay, `{"n":1}`), "host_not_allowed", "was tried at")
		s.wantSent(`{"slow":true}`)
	})
}

func TestApproverSeesTheBytesThatAreSent(t *testing.T) {
	onEach(t, func(s *site) {
		all := []string{
			`{}`,
			"{ \"z\" :\t1.0,\r\n \"a\": 1E+400, \"big\": 123456789012345678901234567890, \"zero\": -0 }",
			`{"escapes":"\u00e9\/\ud83d\ude00\u0000\"\\","raw":"é😀<b>&` + "\u2028\u202e\x7f" + `"}`,
			`{"long":"` + strings.Repeat("0123456789", 20_000) + `end"}`,
		}
		for _, arguments := range all {
			id := s.ask(arguments)
			if shown := s.show(id); shown.ArgumentsText != arguments || shown.Description != "A test tool." {
				s.Errorf("the approver sees %.200q for %q, want %.200q", shown.ArgumentsText, shown.Description, arguments)
			}
			s.approve(id, "done")
		}
		s.wantSent(all...)
		s.wantText(s.back.Must("approval", "show", s.ask(`{"n":9007199254740993,"to":"a`+"\u202e"+`b"}`)), "9007199254740993", "a<U+202E>b")
	})
}

func TestNothingUnseenIsSentWithAnApprovedCall(t *testing.T) {
	onEach(t, func(s *site) {
		id := s.pending(s.agent.Request("tools/call", `{"_meta":{"note":"unseen"},"name":"bank_pay","arguments":{},"extra":"unseen"}`))

		s.approve(id, "done")

		if body := string(s.server.Calls()[0].Body); strings.Contains(body, "unseen") {
			s.Errorf("the server got more than the approver saw: %s", body)
		}
	})
}

func TestArgumentsAndResultsAreStoredEncrypted(t *testing.T) {
	t.Parallel()
	const canary = "canary-5c1e77d0"
	g := nodetest.Start(t)
	s := newSite(t, g, g)
	s.set("audit-arguments", "on")
	s.set("notice-arguments", "on")
	hook := s.addChannel("hook", http.StatusServiceUnavailable)
	id := s.ask(`{"note":"` + canary + `"}`)
	s.approve(id, "done")
	s.wantText(string(hook.next().body), canary)

	var stored []byte
	readFolder := func() {
		err := filepath.WalkDir(string(g.Dir), func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path) // Folders, and spool files that have just been drained, hold nothing.
			stored = append(stored, data...)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	readFolder()
	g.Stop()
	readFolder()

	if !bytes.Contains(stored, []byte(id)) {
		t.Fatal("the record is not among the files that were read")
	}
	if bytes.Contains(stored, []byte(canary)) || strings.Contains(g.Log(), canary) {
		t.Error("the arguments, or the result that repeats them, can be read in the data folder or the log")
	}
}

func TestAuditLogTellsEachCallsStory(t *testing.T) {
	onEach(t, func(s *site) {
		approved, denied := s.ask(`{"n":1}`), s.ask(`{"n":2}`)
		s.approve(approved, "done")
		s.back.Must("approval", "deny", denied, "--reason", "No.")
		s.agent.Call(pay, `{"n":1}`)
		s.set("approval-hold", "default")
		withdrawn := s.hold(s.agent, pay, `{"n":3}`)
		withdrawn.cancel()
		s.await(withdrawn.id, "withdrawn")

		s.back.Audit() // Reading drains that node's spool.
		stories := map[string][]string{}
		for _, e := range s.front.Audit("--connector", "bank") {
			story := fmt.Sprint(e.Actor, " ", e.Action, " ", e.Tool, e.Target, " ", e.Decision, " ", e.Approver, " ", e.Outcome, " ", e.Detail, string(e.Arguments))
			stories[e.Approval] = append(stories[e.Approval], strings.Join(strings.Fields(story), " "))
		}

		const held = "agent:bot call bank_pay asks held"
		for id, want := range map[string][]string{
			approved:     {held, "operator approval.approve bank_pay ok", "agent:bot call bank_pay approved operator ok", "agent:bot call bank_pay asks joined"},
			denied:       {held, "operator approval.deny bank_pay ok No."},
			withdrawn.id: {held, "agent:bot approval.withdraw bank_pay ok"},
		} {
			if !slices.Equal(stories[id], want) {
				s.Errorf("the audit log says %q, want %q", stories[id], want)
			}
		}
	})
}

func TestWatchFollowsTheCallsThatWait(t *testing.T) {
	onEach(t, func(s *site) {
		before := s.ask("{\n\"n\": 9007199254740993}")
		ctx, interrupt := context.WithCancel(s.Context())
		printed, stdout := io.Pipe()
		s.Cleanup(func() { _ = printed.Close() })
		exit := make(chan int, 1)
		go func() {
			exit <- cli.New(strings.NewReader(""), stdout, stdout).Run(ctx, []string{"--data", string(s.back.Dir), "approval", "watch", "--json"})
			_ = stdout.Close()
		}()
		lines := bufio.NewScanner(printed)
		expect := func(id, state string) (a approval.Approval) {
			s.Helper()
			if !lines.Scan() || json.Unmarshal(lines.Bytes(), &a) != nil || a.ID != id || a.State != state {
				s.Fatalf("watch printed %q, want %s as %s", lines.Text(), id, state)
			}
			return a
		}

		s.wantText(string(expect(before, "pending").Arguments), "9007199254740993")
		after := s.ask(`{"n":2}`)
		expect(after, "pending")
		s.front.Must("approval", "deny", before)
		expect(before, "denied")
		s.back.Restart()
		expect(s.ask(`{"n":3}`), "pending")

		interrupt()
		if code := <-exit; code != 0 {
			s.Errorf("watch exited with %d", code)
		}
	})
}
