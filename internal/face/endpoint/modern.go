package endpoint

import (
	"net/http"
	"slices"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/core/tooldef"
)

var supportedVersions = func() []byte {
	list := []byte("[")
	for _, rev := range slices.Backward(mcp.Revisions) {
		list = mcp.AppendString(mcp.Comma(list), string(rev))
	}
	return append(list, ']')
}()

// namedBy gives, for the methods that have one, the member that Mcp-Name repeats.
var namedBy = map[string]string{mcp.CallTool: "name", "prompts/get": "name", "resources/read": "uri"}

// handleModern serves a message of a revision without sessions.
func (q *request) handleModern(meta mcp.Object) response {
	m := &q.message
	if m.ID == nil || m.Method == "" {
		return accepted
	}
	if refusal := q.checkModern(meta); refusal != nil {
		return *refusal
	}
	switch m.Method {
	case mcp.CallTool:
		return q.callTool(q.http.Context(), mcp.Latest, meta) // Here a disconnect is a cancellation.
	case mcp.Discover:
		return q.result(mcp.Latest, true, append(q.introduction(), mcp.NewMember("supportedVersions", supportedVersions))...)
	case mcp.Listen:
		return q.listen()
	}
	if list, ok := listKeys[m.Method]; ok {
		return q.list(mcp.Latest, list)
	}
	return rpcError(http.StatusNotFound, m.ID, mcp.CodeMethodNotFound, "Method not found")
}

// checkModern makes the checks of the transport's specification, in its order.
func (q *request) checkModern(meta mcp.Object) *response {
	m := &q.message
	refuse := func(code int, message string) *response {
		return new(rpcError(http.StatusBadRequest, m.ID, code, message))
	}
	mirrors := func(header, value string) bool {
		got, ok := tooldef.DecodeHeader(q.header(header))
		return ok && got == value && len(q.http.Header[header]) == 1
	}
	version := meta.String(mcp.MetaRevision)
	switch member, named := namedBy[m.Method]; {
	case version == "" || !mcp.IsObject(meta.Get(mcp.MetaCapabilities)):
		return refuse(mcp.CodeInvalidParams, "_meta must have "+mcp.MetaRevision+" and "+mcp.MetaCapabilities+".")
	case q.header(mcp.HeaderRevision) != version:
		return refuse(mcp.CodeHeaderMismatch, "The MCP-Protocol-Version header is missing, or differs from _meta.")
	case q.header(mcp.HeaderMethod) != m.Method || len(q.http.Header[mcp.HeaderMethod]) != 1:
		return refuse(mcp.CodeHeaderMismatch, "The Mcp-Method header is missing, or differs from the body.")
	case named && !mirrors(mcp.HeaderName, m.Params.String(member)):
		return refuse(mcp.CodeHeaderMismatch, "The Mcp-Name header is missing, or differs from the body.")
	case !mcp.Revision(version).Modern():
		r := refuse(0, "")
		r.Error = mcp.Error{Code: mcp.CodeUnsupportedRevision, Message: "Unsupported protocol version", Data: mcp.Object{
			mcp.NewMember("supported", supportedVersions), mcp.NewMember("requested", meta.Get(mcp.MetaRevision)),
		}.Append(nil)}.JSON()
		return r
	}
	return nil
}

// listen serves subscriptions/listen, until the client or the node leaves.
func (q *request) listen() response {
	m := &q.message
	if !q.out.acceptsEvents {
		return rpcError(http.StatusNotAcceptable, m.ID, mcp.CodeInvalidRequest, "Listening needs Accept: text/event-stream.")
	}
	subscription := mcp.NewMember("_meta", mcp.Object{mcp.NewMember(mcp.MetaSubscription, m.ID)}.Append(nil))
	wanted := string(m.Params.Object("notifications").Get("toolsListChanged")) == "true"
	granted := "{}"
	if wanted {
		granted = `{"toolsListChanged":true}`
	}
	q.watchList(nil,
		func() {
			q.out.notify(mcp.Acknowledged, mcp.Object{mcp.NewMember("notifications", []byte(granted)), subscription})
		},
		func() {
			if wanted {
				q.out.notify(mcp.ToolsListChanged, mcp.Object{subscription})
			}
		})
	return q.result(mcp.Latest, false, subscription)
}
