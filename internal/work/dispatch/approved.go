package dispatch

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/policy"
	"github.com/toolwicket/toolwicket/internal/outbound/upstream"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/events"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/work/approval"
)

// verdictApproved is the decision in the audit entry of a call that a yes has sent.
const verdictApproved = "approved"

// SendApproved is the [approval.Sender]. Only the tool and the arguments are
// sent, since they are all that the approver saw. The server's questions go to
// the request that waits for the call, and every round is made here, so one yes
// stays one run.
func (d *Dispatcher) SendApproved(ctx context.Context, call *approval.Call, r *store.Approval) (response []byte, outcome string) {
	limits, req := call.Connector.Limits, &upstream.Request{Approved: true}
	if r.Attendant != "" {
		req.Client, req.Can = &attendant{d.Bus, r.Attendant}, r.Can&call.Connector.MayAskFor()
	}
	waiting, cancel := context.WithTimeout(ctx, limits.ApprovedCallTimeout)
	defer cancel()
	for round := 1; ; round++ {
		entry := newEntry(call.Caller, r.Tool)
		entry.Connector, entry.Decision, entry.Reason = r.Connector, verdictApproved, string(call.Decision.Reason)
		reply, outcome := d.forward(ctx, call, req, limits, &entry, audit.Detail{Approval: r.ID, Approver: r.Approver}, time.Now())
		if reply.asks {
			var err error
			if req.Params, err = answerAll(waiting, req.Client, nil, &reply, round); err == nil {
				if d.stillAllowed(call) {
					continue
				}
				err = errChangedMeanwhile
			}
			reply, outcome = d.errorReply(err)
		}
		response = reply.AppendResponse(nil)
		reply.Close(true)
		return response, outcome
	}
}

// stillAllowed reports whether an approved call may have another round.
func (d *Dispatcher) stillAllowed(call *approval.Call) bool {
	snap, was := d.Snapshots.Current(), call.Caller
	caller, valid := snap.Caller(was.Agent.UID, was.TokenID, was.Unattended, time.Now())
	connector := snap.ConnectorByUID(call.Connector.UID)
	if !valid || !connector.SameServer(call.Connector) || connector.Tool(call.Tool.Own) == nil {
		return false
	}
	verdict := policy.Decide(caller.Policy(), connector.Tool(call.Tool.Own), call.Arguments).Verdict
	return verdict == policy.Runs || verdict == policy.Asks
}

// An attendant is the request that waits for an approved call, on any node.
type attendant struct {
	bus     *events.Bus
	address string
}

func (*attendant) Notify(string, mcp.Object) {}

// Ask repeats its question until a request brings the answer.
func (a *attendant) Ask(ctx context.Context, method string, params mcp.Object) mcp.Object {
	for {
		letter := a.askOnce(ctx, inputRequest(method, params))
		if letter == nil {
			return nil
		}
		if a.address = letter.String("from"); len(letter) > 1 {
			return letter.Without("from")
		}
	}
}

func (a *attendant) askOnce(ctx context.Context, request []byte) mcp.Object {
	address := "parked/" + rand.Text()
	box, closeBox := a.bus.Open(address)
	defer closeBox()
	if !a.bus.Send(ctx, a.address, mcp.Object{mcp.StringMember("at", address), mcp.NewMember(inputKey, request)}.Append(nil)) {
		return nil
	}
	// Nothing comes if its hold has ended. An answer through another node may overtake the receipt.
	raw, _ := next(ctx, box, letterTime)
	if string(raw) == string(letterTaken) {
		raw, _ = box.Next(ctx)
	}
	letter, _ := mcp.ParseObject(raw) // Without a letter there are no members.
	return letter
}

// attendApproved waits on a record, and has the agent answer its server's
// questions. For a modern agent that ends the request, with the reply that asks.
func (d *Dispatcher) attendApproved(ctx context.Context, c *Call, call *approval.Call, id string, w approval.Waiter) (_ *approval.Response, asking *Reply, _ error) {
	if c.Can == 0 && c.parked == "" || call.Connector == nil {
		response, err := d.Approvals.Wait(ctx, id, w)
		return response, nil, err
	}
	w.Attendant, w.Can = "attending/"+rand.Text(), c.Can
	box, closeBox := d.Bus.Open(w.Attendant)
	defer closeBox()
	if c.parked != "" {
		d.Bus.Send(ctx, c.parked, c.answerLetter(w.Attendant)) // If it comes too late, the record says what happened.
	}
	for {
		asked, response, err := d.waitUntilAsked(ctx, id, w, box)
		if asked == nil {
			return response, nil, err
		}
		at := asked.String("at")
		if d.Bus.Send(ctx, at, []byte{letterTaken}); c.Revision.Modern() {
			reply := askingReply(asked)
			d.passOn(c, call, &reply, state{Parked: at, Approval: id})
			return nil, &reply, nil
		}
		method, params := readInputRequest(asked.Get(inputKey))
		waiting, cancel := context.WithTimeout(ctx, call.Connector.Limits.ApprovedCallTimeout)
		answer := c.Client.Ask(waiting, method, question(call.Connector.Name, c.Revision, method, params))
		if cancel(); answer == nil {
			d.Bus.Send(context.WithoutCancel(ctx), at, []byte("null"))
		} else {
			d.Bus.Send(context.WithoutCancel(ctx), at, answer.With(mcp.StringMember("from", w.Attendant)).Append(nil))
		}
		w.Received = time.Now()
	}
}

// waitUntilAsked is [approval.Desk.Wait], cut short by a question.
func (d *Dispatcher) waitUntilAsked(ctx context.Context, id string, w approval.Waiter, box *events.Mailbox) (asked mcp.Object, _ *approval.Response, _ error) {
	waiting, cancel := context.WithCancel(ctx)
	letters := make(chan []byte)
	go func() {
		letter, _ := box.Next(waiting)
		cancel()
		letters <- letter
	}()
	response, err := d.Approvals.Wait(waiting, id, w)
	cancel()
	if letter := <-letters; err != nil && ctx.Err() == nil {
		asked, _ = mcp.ParseObject(letter) // Without a letter there are no members.
	}
	return asked, response, err
}
