// Package upstream is the MCP server behind every measured gateway. It does
// as little as it can, so that the machine's time goes to the gateway.
//
// It speaks the session-era revisions over streamable HTTP on loopback. It is
// a measuring aid, not a conformance reference: it answers on any path, and has
// no batches, GET stream, cancellation, TLS or checks of Origin.
package upstream

import (
	"bufio"
	"net"
	"sync"
	"sync/atomic"

	"github.com/toolwicket/toolwicket/bench/internal/wire"
)

// Options say what a Server lists and how it answers.
type Options struct {
	Tools int  // echo, blob and sleep are always there; fillers make up the rest
	SSE   bool // answer with event streams instead of JSON
}

// A Server is a running upstream.
type Server struct {
	listener net.Listener
	list     []byte
	sse      bool
	sessions sync.Map // session id -> struct{}
	lastBlob atomic.Pointer[blob]

	mu                     sync.Mutex
	sleepers, peakSleepers int
}

// Start serves on a free loopback port until Close.
func Start(opts Options) (*Server, error) {
	list, err := toolList(opts.Tools)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, list: list, sse: opts.SSE}
	go s.accept()
	return s, nil
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// URL returns the server's MCP endpoint.
func (s *Server) URL() string { return "http://" + s.Addr() + "/mcp" }

// Close stops listening. Open connections last until their clients end them.
func (s *Server) Close() { _ = s.listener.Close() }

func (s *Server) accept() {
	defer s.Close() // Better refused than left waiting.
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		go s.serve(conn)
	}
}

func (s *Server) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	r := bufio.NewReaderSize(conn, 16<<10)
	var m wire.Message
	for !m.Close && m.Read(r) == nil {
		out := s.handle(&m).frame(s.sse)
		if _, err := out.WriteTo(conn); err != nil {
			return
		}
	}
}
