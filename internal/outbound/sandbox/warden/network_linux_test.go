package warden

import (
	"encoding/json"
	"io"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func FuzzDNS(f *testing.F) {
	route := Route{Host: "desk.example", At: netip.MustParseAddrPort("127.0.1.1:443")}
	for _, name := range []string{"desk.example.", "DESK.Example.", "other.example.", "des\u212a.example.", "."} {
		for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA} {
			query := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}}}
			packet, err := query.Pack()
			if err != nil {
				f.Fatal(err)
			}
			f.Add(packet)
		}
	}
	w := &warden{Plan: Plan{Routes: []Route{route}}, events: json.NewEncoder(io.Discard)}
	f.Fuzz(func(t *testing.T, packet []byte) {
		var query, reply dnsmessage.Message
		raw := w.reply(packet)
		if isQuery := query.Unpack(packet) == nil && !query.Response && len(query.Questions) == 1; isQuery != (raw != nil) {
			t.Fatalf("%q got %q", packet, raw)
		} else if !isQuery {
			return
		}
		q := query.Questions[0]
		if err := reply.Unpack(raw); err != nil || len(raw) > 512 || !reply.Response || reply.ID != query.ID || len(reply.Questions) != 1 ||
			reply.Questions[0].Name.String() != q.Name.String() {
			t.Fatalf("%q got %q: %v", packet, raw, err)
		}
		listed := strings.EqualFold(q.Name.String(), route.Host+".") && int(q.Name.Length) == len(route.Host)+1 // DNS folds only ASCII.
		if listed != (reply.RCode == dnsmessage.RCodeSuccess) || (listed && q.Type == dnsmessage.TypeA) != (len(reply.Answers) > 0) {
			t.Fatalf("%v got %v", q, reply)
		}
		for _, answer := range reply.Answers {
			if a, ok := answer.Body.(*dnsmessage.AResource); !ok || a.A != route.At.Addr().As4() {
				t.Fatalf("%v got %v", q, answer)
			}
		}
	})
}
