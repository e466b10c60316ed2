//go:build unix

package cluster

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

// A relay is the network between one node and its database.
type relay struct {
	url string
	// While deaf it drops notifications, as a pooler in transaction mode does.
	deaf    atomic.Bool
	dropped atomic.Int64

	mu    sync.Mutex
	state relayState
	links []*link
}

type relayState int

const (
	passing relayState = iota
	// silent passes nothing, not even a close, and its links stay so for good.
	silent
	resetting
)

type link struct {
	ends []net.Conn
	dead atomic.Bool
}

func startRelay(t *testing.T, database string) *relay {
	t.Helper()
	listener, address := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t), testenv.Must(url.Parse(database))(t)
	server := address.Host
	address.Host, address.RawQuery = listener.Addr().String(), "sslmode=disable"
	r := &relay{url: address.String()}
	t.Cleanup(func() { _ = listener.Close(); r.set(resetting) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			r.serve(conn, server)
		}
	}()
	return r
}

func (r *relay) set(state relayState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = state
	for _, l := range r.links {
		switch state {
		case silent:
			l.dead.Store(true)
		case resetting:
			l.close()
		}
	}
}

func (r *relay) serve(node net.Conn, server string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := &link{ends: []net.Conn{node}}
	if r.links = append(r.links, l); r.state == silent {
		return
	}
	database, err := net.Dial("tcp", server)
	if err == nil {
		l.ends = append(l.ends, database)
	}
	if err != nil || r.state == resetting {
		l.close()
		return
	}
	data, messages := make([]byte, 32<<10), bufio.NewReader(database)
	go l.carry(database, func() ([]byte, error) {
		n, err := node.Read(data)
		return data[:n], err
	})
	go l.carry(node, func() ([]byte, error) { return r.nextMessage(messages) })
}

// nextMessage reads a type, a length that counts itself, and a body.
func (r *relay) nextMessage(messages *bufio.Reader) ([]byte, error) {
	const notification = 'A'
	head, err := messages.Peek(5)
	if err != nil {
		return nil, err
	}
	message := make([]byte, 1+binary.BigEndian.Uint32(head[1:]))
	if _, err = io.ReadFull(messages, message); message[0] == notification && r.deaf.Load() {
		r.dropped.Add(1)
		return nil, err
	}
	return message, err
}

func (l *link) carry(to net.Conn, next func() ([]byte, error)) {
	for {
		data, err := next()
		if l.dead.Load() {
			return
		}
		if err == nil {
			_, err = to.Write(data)
		}
		if err != nil {
			l.close()
			return
		}
	}
}

func (l *link) close() {
	for _, end := range l.ends {
		_ = end.Close()
	}
}
