package ticket

import (
	"strings"
	"testing"
	"time"
)

func TestATicketOpensOnlyAsItWasMade(t *testing.T) {
	now, key := time.Now(), [32]byte{1}
	kind := NewKind(key, "a_", "https://one.example/mcp")
	made := kind.Seal([]byte("content"), now.Add(time.Minute))
	tests := []struct {
		name   string
		kind   *Kind
		ticket string
		at     time.Time
		want   string
	}{
		{"as made", kind, made, now, "content"},
		{"without an expiry", kind, kind.Seal([]byte("lasting"), time.Time{}), now.AddDate(100, 0, 0), "lasting"},
		{"expired", kind, made, now.Add(time.Minute), ""},
		{"another audience", NewKind(key, "a_", "https://two.example/mcp"), made, now, ""},
		{"another key", NewKind([32]byte{2}, "a_", "https://one.example/mcp"), made, now, ""},
		{"relabelled", NewKind(key, "b_", "https://one.example/mcp"), "b" + made[1:], now, ""},
		{"altered", kind, made[:10] + strings.ToLower(made[10:]), now, ""},
		{"cut short", kind, made[:10], now, ""},
	}
	for _, tt := range tests {
		if got, ok := tt.kind.Open(tt.ticket, tt.at); string(got) != tt.want || ok != (tt.want != "") {
			t.Errorf("%s: got %q, %t, want %q", tt.name, got, ok, tt.want)
		}
	}
}
