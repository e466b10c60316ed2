package warden

import (
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// serveNetwork opens DNS and a listener for each route. Nothing else leads anywhere.
func (w *warden) serveNetwork() error {
	dns, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 53})
	if err != nil {
		return err
	}
	go w.serveDNS(dns)
	for i, route := range w.Routes {
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(route.At))
		if err != nil {
			return err
		}
		go w.serveRoute(listener, uint16(i))
	}
	return nil
}

func (w *warden) serveRoute(listener net.Listener, index uint16) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(100 * time.Millisecond) // It is out of descriptors, until connections end.
			continue
		}
		go func() {
			if stream, err := w.link.Open(); err == nil && binary.Write(stream, binary.BigEndian, index) == nil {
				Join(conn, stream)
			} else {
				_ = conn.Close()
			}
		}()
	}
}

// serveDNS answers from the routes alone. No query leaves the sandbox.
func (w *warden) serveDNS(conn *net.UDPConn) {
	for packet := make([]byte, 1500); ; {
		n, from, err := conn.ReadFromUDPAddrPort(packet)
		if err != nil {
			continue
		}
		if reply := w.reply(packet[:n]); reply != nil {
			_, _ = conn.WriteToUDPAddrPort(reply, from) // The resolver asks again.
		}
	}
}

// reply returns the packet that answers one, or nil if that is no query.
func (w *warden) reply(packet []byte) []byte {
	var query dnsmessage.Message
	if query.Unpack(packet) != nil || query.Response || len(query.Questions) != 1 {
		return nil
	}
	reply, _ := w.answer(query.ID, query.Questions[0]).Pack() // A name that cannot be written gets none.
	return reply
}

func (w *warden) answer(id uint16, q dnsmessage.Question) *dnsmessage.Message {
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: id, Response: true, Authoritative: true, RecursionDesired: true, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	name := strings.Map(lowerASCII, strings.TrimSuffix(q.Name.String(), "."))
	switch i := slices.IndexFunc(w.Routes, func(r Route) bool { return r.Host == name }); {
	case i < 0:
		if reply.RCode = dnsmessage.RCodeNameError; q.Type == dnsmessage.TypeA || q.Type == dnsmessage.TypeAAAA {
			w.tell(Event{Refused: name})
		}
	case q.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: 3600},
			Body:   &dnsmessage.AResource{A: w.Routes[i].At.Addr().As4()},
		}}
	}
	return reply
}

// lowerASCII folds case as DNS does. Unicode would take the kelvin sign for a k.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}
