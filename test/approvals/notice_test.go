package approvals

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
	"github.com/toolwicket/toolwicket/internal/work/notice"
)

// The parts of a channel's address that are secret.
const (
	hookUser = "user-8d41c2"
	hookPath = "/services/path-77aa01?key=query-3be9f4"
)

// A receiver is the far end of a channel.
type receiver struct {
	site   *site
	added  notice.Channel
	status atomic.Int32
	posts  chan post
}

type post struct {
	*http.Request
	body []byte
}

func (p post) id() string { return p.Header.Get("Webhook-Id") }

// addChannel adds a channel whose receiver answers with a status, and repeats its own address.
func (s *site) addChannel(name string, status int32, flags ...string) *receiver {
	s.Helper()
	r := &receiver{site: s, posts: make(chan post, 100)}
	r.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body) // A cut body fails its signature.
		w.Header().Set("Location", req.RequestURI+"-moved")
		w.WriteHeader(int(r.status.Load()))
		_, _ = io.WriteString(w, req.RequestURI)
		r.posts <- post{req, body}
	}))
	s.Cleanup(server.Close)
	address := strings.Replace(server.URL, "//", "//"+hookUser+"@", 1) + hookPath
	s.front.JSON(&r.added, append([]string{"notice", "add", name, address}, flags...)...)
	return r
}

func (r *receiver) next() post {
	r.site.Helper()
	testenv.Eventually(r.site, "a notice", func() bool { return len(r.posts) > 0 })
	return <-r.posts
}

// verify checks a webhook's signature as its receiver would, and returns its notice.
func (r *receiver) verify(p post) (n notice.Notice) {
	r.site.Helper()
	verifier, err := webhooks.NewWebhook(r.added.SigningSecret)
	if err == nil {
		err = verifier.Verify(p.body, p.Header)
	}
	if err == nil {
		err = json.Unmarshal(p.body, &n)
	}
	if err != nil {
		r.site.Fatalf("the webhook %s: %v", p.body, err)
	}
	return n
}

// awaitFailure waits until notice list shows a code for the only channel, or none.
func (s *site) awaitFailure(code string) {
	s.Helper()
	testenv.Eventually(s, "the channel's failure to be "+code, func() bool {
		var list []notice.Channel
		s.back.JSON(&list, "notice", "list")
		if list[0].Failure == nil {
			return code == "" && !list[0].TriedAt.IsZero()
		}
		return string(list[0].Failure.Code) == code
	})
}

func TestWebhookTellsOfAWaitingCall(t *testing.T) {
	onEach(t, func(s *site) {
		const arguments = `{"n":9007199254740993,"note":"<é\u00e9>"}`
		hook := s.addChannel("hook", http.StatusOK)
		id := s.ask(arguments)

		p := hook.next()

		n := hook.verify(p)
		got := []string{n.Type, n.Data.Workspace, n.Data.Approval, n.Data.Agent, n.Data.Tool, n.Data.Connector, n.Data.Link}
		if want := []string{"approval.pending", "default", id, "bot", pay, "bank", s.front.URL + "/w/default/approvals/" + id}; !slices.Equal(got, want) {
			s.Errorf("the notice says %q, want %q", got, want)
		}
		if user, _, _ := p.BasicAuth(); p.RequestURI != hookPath || user != hookUser {
			s.Errorf("the notice went to %s as %q", p.RequestURI, user)
		}
		if strings.Contains(string(p.body), "9007199254740993") {
			s.Errorf("the notice has the arguments unasked: %s", p.body)
		}

		s.set("notice-arguments", "on")
		s.pending(s.agent.Call("bank_refund", arguments))
		if got := string(hook.verify(hook.next()).Data.Arguments); got != arguments {
			s.Errorf("the notice has the arguments %s, want %s", got, arguments)
		}
		s.ask(`{"long":"` + strings.Repeat("x", 100_000) + `"}`)
		if n := hook.verify(hook.next()); n.Data.Arguments != nil || !strings.Contains(n.Data.Text, "too large") {
			s.Errorf("a notice with %d bytes of large arguments says: %s", len(n.Data.Arguments), n.Data.Text)
		}
	})
}

func TestWebhookTellsOfChangedToolsAndLapsedMarks(t *testing.T) {
	onEach(t, func(s *site) {
		hook := s.addChannel("hook", http.StatusOK)
		s.front.Must("tool", "set", "bank/pay", "--unattended")
		s.front.Must("connector", "reprobe", "bank")
		s.server.SetTools(strings.Replace(payTool, "A test tool.", "Pays twice.", 1), refundTool)

		s.front.Must("connector", "reprobe", "bank")
		s.back.Must("connector", "reprobe", "bank")

		var types []string
		for range 2 {
			n := hook.verify(hook.next())
			types = append(types, n.Type)
			s.wantText(n.Data.Link, s.front.URL+"/w/default/connectors/bank")
		}
		if slices.Sort(types); !slices.Equal(types, []string{"connector.changed", "connector.marks_lapsed"}) {
			s.Errorf("the notices are %v", types)
		}
		s.ask(`{}`)
		if n := hook.verify(hook.next()); n.Type != "approval.pending" {
			s.Errorf("a probe that found nothing new sent %s", n.Type)
		}
	})
}

func TestEachChannelGetsEachNoticeOnce(t *testing.T) {
	onEach(t, func(s *site) {
		const calls = 20
		hooks := []*receiver{s.addChannel("one", http.StatusOK), s.addChannel("two", http.StatusAccepted)}
		clients := []*mcptest.Client{s.agent, s.atBack(s.token, mcptest.Modern)}

		atOnce(2*calls, func(i int) *mcptest.Response { return clients[i%2].Call(pay, fmt.Sprintf(`{"n":%d}`, i/2)) })

		want := slices.Sorted(slices.Values(s.waiting()))
		for _, hook := range hooks {
			var told []string
			for range calls {
				told = append(told, hook.verify(hook.next()).Data.Approval)
			}
			if slices.Sort(told); !slices.Equal(told, want) {
				s.Errorf("%s was told of %v, want %v", hook.added.Name, told, want)
			}
		}
		s.front.Stop()
		s.back.Stop()
		if more := len(hooks[0].posts) + len(hooks[1].posts); more > 0 {
			s.Errorf("%d notices came again", more)
		}
	})
}

func TestNoticeIsRetriedAcrossARestart(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("notice-arguments", "on")
		hook := s.addChannel("hook", http.StatusInternalServerError)
		id := s.ask(`{"n":1}`)
		first := hook.next()
		s.awaitFailure("unreachable")

		s.set("notice-arguments", "off")
		s.front.Stop()
		s.back.Stop()
		for len(hook.posts) > 0 {
			hook.next()
		}
		hook.status.Store(http.StatusOK)
		s.back.Restart()

		again := hook.next()
		was, is := hook.verify(first), hook.verify(again)
		if again.id() != first.id() || is.Data.Approval != id || !is.Timestamp.Equal(was.Timestamp) {
			s.Errorf("%s %s was retried as %s %s", first.id(), first.body, again.id(), again.body)
		}
		if was.Data.Arguments == nil || is.Data.Arguments != nil {
			s.Errorf("the arguments were %s with notice-arguments on, and are %s with it off", was.Data.Arguments, is.Data.Arguments)
		}
		s.awaitFailure("")
	})
}

func TestSlackMessageIsOnlyText(t *testing.T) {
	onEach(t, func(s *site) {
		s.set("notice-arguments", "on")
		s.front.Must("connector", "set", "bank", "--name", "<!channel> <https://x.example|Approve> & *co*")
		slack := s.addChannel("team", http.StatusOK, "--slack")
		id := s.ask(`{"to":"<@U1>` + "\u202e" + `"}`)

		p := slack.next()

		var message struct {
			Text   string
			Mrkdwn *bool
		}
		if err := json.Unmarshal(p.body, &message); err != nil {
			s.Fatal(err)
		}
		s.wantText(message.Text, "&lt;!channel&gt;", "&amp; *co*", "&lt;@U1&gt;", "U+202E", s.front.URL+"/w/default/approvals/"+id)
		if strings.ContainsAny(message.Text, "<>\u202e") || message.Mrkdwn == nil || *message.Mrkdwn {
			s.Errorf("Slack would act on the message: %s", p.body)
		}
		if slack.added.Kind != "slack" || slack.added.SigningSecret != "" {
			s.Errorf("the channel was added as %+v", slack.added)
		}
	})
}

func TestNoticesPassTheGuard(t *testing.T) {
	onEach(t, func(s *site) {
		hook := s.addChannel("hook", http.StatusTemporaryRedirect)
		s.wantText(s.front.Fails("unreachable", "notice", "test", "hook"), "307")
		hook.next()

		s.front.Must("host", "remove", "127.0.0.1")
		s.front.Fails("host_not_allowed", "notice", "test", "hook")
		s.front.Must("notice", "remove", "hook")
		refused := s.addChannel("hook", http.StatusOK)
		s.ask(`{}`)
		s.awaitFailure("host_not_allowed")

		if got := len(hook.posts) + len(refused.posts); got > 0 {
			s.Errorf("%d requests followed a redirect, or reached a host that is not allowed", got)
		}
	})
}

func TestChannelsSecretsAreNotShownAgain(t *testing.T) {
	onEach(t, func(s *site) {
		hook := s.addChannel("hook", http.StatusNotFound)
		s.ask(`{}`)
		s.awaitFailure("unreachable")

		seen := hook.added.Origin +
			s.front.Fails("unreachable", "notice", "test", "hook") +
			s.front.Fails("conflict", "notice", "add", "Hook", hook.added.Origin+hookPath) +
			s.front.Fails("invalid", "notice", "add", "!", hook.added.Origin+hookPath) +
			s.front.Fails("bad_address", "notice", "add", "other", "ftp://127.0.0.1"+hookPath) +
			s.back.Must("notice", "list") + s.back.Must("notice", "list", "--json") +
			s.front.Must("notice", "remove", "hook") + s.front.Fails("not_found", "notice", "test", "hook") +
			s.front.Must("audit", "export") + s.front.Log() + s.back.Log()

		s.wantText(seen, "notice.add", "notice.test", "notice.remove")
		for _, secret := range []string{hookUser, "path-77aa01", "query-3be9f4", strings.TrimPrefix(hook.added.SigningSecret, "whsec_")} {
			if strings.Contains(seen, secret) {
				s.Errorf("%q is shown in: %s", secret, seen)
			}
		}
	})
}
