package secret

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"
)

func TestValueCannotBePrinted(t *testing.T) {
	const text = "canary-7f3a"
	v := New(text)
	holder := struct {
		Exported   Value
		unexported Value
		pointer    *Value
		masker     *Masker
	}{v, v, &v, NewMasker(v)}

	var out bytes.Buffer
	for _, verb := range strings.Fields("%v %+v %#v %s %q %x %X %d %c %20s %.2s") {
		if got := fmt.Sprintf(verb, v); got != masked {
			t.Errorf("%s: got %s", verb, got)
		}
		fmt.Fprintf(&out, verb+verb+"%p", holder, &holder, any(v))
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", v, "holder", holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", v, "holder", holder)

	for _, leak := range []string{text, fmt.Sprintf("%x", text), "99 97 110", "0x63, 0x61"} {
		if strings.Contains(out.String(), leak) {
			t.Errorf("%q shows in %s", leak, &out)
		}
	}
	if got, err := json.Marshal(holder); string(got) != `{"Exported":"[masked]"}` || err != nil {
		t.Errorf("JSON: got %s, %v", got, err)
	}
	if v.Reveal() != text || v.IsZero() {
		t.Errorf("Reveal: got %q", v.Reveal())
	}
}

func TestEmptyValueIsZero(t *testing.T) {
	for _, v := range []Value{{}, New("")} {
		if !v.IsZero() || v.Reveal() != "" {
			t.Errorf("got %q, want the empty secret", v.Reveal())
		}
	}
}

func TestNewToken(t *testing.T) {
	shape := regexp.MustCompile(`^tw_[0-9A-Za-z]{43}$`)
	seen := map[string]bool{}
	for range 1000 {
		token := NewToken("tw_").Reveal()
		if !shape.MatchString(token) || seen[token] {
			t.Fatalf("malformed or repeated: %q", token)
		}
		seen[token] = true
	}
}

func TestHash(t *testing.T) {
	for _, size := range []int{0, 46, 128, 1000} {
		token := strings.Repeat("t", size)
		if Hash(token) != sha256.Sum256([]byte(token)) {
			t.Errorf("%d bytes: not the SHA-256", size)
		}
		if allocs := testing.AllocsPerRun(10, func() { Hash(token) }); size <= 128 && allocs != 0 {
			t.Errorf("%d bytes: %v allocations", size, allocs)
		}
	}
}
