package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

// maxOwnName keeps a tool's own name within what both databases index.
const maxOwnName = 512

// An Offer is what a server says it is and has, with credentials masked.
type Offer struct {
	Dialect   Dialect
	Name      string
	Announces bool // it says when its tools change
	// Issuer is who issued the OAuth token that was used, if any.
	Issuer string
	Tools  []*tooldef.Definition
	// Skipped says why each element of its list that is no tool was left out.
	Skipped []string
}

// Probe lists the server's tools in a session that it opens and ends. It calls none.
func (s *Server) Probe(ctx context.Context, limits *settings.Settings) (*Offer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limits.CheckTimeout, errSilence)
	defer cancel()
	sess := s.newSession("", limits)
	sess.quiet = true
	defer sess.close()
	if err := sess.open(ctx, true); err != nil {
		return nil, err
	}
	return sess.offer(ctx)
}

func (sess *session) offer(ctx context.Context) (*Offer, error) {
	offer := &Offer{Dialect: Dialect{sess.transport(), sess.revision}, Name: sess.hello.name, Announces: sess.hello.announces}
	l := lister{session: sess, offer: offer, names: map[string]bool{}}
	if err := l.list(ctx); err != nil {
		return nil, fault.From(err)
	}
	return offer, nil
}

type lister struct {
	session *session
	offer   *Offer
	names   map[string]bool
	size    int64
}

// list follows each distinct cursor once. Only an absent one ends the list for
// certain: "" is the end to some servers and a real cursor to others.
func (l *lister) list(ctx context.Context) error {
	limits := l.session.limits
	followed := map[string]bool{}
	var params mcp.Object
	for {
		cursor, err := l.page(ctx, params)
		if params != nil && string(params[0].Value) == `""` && rejected(err) {
			return nil
		}
		if err != nil || cursor == "" || followed[cursor] {
			return err
		}
		if followed[cursor] = true; len(followed) > limits.MaxTools {
			return settings.Exceeded(fault.TooLarge, "The server's list has more pages than", "max-tools", limits.MaxTools)
		}
		params = mcp.Object{mcp.NewMember("cursor", []byte(cursor))}
	}
}

// rejected reports whether the server answered and said no, as opposed to failing.
func rejected(err error) bool {
	r, refused := errors.AsType[*refusal](err)
	return refused && (r.wantsAnotherDialect() || r.status >= http.StatusInternalServerError && r.rpc.Code != 0)
}

// page reads one page and returns the next cursor as JSON, or "".
func (l *lister) page(ctx context.Context, params mcp.Object) (string, error) {
	sess, limits := l.session, l.session.limits
	origin := sess.server.endpoint.origin
	answer, err := sess.ask(ctx, mcp.ListTools, params)
	r, refused := errors.AsType[*refusal](err)
	if err == nil {
		defer answer.Release()
		if refused = answer.Error != nil; refused {
			r = &refusal{rpc: mcp.ParseError(answer.Error)}
			err = &askError{r, fault.New(fault.NotMCP, "%s would not list its tools: %.200q.", origin, r.rpc.Message).
				Then("Check the server's own log, and that the credential may list tools.")}
		}
	}
	if refused && r.rpc.Code == mcp.CodeMethodNotFound && !sess.hello.hasTools {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if l.size += int64(len(answer.RawResult)); l.size > limits.MaxAnswer {
		return "", settings.Exceeded(fault.TooLarge, "The server's list of tools is larger than", "max-answer", settings.Size(limits.MaxAnswer))
	}
	tooMany := settings.Exceeded(fault.TooLarge, "The server has more tools than", "max-tools", limits.MaxTools)
	var elements [][]byte
	if answer.Result.Index("tools") < 0 || answer.Result.Get("tools") != nil { // Go servers write null for none.
		elements, err = mcp.Elements(answer.Result.Get("tools"))
	}
	if errors.Is(err, mcp.ErrTooManyMembers) {
		return "", tooMany
	} else if err != nil {
		return "", fault.New(fault.NotMCP, "%s answered tools/list without a list of tools.", origin).Then("Check the address.")
	}
	for _, raw := range elements {
		if l.add(raw); len(l.offer.Tools)+len(l.offer.Skipped) > limits.MaxTools {
			return "", tooMany
		}
	}
	return string(answer.Result.Get("nextCursor")), nil
}

func (l *lister) add(raw []byte) {
	switch def, err := tooldef.Parse(raw); {
	case err != nil:
		l.offer.Skipped = append(l.offer.Skipped, "An entry of the list is no tool with a name.")
	case len(def.Name) > maxOwnName || strings.ContainsRune(def.Name, 0):
		l.offer.Skipped = append(l.offer.Skipped, fmt.Sprintf("The name %.40q is too long, or holds a NUL.", def.Name))
	case !l.names[def.Name]:
		l.names[def.Name], l.offer.Tools = true, append(l.offer.Tools, def)
	}
}
