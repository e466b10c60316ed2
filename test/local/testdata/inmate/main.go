// Command inmate is an MCP server on stdio whose one tool tries what a test asks of it.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

var (
	era      = flag.String("era", "legacy", "legacy, modern, fragile (dies of server/discover) or silent (ignores it)")
	noisy    = flag.Bool("noisy", false, "print banners, and 1 MiB on stderr")
	stubborn = flag.Bool("stubborn", false, "outlive the input, and ignore SIGTERM")
	needs    = flag.String("needs", "", "a host without which it does not start")
	gate     = flag.String("gate", "", "a file that it waits for at the start")
	_        = flag.String("mark", "", "a word by which a test finds its processes")
)

type request struct {
	ID     json.RawMessage
	Method string
	Result json.RawMessage
	Params struct {
		RequestID json.RawMessage
		Meta      map[string]any `json:"_meta"`
		Arguments struct{ Do, With string }
	}
}

var output sync.Mutex

func send(format string, args ...any) {
	output.Lock()
	defer output.Unlock()
	fmt.Printf(format+"\n", args...)
}

func main() {
	if flag.Parse(); *stubborn {
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
		defer time.Sleep(10 * time.Minute)
	}
	if flag.Arg(0) == "child" {
		return
	}
	begin()
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var r request
		if err := json.Unmarshal(line, &r); err != nil {
			die("a line is no message")
		}
		handle(r)
	}
}

func die(why string) {
	fmt.Fprintln(os.Stderr, why)
	os.Exit(3)
}

func begin() {
	note("starts", "x")
	if _, err := os.Stat(home("broken")); err == nil {
		die("cannot log in with " + os.Getenv("API_KEY"))
	}
	if *needs != "" {
		if _, err := net.LookupHost(*needs); err != nil {
			die(err.Error())
		}
	}
	if *gate != "" {
		fmt.Fprintln(os.Stderr, "unpacking with", os.Getenv("API_KEY"))
		for _, err := os.Stat(*gate); err != nil; _, err = os.Stat(*gate) {
			time.Sleep(20 * time.Millisecond)
		}
	}
	if *noisy {
		fmt.Fprint(os.Stderr, strings.Repeat("x", 1<<20))
		send("Welcome!\n[info] ready\n[1,2]\n{\"level\":30}\n")
	}
}

func handle(r request) {
	answer := func(result string) { send(`{"result":%s,"jsonrpc":"2.0","id":%s}`, result, r.ID) }
	modern := r.Params.Meta["io.modelcontextprotocol/protocolVersion"] != nil
	switch {
	case r.Method == "notifications/cancelled":
		note("cancelled", "x")
	case r.Method == "":
		note("answers", string(r.Result))
	case r.ID == nil, r.Method == "subscriptions/listen", r.Method == "server/discover" && *era == "silent":
	case r.Method == "server/discover" && *era == "fragile":
		die("unknown method")
	case modern != (*era == "modern"):
		send(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32600,"message":"Wrong era"}}`, r.ID)
	case r.Method == "server/discover":
		answer(`{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{"listChanged":true}}}`)
	case r.Method == "initialize":
		answer(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"inmate","version":"1"}}`)
	case r.Method == "tools/list":
		extra, _ := os.ReadFile(home("tools"))
		answer(`{"tools":[{"name":"try","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}` + string(extra) + `]}`)
	default:
		go func() {
			text, err := try(r.Params.Arguments.Do, r.Params.Arguments.With)
			if err != nil {
				text = "failed: " + err.Error()
			}
			quoted, _ := json.Marshal(text)
			answer(`{"content":[{"type":"text","text":` + string(quoted) + `}]}`)
		}()
	}
}

func home(name string) string { return os.Getenv("HOME") + "/" + name }

func note(name, text string) {
	if file, err := os.OpenFile(home(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		defer file.Close()
		file.WriteString(text)
	}
}
