package dispatch

import (
	"encoding/base64"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// stateLife leaves a person time to fill in a form, or to visit a page.
const stateLife = time.Hour

var stateEncoding = base64.RawURLEncoding.Strict()

// A state is what a modern agent carries, sealed, from one round of a call to the next.
type state struct {
	Expires int64 `json:"expires"`
	// Server is the server's own requestState, as JSON.
	Server []byte `json:"server,omitempty"`
	// Parked is where a session-era server's call waits for the answer.
	Parked string `json:"parked,omitempty"`
	// Approval is the record of a call that is parked after a yes.
	Approval string `json:"approval,omitempty"`
	// Visits says that a session-era server refused the call until a person has visited some pages.
	Visits bool `json:"visits,omitzero"`
}

// binding ties a state to its call, so that it opens for no other token, account or arguments.
func (c *Call) binding(call *approval.Call) []string {
	arguments, err := tooldef.CanonicalArguments(call.Arguments)
	if err != nil {
		arguments = call.Arguments
	}
	connector := call.Connector
	return []string{"request state", c.Caller.TokenID, connector.UID, connector.Origin, connector.GrantFor(&c.Caller), c.Method, c.own, string(arguments)}
}

// addState makes s the requestState of a reply that asks for input.
func (d *Dispatcher) addState(c *Call, call *approval.Call, r *Reply, s state) {
	s.Expires = time.Now().Add(stateLife).Unix()
	sealed, err := json.Marshal(s)
	if err == nil {
		sealed, err = d.Vault.Seal(sealed, c.binding(call)...)
	}
	if err != nil {
		r.Close(false)
		*r, _ = d.errorReply(err)
		return
	}
	r.Result = r.Result.With(mcp.StringMember("requestState", stateEncoding.EncodeToString(sealed)))
}

func (d *Dispatcher) openState(c *Call, call *approval.Call) (s state, valid bool) {
	plain, err := stateEncoding.DecodeString(c.State)
	if err == nil {
		plain, err = d.Vault.Unseal(plain, c.binding(call)...)
	}
	valid = err == nil && json.Unmarshal(plain, &s) == nil && time.Now().Unix() < s.Expires
	return s, valid
}

// resume takes up the state that a call has brought, or returns the reply that refuses it.
func (d *Dispatcher) resume(c *Call, call *approval.Call) *Reply {
	s, valid := d.openState(c, call)
	switch {
	case !valid:
		e := mcp.Error{Code: mcp.CodeInvalidParams, Message: "Toolwicket did not issue this requestState for this call, or it has expired."}
		return new(d.refuse(c, refusal(fault.Invalid), Reply{Error: e.JSON()}))
	case s.Visits:
		if slices.ContainsFunc(c.Params.Object("inputResponses"), declined) {
			return new(d.invalid(c, errNoInput))
		}
		c.request.Params = c.request.Params.Without("inputResponses")
	default:
		c.parked, c.request.Params = s.Parked, withState(c.request.Params, s.Server)
	}
	return nil
}

func declined(response mcp.Member) bool {
	members, _ := mcp.ParseObject(response.Value)
	return members.String("action") != "accept"
}
