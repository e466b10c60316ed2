package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

func TestAnEventIsOneHarmlessLine(t *testing.T) {
	const words = "first\nlevel=ERROR \x1b[2J\u009b\u202e\xff"
	for _, format := range []string{"text", "JSON"} {
		var out strings.Builder
		log := testenv.Must(newLog(&out, format, "Warning"))(t)
		log.Info("Too slight")
		log.Warn("An event", "text", words, "error", errors.New(words), "key", secret.New("canary"), "took", time.Second)

		got := out.String()
		if strings.Count(got, "\n") != 1 || strings.Count(got, "<U+001B>[2J<U+009B><U+202E>") != 2 || !strings.Contains(got, "1s") || strings.Contains(got, "canary") {
			t.Errorf("as %s: %q", format, got)
		}
	}
}
