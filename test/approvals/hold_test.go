package approvals

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestYesInTimeAnswersTheSameRequest(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")
		var sent []string
		for _, era := range eras {
			arguments := fmt.Sprintf(`{"era":%q}`, era)
			h := s.hold(s.front.Client(s.token, era), pay, arguments)
			s.wantText(h.notice, `"progressToken":"p"`, s.front.URL+"/w/default/approvals/"+h.id)
			s.wantSent(sent...)

			s.back.Must("approval", "approve", h.id)

			r := h.response()
			if s.wantResult(r, arguments); len(r.Result.Content) != 1 {
				s.Errorf("a result that did not wait has more than the server's words: %s", r.Body)
			}
			for i, notice := range append([]string{h.notice}, r.Notifications...) {
				s.wantText(notice, fmt.Sprintf(`"progress":%d,`, i+1))
			}
			sent = append(sent, arguments)
			s.wantSent(sent...)
		}
	})
}

func TestHoldEndsAsPending(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "100ms")
		h := s.hold(s.agent, pay, `{}`)
		r := h.response()

		id := s.pending(r)
		s.wantText(r.Text(), "pending", id, s.front.URL+"/w/default/approvals/"+id, "repeat the same call", getResult)
		for _, command := range []string{"toolwicket ", "approve", "/api/"} {
			if strings.Contains(r.Body+h.notice, command) {
				s.Errorf("the agent is told of %q: %s %s", command, h.notice, r.Body)
			}
		}
		if got := s.waiting(); !slices.Equal(got, []string{id}) {
			s.Errorf("waiting: %v, want %s", got, id)
		}
		if !slices.Contains(s.agent.ToolNames(), getResult) {
			s.Errorf("the agent is not offered %s", getResult)
		}
		s.wantSent()
	})
}

func TestRunningCallIsJoined(t *testing.T) {
	onEach(t, func(s *site) {
		const arguments = `{"slow":true}`
		id := s.ask(arguments)
		s.approve(id, "running")

		waiters := []*heldCall{s.hold(s.agent, pay, arguments), s.hold(s.atBack(s.token, mcptest.Modern), getResult, byID(id))}
		quitter := s.hold(s.agent, pay, arguments)
		quitter.cancel()
		quitter.response()
		s.release()

		for _, h := range waiters {
			s.wantText(h.notice, "still running", id)
			s.wantResult(h.response(), arguments)
		}
		s.wantSent(arguments)
	})
}

func TestLastWaiterWithdrawsTheCall(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")
		for _, era := range eras {
			first := s.hold(s.front.Client(s.token, mcptest.Legacy), pay, `{}`)
			last := s.hold(s.atBack(s.token, era), pay, `{}`)

			first.cancel()
			if r := first.response(); r.Body != "" {
				s.Errorf("a cancelled request was answered: %s", r.Body)
			}
			if state := s.show(first.id).State; last.id != first.id || state != "pending" {
				s.Fatalf("%s is %s while %s still waits", first.id, state, last.id)
			}
			last.cancel()

			s.await(last.id, "withdrawn")
			s.back.Fails("conflict", "approval", "approve", last.id)
			s.wantFailure(s.agent.Call(getResult, byID(last.id)), "not_run", "cancelled")
		}
		s.wantSent()
	})
}

func TestCancellationFindsTheNodeThatHolds(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")
		h := s.hold(s.agent, pay, `{}`)
		elsewhere := s.atBack(s.token, mcptest.Legacy)
		elsewhere.Session = s.agent.Session

		testenv.Eventually(s, "the withdrawal", func() bool {
			elsewhere.Post(mcptest.Cancellation(h.requestID))
			return s.show(h.id).State == "withdrawn"
		})
	})
}

func TestCallRightAfterACancellationAsksAgain(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")
		c := s.front.Client(s.token, mcptest.Modern)
		for range 40 {
			s.hold(c, pay, `{}`).cancel() // hold fails on any response in place of a notice.
		}
		testenv.Eventually(s, "the last withdrawal", func() bool { return len(s.waiting()) == 0 })
	})
}

func TestDisconnectInASessionCancelsNothing(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")
		h := s.hold(s.agent, pay, `{"n":1}`)
		h.hangUp()

		s.approve(h.id, "done")

		s.wantResult(s.agent.Call(pay, `{"n":1}`), `{"n":1}`)
		s.wantSent(`{"n":1}`)
	})
}

func TestCancellationCountsAfterADisconnect(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")

		s.Log("The client hangs up and then cancels, as the official Go one does.")
		h := s.hold(s.agent, pay, `{"n":1}`)
		h.hangUp()
		if state := s.show(h.id).State; state != "pending" {
			s.Fatalf("the call is %s after a disconnect", state)
		}
		h.cancel()
		s.await(h.id, "withdrawn")

		s.Log("The client hangs up, calls again and cancels that.")
		s.hold(s.agent, pay, `{"n":2}`).hangUp()
		testenv.Eventually(s, "the withdrawal", func() bool {
			h = s.hold(s.agent, pay, `{"n":2}`)
			h.cancel()
			h.response()
			return s.show(h.id).State == "withdrawn"
		})
	})
}

func TestRestartEndsTheHoldAndKeepsTheCall(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")
		h := s.hold(s.front.Client(s.token, mcptest.Modern), pay, `{"n":1}`)

		s.front.Restart()

		s.approve(s.pending(h.response()), "done")
		s.front.Restart()
		s.wantResult(s.agent.Call(pay, `{"n":1}`), `{"n":1}`)
		s.wantSent(`{"n":1}`)
	})
}

func TestStopInMidCallEndsAsUnknown(t *testing.T) {
	onEach(t, func(s *site) {
		const arguments = `{"slow":true}`
		id := s.ask(arguments)
		s.back.Must("approval", "approve", id)
		testenv.Eventually(s, "the call to reach the server", func() bool { return len(s.server.Calls()) > 0 })
		h := s.hold(s.agent, pay, arguments)

		s.front.Restart()
		s.back.Restart()

		s.wantFailure(h.response(), "running", id, "repeat the same call")
		s.await(id, "outcome_unknown")
		s.wantFailure(s.agent.Call(pay, arguments), "outcome_unknown", "may have run")
		s.wantSent(arguments)
	})
}

func TestMaxPendingCountsOneAgentsWaitingCalls(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("max-pending", "3")
		clients := []*mcptest.Client{s.agent, s.atBack(s.newToken(), mcptest.Modern)}

		responses := atOnce(8, func(i int) *mcptest.Response { return clients[i%2].Call(pay, fmt.Sprintf(`{"n":%d}`, i)) })

		var taken []int
		for i, r := range responses {
			if r.Code() == "pending" {
				taken = append(taken, i)
			} else {
				s.wantFailure(r, "too_large", "max-pending (3)")
			}
		}
		if len(taken) != 3 {
			s.Fatalf("%d calls were taken, want 3", len(taken))
		}
		id := s.pending(clients[taken[0]%2].Call(pay, fmt.Sprintf(`{"n":%d}`, taken[0])))
		s.pending(s.front.Client(s.front.AddAgent("other", "--allow", "*"), mcptest.Modern).Call(pay, `{}`))
		s.back.Must("approval", "deny", id)
		s.ask(`{"n":8}`)
	})
}

func TestCallFromTheCommandLineAsks(t *testing.T) {
	onEach(t, func(s *site) {
		call := []string{"call", pay, `{"n":1}`, "--agent", "bot"}
		var result struct {
			Meta map[string]string `json:"_meta"`
		}
		if err := json.Unmarshal([]byte(s.front.Fails("pending", call...)), &result); err != nil {
			s.Fatal(err)
		}
		s.approve(result.Meta["toolwicket/approval"], "done")

		s.wantText(s.front.Must(call...), `paid {"n":1}`, "This call ran at")
		s.front.Fails("pending", call...)
		s.wantSent(`{"n":1}`)
	})
}

func TestCallThatJoinedAWithdrawnRecordRunsOnce(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("approval-hold", "default")
		first := s.hold(s.agent, pay, `{}`)
		s.front.Must("tool", "set", "bank/pay", "--mode", "run")
		second := s.hold(s.front.Client(s.token, mcptest.Legacy), pay, `{}`)

		// As if the cancellation came between the second's finding the record and being counted.
		err := s.front.Services.Approvals.Changes.Store.Write(s.Context(), func(tx *store.Tx) error {
			r, err := tx.LockApproval(s.Context(), first.id)
			if err != nil {
				return err
			}
			r.Waiters.V = r.Waiters.V[:1]
			return tx.SaveApproval(s.Context(), r)
		})
		if err != nil {
			s.Fatal(err)
		}
		first.cancel()

		s.wantResult(second.response(), `{}`)
		s.wantSent(`{}`)
	})
}
