package approvals

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// atOnce runs f n times in parallel.
func atOnce[T any](n int, f func(i int) T) []T {
	results := make([]T, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { results[i] = f(i) })
	}
	wg.Wait()
	return results
}

func TestWhatIsTheSameCall(t *testing.T) {
	const first = `{"to":"é","id":9007199254740993,"share":0.10000000000000001,"x":{"a":[1,2],"b":null}}`
	with := func(old, replacement string) string { return strings.Replace(first, old, replacement, 1) }
	tests := []struct {
		name, tool, arguments string
		same                  bool
	}{
		{"repeated", pay, first, true},
		{"keys in another order", pay, `{"x":{"b":null,"a":[1,2]},"share":0.10000000000000001,"id":9007199254740993,"to":"é"}`, true},
		{"other spacing", pay, with(`,"id":`, " ,\n\t\"id\" : "), true},
		{"other escapes", pay, with(`"to":"é"`, `"\u0074o":"\u00e9"`), true},
		{"an integer that rounds alike", pay, with("993", "992"), false},
		{"a fraction that rounds alike", pay, with("0.10000000000000001", "0.1"), false},
		{"elements in another order", pay, with("1,2", "2,1"), false},
		{"no key in place of null", pay, with(`,"b":null`, ""), false},
		{"another tool", "bank_refund", first, false},
	}
	onEach(t, func(s *site) {
		id, elsewhere := s.ask(first), s.atBack(s.token, mcptest.Modern)
		for _, tt := range tests {
			if same := s.pending(elsewhere.Call(tt.tool, tt.arguments)) == id; same != tt.same {
				s.Errorf("%s: joined is %t", tt.name, same)
			}
		}
		s.approve(id, "done")
		s.wantSent(first)
	})
}

func TestEachAccountHasItsOwnRecord(t *testing.T) {
	onEach(t, func(s *site) {
		alone := s.ask(`{"n":1}`)
		second := mcptest.NewServer(s, mcptest.Options{Tools: []string{payTool, refundTool}})
		s.front.Connect("savings", second.URL, "--provider", "bank")

		named, other := s.ask(`{"account":"bank","n":1}`), s.ask(`{"account":"savings","n":1}`)

		if named != alone || other == alone {
			s.Fatalf("the call was %s, and is %s on its account and %s on another", alone, named, other)
		}
		s.approve(other, "done")
		shown, calls := s.show(other), second.Calls()
		if len(calls) != 1 || string(calls[0].Params.Arguments) != `{"n":1}` || shown.ArgumentsText != `{"n":1}` || shown.Connector != "savings" {
			s.Errorf("the approver saw %s on %s, and its server had %d calls", shown.ArgumentsText, shown.Connector, len(calls))
		}
		s.wantSent()
	})
}

func TestSameCallsAtOnceMakeOneRecord(t *testing.T) {
	onEach(t, func(s *site) {
		clients := []*mcptest.Client{s.agent, s.atBack(s.token, mcptest.Modern)}

		responses := atOnce(12, func(i int) *mcptest.Response { return clients[i%2].Call(pay, `{}`) })

		waiting := s.waiting()
		for _, r := range responses {
			if id := s.pending(r); !slices.Equal(waiting, []string{id}) {
				s.Errorf("a call became %s, and %v wait", id, waiting)
			}
		}
	})
}

var ranAt = regexp.MustCompile(`^This call ran at (\S+), after a person approved it\.$`)

func TestLateResultIsCollectedOnce(t *testing.T) {
	onEach(t, func(s *site) {
		const arguments = `{"n":1}`
		elsewhere := s.atBack(s.token, mcptest.Modern)
		id := s.ask(arguments)
		for _, collect := range []func() *mcptest.Response{
			func() *mcptest.Response { return s.agent.Call(pay, arguments) },
			func() *mcptest.Response { return elsewhere.Call(getResult, byID(id)) },
		} {
			if joined := s.pending(collect()); joined != id {
				s.Fatalf("joined %s, want %s", joined, id)
			}
			s.approve(id, "done")

			r := collect()

			s.wantResult(r, arguments)
			match := ranAt.FindStringSubmatch(r.Result.Content[len(r.Result.Content)-1].Text)
			if want := s.show(id).FinishedAt.Format(time.RFC3339); match == nil || match[1] != want {
				s.Errorf("the result does not end by saying that it ran at %s: %s", want, r.Text())
			}
			delivered := id
			if id = s.ask(arguments); id == delivered {
				s.Fatal("the same call joined a record that was delivered")
			}
			s.wantResult(s.agent.Call(getResult, byID(delivered)), arguments)
		}
		s.wantSent(arguments, arguments)
	})
}

func TestUncollectedResultIsErased(t *testing.T) {
	onEach(t, func(s *site) {
		id := s.ask(`{"n":1}`)
		s.set("approval-expiry", "1s")
		s.approve(id, "done")

		testenv.Eventually(s, "the arguments to be erased", func() bool { return s.show(id).Arguments == nil })

		s.set("approval-expiry", "default")
		s.wantFailure(s.agent.Call(getResult, byID(id)), "expired", "ran at")
		if s.ask(`{"n":1}`) == id {
			s.Error("the same call joined a record that has expired")
		}
	})
}

func TestCallThatWouldNowRunStillJoins(t *testing.T) {
	changes := map[string][]string{
		"mode":              {"tool", "set", "bank/pay", "--mode", "run"},
		"standing approval": {"agent", "set", "bot", "--approve", pay},
		"rule":              {"tool", "rule", "add", "bank/pay", "--run", "true"},
	}
	t.Parallel()
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(s *site) {
				id := s.ask(`{"n":1}`)
				s.front.Must(change...)

				s.wantResult(s.agent.Call(pay, `{"n":2}`), `{"n":2}`)
				joined := []string{s.ask(`{"n":1}`), s.pending(s.atBack(s.token, mcptest.Modern).Call(pay, `{"n":1}`))}
				s.front.Restart()
				if joined = append(joined, s.ask(`{"n":1}`)); !slices.Equal(joined, []string{id, id, id}) {
					s.Fatalf("joined %v, want %s", joined, id)
				}
				s.approve(id, "done")
				s.wantResult(s.agent.Call(pay, `{"n":1}`), `{"n":1}`)
				s.wantSent(`{"n":2}`, `{"n":1}`)

				s.wantResult(s.agent.Call(pay, `{"n":1}`), `{"n":1}`)
				s.wantSent(`{"n":2}`, `{"n":1}`, `{"n":1}`)
			})
		})
	}
}

func TestNoOtherTokenJoinsOrReads(t *testing.T) {
	onEach(t, func(s *site) {
		const unknown = "aaaaaaaaaaaaaaaa"
		id := s.ask(`{"n":1}`)
		s.approve(id, "done")

		for _, token := range []string{s.newToken(), s.front.AddAgent("other", "--allow", "*")} {
			other := s.atBack(token, mcptest.Modern)
			if s.pending(other.Call(pay, `{"n":1}`)) == id {
				s.Error("another token joined the call")
			}
			got := other.Call(getResult, byID(id))
			s.wantFailure(got, "not_found")
			if want := other.Call(getResult, byID(unknown)).Text(); strings.ReplaceAll(got.Text(), id, unknown) != want {
				s.Errorf("another token's call answers %q, and none at all %q", got.Text(), want)
			}
		}
		s.front.Fails("not_found", "call", getResult, byID(id), "--agent", "bot")
		for _, odd := range []string{`{}`, `{"id":7}`, `{"id":"a\u0000b"}`, byID(strings.Repeat("é", 5000))} {
			s.wantFailure(s.agent.Call(getResult, odd), "not_found")
		}
		s.wantResult(s.agent.Call(pay, `{"n":1}`), `{"n":1}`)
	})
}
