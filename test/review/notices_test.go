package review

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// listen opens a client's stream, and returns a channel of its list-changed notices.
func listen(t *testing.T, c *mcptest.Client) <-chan struct{} {
	t.Helper()
	method, message := http.MethodGet, ""
	if c.Revision == mcptest.Modern {
		method, message = http.MethodPost, c.Message("subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
	}
	resp, err := c.Open(t.Context(), method, message) //nolint:bodyclose // Its reader closes it.
	if err != nil {
		t.Fatal(err)
	}
	notices := make(chan struct{}, 100)
	go func() {
		defer resp.Body.Close()
		defer close(notices)
		for stream := bufio.NewReader(resp.Body); ; {
			data, err := mcptest.NextEvent(stream)
			if err != nil {
				return
			}
			if strings.Contains(data, "notifications/tools/list_changed") {
				notices <- struct{}{}
			}
		}
	}()
	return notices
}

func next(t *testing.T, notices <-chan struct{}) (told bool) {
	t.Helper()
	select {
	case _, told = <-notices:
	case <-time.After(time.Minute):
		t.Fatal("the stream neither told of a change nor ended")
	}
	return told
}

func TestAgentsAreToldOnlyWhenTheirOwnListChanges(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{mcptest.Legacy, mcptest.Modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			g := start(t)
			s := g.connect("acme", reads("a"), reads("b"), reads("c"), writes("d"))
			agents := map[string]string{"told": "--allow acme_a", "other": "--allow acme_b --allow acme_d", "indexed": "--allow * --index-threshold 1"}
			notices := map[string]<-chan struct{}{}
			for name, flags := range agents {
				notices[name] = listen(t, g.Client(g.AddAgent(name, strings.Fields(flags)...), revision))
			}

			// The index shows no schemas, and a schema that is only offered shows nowhere.
			s.SetTools(taking(reads("a"), `"title":"A"`), giving(reads("b"), `"title":"B"`), reads("c"), writes("d"), reads("new"))
			g.do("connector reprobe acme")
			g.do("tool set acme/b --mode ask")
			g.do("agent set other --rate-limit 9/s")
			g.accept("acme", "--tool", "a")
			testenv.Equal(t, "told of the accepted change", next(t, notices["told"]), true)
			g.do("agent disallow told acme_a")
			testenv.Equal(t, "told of its allowlist", next(t, notices["told"]), true)

			// A stream ends with its token, so what it has not said by then it never will.
			for name := range agents {
				g.do("agent revoke " + name + " all")
				testenv.Equal(t, name+" is told more", next(t, notices[name]), false)
			}
		})
	}
}
