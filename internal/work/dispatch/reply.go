package dispatch

import (
	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/audit"
)

// A Reply is a result, a JSON-RPC error, or nothing for a cancelled call.
type Reply struct {
	Result mcp.Object
	// Raw is Result as the server wrote it, if it needed no change.
	Raw   []byte
	Error []byte
	// BadRequest marks an error that the protocol sends with HTTP status 400.
	BadRequest bool
	// Unknown marks the error for a tool that the caller does not have.
	Unknown   bool
	Cancelled bool

	answer  *upstream.Answer
	failure *fault.Failure
	finish  func(delivered bool)
}

// NeedsReceipt reports whether it matters to Close if the reply was delivered.
func (r *Reply) NeedsReceipt() bool { return r.finish != nil }

// Close frees the reply's memory.
func (r *Reply) Close(delivered bool) {
	if r.answer != nil {
		r.answer.Release()
	}
	if r.finish != nil {
		r.finish(delivered)
	}
}

// AppendResponse appends the reply as a response without version or id.
func (r *Reply) AppendResponse(dst []byte) []byte {
	if r.Error != nil {
		return append(append(append(dst, `{"error":`...), r.Error...), '}')
	}
	return append(r.Result.Append(append(dst, `{"result":`...)), '}')
}

func failureReply(f *fault.Failure) Reply { return Reply{Result: mcp.FailureResult(f), failure: f} }

// answerReply passes a server's answer on, unless an agent could not act on it.
func answerReply(a *upstream.Answer) (_ Reply, outcome string) {
	var f *fault.Failure
	switch resultType := a.Result.Get("resultType"); {
	case a.Error != nil:
		return Reply{Error: a.Error, answer: a}, audit.ServerError
	case !mcp.IsObject(a.RawResult):
		f = fault.New(fault.OutcomeUnknown, "The call was sent, but the server's result is not an object.").Then("It may have run: look before repeating it.")
	case !a.Modern || resultType == nil || string(resultType) == `"complete"`:
		if outcome = audit.OK; string(a.Result.Get("isError")) == "true" {
			outcome = audit.ToolError
		}
		return Reply{Result: a.Result, Raw: a.RawResult, answer: a}, outcome
	case string(resultType) == `"input_required"`:
		f = fault.New(fault.Unsupported, "The server asks for more input (elicitation, sampling or roots), which Toolwicket does not relay.").
			Then("Give what it needs in the arguments, if the tool allows that.")
	default:
		f = fault.New(fault.Unsupported, "The server answered with a kind of result that Toolwicket does not know: %.60s.", resultType).
			Then("The call may have run: look before repeating it.")
	}
	a.Release()
	return failureReply(f), string(f.Code)
}

// suit makes the reply one that a client of rev can take.
func (r *Reply) suit(rev mcp.Revision) {
	if r.Cancelled {
		return
	}
	if r.Error != nil {
		e := mcp.ParseError(r.Error)
		switch {
		case e.Code == mcp.CodeMissingCapability, e.Code == mcp.CodeURLElicitation && rev.Modern():
			r.Error, r.Result = nil, mcp.FailureResult(fault.New(fault.Unsupported, "The server needs something from the client that Toolwicket does not relay.").
				Then("It says: %.500q", e.Message))
		case e.Code == mcp.CodeResourceNotFound && rev.Modern():
			e.Code = mcp.CodeInvalidParams
			r.Error = e.JSON()
		case e.Code == 0 && !mcp.IsObject(r.Error):
			r.Error = mcp.Error{Code: mcp.CodeInternal, Message: "The server failed.", Data: r.Error}.JSON()
		}
		if r.Error != nil {
			return
		}
	}
	suited := mcp.ForRevision(mcp.Downgrade(r.Result, rev), rev)
	if len(suited) != len(r.Result) || len(suited) > 0 && &suited[0] != &r.Result[0] {
		r.Result, r.Raw = suited, nil
	}
}
