package protocol

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
)

// start posts a message in the background. The response is nil if ctx ends first.
func start(ctx context.Context, c *mcptest.Client, message string) <-chan *mcptest.Response {
	answered := make(chan *mcptest.Response, 1)
	go func() {
		r, _ := c.Try(ctx, message)
		answered <- r
	}()
	return answered
}

func callWithID(id, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

func callWithProgress(c *mcptest.Client, tool, token string) string {
	return c.Message("tools/call", fmt.Sprintf(`{"_meta":{"progressToken":%s},"name":%q,"arguments":{}}`, token, tool))
}

// open makes a request, and leaves its body to be read until the test ends.
func open(t testing.TB, c *mcptest.Client, method, message string, headers ...string) (status int, header http.Header, body *bufio.Reader) {
	t.Helper()
	resp, err := c.Open(t.Context(), method, message, headers...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return resp.StatusCode, resp.Header, bufio.NewReader(resp.Body)
}

func statusOf(t testing.TB, c *mcptest.Client, method string, headers ...string) int {
	t.Helper()
	status, _, _ := open(t, c, method, "", headers...)
	return status
}

// events returns the data of a stream's events. The channel is closed when the stream is.
func events(t testing.TB, c *mcptest.Client, method, message string) <-chan string {
	t.Helper()
	status, header, body := open(t, c, method, message)
	if status != http.StatusOK || header.Get("Content-Type") != "text/event-stream" || header.Get("X-Accel-Buffering") != "no" {
		t.Fatalf("got %d %v, want an unbuffered event stream", status, header)
	}
	stream := make(chan string, 100)
	go func() {
		defer close(stream)
		for data, err := mcptest.NextEvent(body); err == nil; data, err = mcptest.NextEvent(body) {
			stream <- data
		}
	}()
	return stream
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %.500s", err, text)
	}
	return value
}

func toolList(c *mcptest.Client) string { return c.Request("tools/list", "{}").Body }
