package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/catalog"
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/settings"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

// MaxOwnName keeps a tool's own name within what both databases index.
const MaxOwnName = 512

// An Offer is what a server says it is and has, with credentials masked.
type Offer struct {
	Dialect   Dialect
	Name      string
	Announces bool // it says when a list changes
	// Issuer is who issued the OAuth token that was used, if any.
	Issuer  string
	Tools   []*tooldef.Definition
	Prompts []*tooldef.Definition
	// Resources is nil if the server has none.
	Resources *catalog.Resources
	// PromptsUnknown and ResourcesUnknown say that listing those failed.
	PromptsUnknown, ResourcesUnknown bool
	// Skipped says why each part of its lists that cannot be served was left out.
	Skipped []string
}

// Probe lists the server's tools in a session that it opens and ends. It calls none.
func (s *Server) Probe(ctx context.Context, limits *settings.Settings) (*Offer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limits.CheckTimeout, errSilence)
	defer cancel()
	sess := s.newSession(sessionKey{}, limits)
	sess.quiet = true
	defer sess.close()
	if err := sess.open(ctx, true); err != nil {
		return nil, err
	}
	return sess.offer(ctx)
}

func (sess *session) offer(ctx context.Context) (*Offer, error) {
	offer := &Offer{Dialect: Dialect{sess.transport(), sess.revision}, Name: sess.hello.name, Announces: sess.hello.announces}
	l := lister{session: sess, method: mcp.ListTools, key: "tools", optional: !sess.hello.hasTools, add: offer.definitions("tool", tooldef.Parse, &offer.Tools)}
	if err := l.list(ctx); err != nil {
		return nil, fault.From(err)
	}
	offer.listOthers(ctx, sess)
	return offer, nil
}

// A lister drains one of a server's lists.
type lister struct {
	session     *session
	method, key string
	// optional lists are empty if the server does not know the method.
	optional bool
	// add takes an element, and returns how many count against the limit.
	add  func(raw []byte) int
	size int64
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
	answer, err := sess.ask(ctx, l.method, params)
	r, refused := errors.AsType[*refusal](err)
	if err == nil {
		defer answer.Release()
		if refused = answer.Error != nil; refused {
			r = &refusal{rpc: mcp.ParseError(answer.Error)}
			err = &askError{r, fault.New(fault.NotMCP, "%s would not list its %s: %.200q.", origin, l.key, r.rpc.Message).
				Then("Check the server's own log, and that the credential may list %s.", l.key)}
		}
	}
	if refused && r.rpc.Code == mcp.CodeMethodNotFound && l.optional {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if l.size += int64(len(answer.RawResult)); l.size > limits.MaxAnswer {
		return "", settings.Exceeded(fault.TooLarge, "The server's list of "+l.key+" is larger than", "max-answer", settings.Size(limits.MaxAnswer))
	}
	tooMany := settings.Exceeded(fault.TooLarge, "The server has more "+l.key+" than", "max-tools", limits.MaxTools)
	var elements [][]byte
	if answer.Result.Index(l.key) < 0 || answer.Result.Get(l.key) != nil { // Go servers write null for none.
		elements, err = mcp.Elements(answer.Result.Get(l.key))
	}
	if errors.Is(err, mcp.ErrTooManyMembers) {
		return "", tooMany
	} else if err != nil {
		return "", fault.New(fault.NotMCP, "%s answered %s without a list of %s.", origin, l.method, l.key).Then("Check the address.")
	}
	for _, raw := range elements {
		if l.add(raw) > limits.MaxTools {
			return "", tooMany
		}
	}
	return string(answer.Result.Get("nextCursor")), nil
}

// definitions returns an add that parses tools or prompts into a list.
func (o *Offer) definitions(noun string, parse func([]byte) (*tooldef.Definition, error), list *[]*tooldef.Definition) func([]byte) int {
	names := map[string]bool{}
	return func(raw []byte) int {
		switch def, err := parse(raw); {
		case err != nil:
			o.Skipped = append(o.Skipped, "An entry of the list is no "+noun+" with a name.")
		case len(def.Name) > MaxOwnName || strings.ContainsRune(def.Name, 0):
			o.Skipped = append(o.Skipped, fmt.Sprintf("The name %.40q is too long, or holds a NUL.", def.Name))
		case !names[def.Name]:
			names[def.Name], *list = true, append(*list, def)
		}
		return len(*list) + len(o.Skipped)
	}
}

// resources returns an add that collects resources or templates, by the member
// that holds their URI. It leaves out those for which clients discard a list.
func (o *Offer) resources(key string, list *[]catalog.Resource) func([]byte) int {
	uris := map[string]bool{}
	return func(raw []byte) int {
		members, err := mcp.ParseArguments(raw)
		_, named := mcp.String(members.Get("name"))
		switch uri := members.String(key); {
		case err != nil || uri == "" || !named:
			o.Skipped = append(o.Skipped, "An entry of the list is no resource with a URI and a name.")
		case !uris[uri]:
			members = slices.DeleteFunc(members, func(m mcp.Member) bool { return string(m.Value) == "null" })
			uris[uri], *list = true, append(*list, catalog.Resource{URI: uri, Raw: members.Append(nil)})
		}
		return len(*list) + len(o.Skipped)
	}
}

// listOthers adds the prompts and resources that the server declares. Their
// failure is no failure of the probe, since the tools may well work.
func (o *Offer) listOthers(ctx context.Context, sess *session) {
	list := func(method, key string, add func([]byte) int) (failed bool) {
		err := (&lister{session: sess, method: method, key: key, add: add, optional: true}).list(ctx)
		if err != nil {
			o.Skipped = append(o.Skipped, fmt.Sprintf("Its %s could not all be listed: %s", key, fault.From(err).Message))
		}
		return err != nil && (method == mcp.ListPrompts || !fault.Is(err, fault.TooLarge)) // Resources need no list to be read.
	}
	if sess.hello.hasPrompts {
		if o.PromptsUnknown = list(mcp.ListPrompts, "prompts", o.definitions("prompt", tooldef.ParsePrompt, &o.Prompts)); o.PromptsUnknown {
			o.Prompts = nil
		}
	}
	if sess.hello.hasResources {
		var listed, templates []catalog.Resource
		failed := list(mcp.ListTemplates, "resourceTemplates", o.resources("uriTemplate", &templates))
		o.ResourcesUnknown = list(mcp.ListResources, "resources", o.resources("uri", &listed)) || failed
		o.Resources = catalog.NewResources(listed[:min(len(listed), mcp.MaxMembers)], templates[:min(len(templates), mcp.MaxMembers)])
	}
}
