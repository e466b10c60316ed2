package wire

import "testing"

func TestLastEvent(t *testing.T) {
	body := "id: 1\ndata:\n\ndata: note\n\ndata: a\r\ndata: b\r\n\r\n: comment\n\n"
	if got := string(LastEvent([]byte(body))); got != "a\nb" {
		t.Errorf("got %q", got)
	}
}
