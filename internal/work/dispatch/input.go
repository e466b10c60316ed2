package dispatch

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// maxRounds bounds how often one call that Toolwicket repeats itself asks for input.
const maxRounds = 10

var (
	inputRequired = mcp.StringMember("resultType", "input_required")

	errCannotAsk = fault.New(fault.Unsupported, "The server needs input that cannot be asked for on this call.").
			Then("The client must declare elicitation, sampling or roots, and an admin must allow the last two for the connector.")
	errNoInput          = fault.New(fault.Refused, "The server asked for input, and the client did not give it.").Then("Make the call again if it is still wanted.")
	errRounds           = fault.New(fault.Unsupported, "The server has asked for input %d times in one call.", maxRounds).Then("Check the server.")
	errChangedMeanwhile = fault.New(fault.Unavailable, "The call was not continued, because its connector or policy has changed meanwhile.").Then("Make it again from the start.")
	errNowAsks          = fault.New(fault.Refused, "The call was not continued, because it now needs a person's yes.").Then("Make it again from the start.")
)

// A client is a call, as its server sees the agent.
type client Call

func (c *client) Notify(method string, params mcp.Object) { c.Client.Notify(method, params) }

func (c *client) Ask(ctx context.Context, method string, params mcp.Object) mcp.Object {
	return c.Client.Ask(ctx, method, question(c.allowed.Connector.Name, c.Revision, method, params))
}

// question returns the params of a server's request as an agent gets them.
func question(asker string, rev mcp.Revision, method string, params mcp.Object) mcp.Object {
	if method != mcp.Elicit {
		return params.Without("includeContext") // To the agent, "this server" would be all of them.
	}
	// The client can only say that Toolwicket asks.
	params = params.With(mcp.StringMember("message", asker+" asks: "+params.String("message")))
	switch {
	case rev.Modern():
		return params.Without("elicitationId")
	case params.String("mode") == "url" && params.Get("elicitationId") == nil:
		return params.With(mcp.StringMember("elicitationId", rand.Text()))
	}
	return params
}

func inputRequest(method string, params mcp.Object) []byte {
	return mcp.Object{mcp.StringMember("method", method), mcp.NewMember("params", params.Append(nil))}.Append(nil)
}

func readInputRequest(raw []byte) (method string, params mcp.Object) {
	request, _ := mcp.ParseObject(raw) // What is no object has no method.
	return request.String("method"), request.Object("params")
}

// canAnswer reports whether a request's client can give all that a result asks for.
func canAnswer(req *upstream.Request, result mcp.Object) bool {
	_, mayAsk := mcp.NamedBy[req.Method]
	return mayAsk && req.Client != nil && !slices.ContainsFunc(result.Object("inputRequests"), func(m mcp.Member) bool {
		return !req.Can.Answers(readInputRequest(m.Value))
	})
}

// follow completes what a server has replied, and reports whether the call is
// to be made again, with the input that the server wanted.
func (d *Dispatcher) follow(ctx context.Context, c *Call, r *Reply) (again bool) {
	switch {
	case c.allowed.Connector == nil:
		relink(&c.Caller, c.entry.Connector, r) // It may be the result of an approved call.
	case r.asks && !c.Revision.Modern():
		return d.gather(ctx, c, r)
	case r.asks:
		d.passOn(c, &c.allowed, r, state{Server: r.Result.Get("requestState"), Parked: c.parked})
	case r.Error != nil:
		d.followError(c, r)
	default:
		relink(&c.Caller, c.entry.Connector, r)
	}
	return false
}

// gather asks a session-era agent for the input that a modern server wants.
func (d *Dispatcher) gather(ctx context.Context, c *Call, r *Reply) (again bool) {
	connector := c.allowed.Connector
	waiting, cancel := context.WithDeadline(ctx, c.Received.Add(connector.Limits.MaxCallTime))
	defer cancel()
	c.rounds++
	params, err := answerAll(waiting, (*client)(c), c.Params, r, c.rounds)
	if err == nil {
		err = d.catchUp(ctx, c) // A person may have taken minutes.
	}
	if err != nil {
		*r, _ = d.errorReply(cmp.Or(ctx.Err(), err))
		return false
	}
	c.newEntry()
	c.Params, c.askedBy, c.allowed.Connector = params, connector.UID, nil
	return true
}

// answerAll closes a reply that asks, and returns params with its state and the client's answers.
func answerAll(ctx context.Context, client upstream.Client, params mcp.Object, r *Reply, round int) (mcp.Object, error) {
	result := r.Result.Clone()
	if r.Close(true); round > maxRounds {
		return nil, errRounds
	}
	responses := result.Object("inputRequests")
	for i := range responses {
		method, asked := readInputRequest(responses[i].Value)
		if responses[i].Value = client.Ask(ctx, method, asked).Get("result"); responses[i].Value == nil {
			return nil, errNoInput
		}
	}
	return withState(params.With(mcp.NewMember("inputResponses", responses.Append(nil))), result.Get("requestState")), nil
}

func withState(params mcp.Object, state []byte) mcp.Object {
	if state == nil {
		return params.Without("requestState")
	}
	return params.With(mcp.NewMember("requestState", state))
}

// passOn hands a modern agent the questions in r, with our state in place of the server's.
func (d *Dispatcher) passOn(c *Call, call *approval.Call, r *Reply, s state) {
	requests := r.Result.Object("inputRequests")
	for i := range requests {
		method, params := readInputRequest(requests[i].Value)
		requests[i].Value = inputRequest(method, question(call.Connector.Name, c.Revision, method, params))
	}
	if requests != nil {
		r.Result = r.Result.With(mcp.NewMember("inputRequests", requests.Append(nil)))
	}
	d.addState(c, call, r, s)
}

// followError bridges the two errors by which a server asks for something.
func (d *Dispatcher) followError(c *Call, r *Reply) {
	e := mcp.ParseError(r.Error)
	data, _ := mcp.ParseObject(e.Data)
	switch connector := c.allowed.Connector; {
	case e.Code == mcp.CodeMissingCapability && c.Revision.Modern():
		// It is relayed only if declaring them would help.
		needed := mcp.ParseCapabilities(data.Get("requiredCapabilities"))
		r.BadRequest = needed&^c.Can != 0 && needed&^connector.MayAskFor() == 0
	case e.Code == mcp.CodeURLElicitation && data != nil:
		var requests mcp.Object
		e.Data = mcp.MapArray(data, "elicitations", func(params mcp.Object) []byte {
			params = question(connector.Name, c.Revision, mcp.Elicit, params)
			requests = append(requests, mcp.NewMember(strconv.Itoa(len(requests)), inputRequest(mcp.Elicit, params)))
			return params.Append(nil)
		}).Append(nil)
		asking := mcp.Object{mcp.NewMember("inputRequests", requests.Append(nil))}
		if r.Error = e.JSON(); c.Revision.Modern() && requests != nil && canAnswer(&c.request, asking) {
			r.Error, r.Result, r.asks = nil, asking, true
			d.addState(c, &c.allowed, r, state{Visits: true})
		}
	}
}
