package load

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"time"

	"github.com/toolwicket/toolwicket/bench/internal/wire"
)

const (
	protocolVersion = "2025-11-25"
	requestTimeout  = 30 * time.Second
)

// An Endpoint is where an agent connects.
type Endpoint struct {
	URL   string // http, with a loopback address and a port
	Token string // sent as a bearer token, unless empty
}

// Call calls one tool in a new session and returns the JSON-RPC answer unchecked.
func (e Endpoint) Call(tool, arguments string) ([]byte, error) {
	c, err := open(e, new(wire.Message))
	if err != nil {
		return nil, err
	}
	defer c.disconnect()
	return c.post(fmt.Appendf(nil,
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments))
}

// client is one MCP session on one keep-alive connection.
type client struct {
	addr string
	head string // the request line and the headers that every request has

	conn net.Conn
	r    *bufio.Reader
	out  []byte
	in   *wire.Message
}

// open starts a session whose answers are read into in.
func open(e Endpoint, in *wire.Message) (*client, error) {
	c, err := newClient(e, in)
	if err != nil {
		return nil, err
	}
	if err := c.handshake(); err != nil {
		c.disconnect()
		return nil, fmt.Errorf("handshake: %w", err)
	}
	return c, nil
}

// openModern returns a client for w's calls that needs no handshake.
func (w Workload) openModern(e Endpoint, in *wire.Message) (*client, error) {
	c, err := newClient(e, in)
	if err != nil {
		return nil, err
	}
	c.addHeader("MCP-Protocol-Version", modernVersion)
	c.addHeader("Mcp-Method", "tools/call")
	c.addHeader("Mcp-Name", w.tool)
	return c, nil
}

// newClient takes only loopback addresses, and resolves no names, so that load
// cannot be aimed at another machine.
func newClient(e Endpoint, in *wire.Message) (*client, error) {
	u, err := url.Parse(e.URL)
	if err != nil || u.Scheme != "http" {
		return nil, fmt.Errorf("%q is not an http:// URL", e.URL)
	}
	if addr, err := netip.ParseAddrPort(u.Host); err != nil || !addr.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address with a port", u.Host)
	}
	c := &client{addr: u.Host, head: "POST " + u.RequestURI() + " HTTP/1.1\r\n", in: in}
	c.addHeader("Host", u.Host)
	c.addHeader("Content-Type", "application/json")
	c.addHeader("Accept", "application/json, text/event-stream")
	if e.Token != "" {
		c.addHeader("Authorization", "Bearer "+e.Token)
	}
	return c, nil
}

func (c *client) addHeader(name, value string) { c.head += name + ": " + value + "\r\n" }

func (c *client) handshake() error {
	answer, err := c.post([]byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` +
		protocolVersion + `","capabilities":{},"clientInfo":{"name":"mcpbench","version":"1"}}}`))
	if err != nil {
		return err
	}
	var res struct {
		Result struct{ ProtocolVersion string }
	}
	err = json.Unmarshal(answer, &res)
	version := res.Result.ProtocolVersion
	if err != nil || version == "" || version > protocolVersion {
		return fmt.Errorf("bad initialize answer: %.200s", answer)
	}
	c.addHeader("MCP-Protocol-Version", version)
	if len(c.in.Session) > 0 {
		c.addHeader("Mcp-Session-Id", string(c.in.Session))
	}
	_, err = c.post([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
	return err
}

// post sends one message and returns the one that answers it, which is valid
// until the next post.
func (c *client) post(body []byte) ([]byte, error) {
	err := c.exchange(body)
	if err != nil || c.in.Close {
		c.disconnect()
	}
	switch {
	case err != nil:
		return nil, err
	case c.in.Status()/100 != 2:
		return nil, fmt.Errorf("%s: %.200s", c.in.Start, c.in.Body.Bytes())
	case c.in.SSE:
		return wire.LastEvent(c.in.Body.Bytes()), nil
	}
	return c.in.Body.Bytes(), nil
}

func (c *client) exchange(body []byte) error {
	if c.conn == nil {
		conn, err := net.DialTimeout("tcp", c.addr, requestTimeout)
		if err != nil {
			return err
		}
		c.conn, c.r = conn, bufio.NewReaderSize(conn, 16<<10)
	}
	if err := c.conn.SetDeadline(time.Now().Add(requestTimeout)); err != nil {
		return err
	}
	c.out = fmt.Appendf(c.out[:0], "%sContent-Length: %d\r\n\r\n%s", c.head, len(body), body)
	if _, err := c.conn.Write(c.out); err != nil {
		return err
	}
	return c.in.Read(c.r)
}

// disconnect closes the connection and leaves the session open.
func (c *client) disconnect() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
