// Package wire reads just enough HTTP/1.1 and SSE to speak MCP.
//
// The load driver and the upstream use it instead of net/http so that they
// take little CPU from the gateway that they share a machine with.
package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http/httputil"
	"strconv"
)

const maxBody = 64 << 20

var errBodySize = errors.New("bad or oversized HTTP body length")

// A Message is an HTTP/1.1 request or response, reduced to what MCP needs.
// Each Read reuses its buffers.
type Message struct {
	Start   []byte // request line or status line
	Session []byte // Mcp-Session-Id
	SSE     bool   // Content-Type: text/event-stream
	Close   bool   // no further message follows on this connection
	Body    bytes.Buffer
}

// Read replaces m with the next message from r.
func (m *Message) Read(r *bufio.Reader) error {
	line, err := readLine(r)
	if err != nil {
		return err
	}
	m.Start = append(m.Start[:0], line...)
	m.Session, m.SSE = m.Session[:0], false
	m.Close = bytes.Contains(m.Start, []byte("HTTP/1.0"))
	m.Body.Reset()

	length, chunked := -1, false
	for {
		if line, err = readLine(r); err != nil {
			return err
		}
		if len(line) == 0 {
			break
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		switch {
		case is(name, "content-length"):
			if length, err = strconv.Atoi(string(value)); err != nil || length < 0 || length > maxBody {
				return errBodySize
			}
		case is(name, "transfer-encoding"):
			chunked = is(value, "chunked")
		case is(name, "connection"):
			m.Close = is(value, "close")
		case is(name, "content-type"):
			m.SSE = bytes.HasPrefix(value, []byte("text/event-stream"))
		case is(name, "mcp-session-id"):
			m.Session = append(m.Session[:0], value...)
		}
	}

	switch status := m.Status(); {
	case chunked:
		if err := m.readAll(httputil.NewChunkedReader(r)); err != nil {
			return err
		}
		for { // Skip trailers.
			if line, err = readLine(r); err != nil || len(line) == 0 {
				return err
			}
		}
	case length >= 0:
		m.Body.Grow(length)
		buf := m.Body.AvailableBuffer()[:length]
		_, err = io.ReadFull(r, buf)
		m.Body.Write(buf) // Already in place; this only sets the length.
		return err
	case status >= 200 && status != 204: // A response that ends with the connection.
		m.Close = true
		return m.readAll(r)
	}
	return nil
}

func (m *Message) readAll(r io.Reader) error {
	n, err := m.Body.ReadFrom(io.LimitReader(r, maxBody+1))
	if n > maxBody {
		return errBodySize
	}
	return err
}

// Status returns the status code of a response, or 0 for a request.
func (m *Message) Status() int {
	if len(m.Start) < 12 || !bytes.HasPrefix(m.Start, []byte("HTTP/1.")) {
		return 0
	}
	code, _ := strconv.Atoi(string(m.Start[9:12]))
	return code
}

func readLine(r *bufio.Reader) ([]byte, error) {
	line, err := r.ReadSlice('\n')
	return bytes.TrimRight(line, "\r\n"), err
}

func is(b []byte, s string) bool {
	return len(b) == len(s) && bytes.EqualFold(b, []byte(s))
}
