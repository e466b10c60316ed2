// Package notice tells people what needs them, by signed webhook or in Slack.
//
// A notice is queued in the transaction that causes it, so none is lost or sent
// for something that did not happen. Delivery is retried for about a day.
package notice

import (
	"context"
	"crypto/rand"
	jsonv1 "encoding/json"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolwicket/toolwicket/internal/state/change"
	"github.com/toolwicket/toolwicket/internal/state/jobs"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/state/vault"
)

// The types of notice.
const (
	CallWaits     = "approval.pending"
	ToolsChanged  = "connector.changed"
	MarksLapsed   = "connector.marks_lapsed"
	NeedsSignIn   = "connector.needs_sign_in"
	FollowupEnded = "followup.ended"
	Test          = "notice.test"
)

const jobKind = "notice"

// A Notice is the body of a webhook.
type Notice struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      Data      `json:"data"`
}

// Data is what a notice is about.
type Data struct {
	Workspace string `json:"workspace"`
	Text      string `json:"text"`
	Link      string `json:"link"`
	Connector string `json:"connector,omitempty"`
	Approval  string `json:"approval,omitempty"`
	Agent     string `json:"agent,omitempty"`
	Tool      string `json:"tool,omitempty"`
	Run       string `json:"run,omitempty"`
	Verdict   string `json:"verdict,omitempty"`
	// Arguments are there only where the workspace asks for them.
	Arguments jsonv1.RawMessage `json:"arguments,omitzero"`
}

// A Service queues and delivers notices.
type Service struct {
	Changes *change.Writer
	Vault   *vault.Vault
	Jobs    *jobs.Runner
	// Transport returns a workspace's guarded way out.
	Transport func(workspace string) http.RoundTripper
	PublicURL string
}

// Start registers the service's jobs.
func (s *Service) Start() { s.Jobs.Handle(jobKind, 64, s.deliverJob) }

// A delivery is one notice for one channel.
type delivery struct {
	Channel string `json:"channel"`
	Notice  Notice `json:"notice"`
}

var verbatim = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// Send queues a notice for each of its workspace's channels. data.Link is a
// path in the console.
func (s *Service) Send(ctx context.Context, tx *store.Tx, noticeType string, data Data) error {
	channels, err := tx.Channels(ctx, data.Workspace)
	if err != nil {
		return err
	}
	for _, c := range channels {
		id := newID()
		plain, err := json.Marshal(delivery{c.UID, s.notice(noticeType, data)}, verbatim)
		if err != nil {
			return err
		}
		sealed, err := s.Vault.Seal(plain, store.Job{Kind: jobKind, Key: id}.Binding()...)
		if err != nil {
			return err
		}
		if err := s.Jobs.Schedule(ctx, tx, jobKind, id, sealed, store.Now()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) notice(noticeType string, data Data) Notice {
	data.Link = s.PublicURL + data.Link
	return Notice{noticeType, time.Now().UTC().Truncate(time.Millisecond), data}
}

func newID() string { return "msg_" + rand.Text() }
