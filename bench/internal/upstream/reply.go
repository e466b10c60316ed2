package upstream

import (
	"fmt"
	"net"
	"net/http"
	"slices"
)

// JSON-RPC error codes.
const (
	invalidRequest = -32600
	methodNotFound = -32601
	invalidParams  = -32602
)

const event = "event: message\ndata: "

// reply keeps its body in parts so that large constant ones are not copied.
type reply struct {
	status int
	header string
	events []byte // sent before the body, which makes it a stream
	body   [][]byte
}

// frame renders rep as an HTTP response.
func (rep reply) frame(sse bool) net.Buffers {
	size := 0
	for _, part := range rep.body {
		size += len(part)
	}
	head := fmt.Appendf(make([]byte, 0, 192), "HTTP/1.1 %d %s\r\n%s", rep.status, http.StatusText(rep.status), rep.header)
	var tail []byte
	switch {
	case size == 0:
		head = append(head, "Content-Length: 0\r\n\r\n"...)
	case sse && rep.status == http.StatusOK || rep.events != nil:
		head = fmt.Appendf(head, "Content-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s%s",
			len(rep.events)+len(event)+size+2, rep.events, event)
		tail = []byte("\n\n\r\n0\r\n\r\n")
	default:
		head = fmt.Appendf(head, "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n", size)
	}
	return slices.Concat([][]byte{head}, rep.body, [][]byte{tail})
}

func result(id []byte, parts ...[]byte) reply {
	head := slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`))
	return reply{status: http.StatusOK, body: slices.Concat([][]byte{head}, parts, [][]byte{[]byte("}")})}
}

// textResult returns a tool result whose text is start+rest, both already escaped.
func textResult(id, start, rest []byte) reply {
	return result(id, []byte(`{"content":[{"type":"text","text":"`), start, rest, []byte(`"}]}`))
}

func failure(status int, id []byte, code int, text string) reply {
	if id == nil {
		id = []byte("null")
	}
	return reply{status: status, body: [][]byte{
		fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, text)}}
}
