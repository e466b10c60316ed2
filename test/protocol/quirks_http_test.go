package protocol

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolwicket/toolwicket/internal/mcptest"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// redirecting sends each request on to where location says, if that is anywhere.
func redirecting(status int, location func(*http.Request) string) intercept {
	return func(w http.ResponseWriter, r *mcptest.Request) bool {
		to := location(r.HTTP)
		if to != "" {
			w.Header().Set("Location", to)
			w.WriteHeader(status)
		}
		return to != ""
	}
}

func TestQuirksOfRedirects(t *testing.T) {
	run := together(t, trustTestCA(t))
	addSlash := func(origin func(*http.Request) string) func(*http.Request) string {
		return func(r *http.Request) string {
			if r.URL.Path == "/mcp" {
				return origin(r) + "/mcp/"
			}
			return ""
		}
	}
	relative := addSlash(func(*http.Request) string { return "" })
	for _, status := range []int{307, 308} {
		run(fmt.Sprint(status, " is followed with body and credential, from the typed path"), func(t *testing.T, g *rig) {
			server := g.serve(mcptest.Options{Token: token, Intercept: redirecting(status, relative)}, "--token-file", g.File(token))
			g.works(g.client(legacy))
			var paths []string
			for _, call := range server.Calls() {
				paths = append(paths, call.HTTP.URL.Path)
			}
			testenv.Equal(t, "paths", fmt.Sprint(paths), "[/mcp /mcp/]")
		})
	}
	run("a downgrade on the same host stays https", func(t *testing.T, g *rig) {
		server := mcptest.NewServer(t, mcptest.Options{Intercept: redirecting(307, addSlash(func(r *http.Request) string { return "http://" + r.Host }))})
		g.connect(overTLS(t, server) + "/mcp")
		g.works(g.client(legacy))
	})
	run("five hops at most", func(t *testing.T, g *rig) {
		server := mcptest.NewServer(t, mcptest.Options{Intercept: redirecting(307, func(r *http.Request) string {
			if left, _ := strconv.Atoi(r.URL.Query().Get("left")); left > 0 {
				return fmt.Sprint("?left=", left-1)
			}
			return ""
		})})
		testenv.Equal(t, "tools", len(g.check(server.URL+"?left=5").Tools), 1)
		testenv.Contains(t, g.Fails("not_mcp", "connector", "check", server.URL+"?left=6"), "more than 5")
	})
	run("another origin gets nothing", func(t *testing.T, g *rig) {
		other := mcptest.NewServer(t, mcptest.Options{})
		server := mcptest.NewServer(t, mcptest.Options{Intercept: redirecting(307, func(*http.Request) string { return other.URL })})
		testenv.Contains(t, g.Fails("not_mcp", "connector", "check", server.URL, "--token-file", g.File(token)), "another origin")
		testenv.Equal(t, "requests to the other origin", len(other.Requests("")), 0)
	})
	run("302 is not followed", func(t *testing.T, g *rig) {
		server := mcptest.NewServer(t, mcptest.Options{Intercept: redirecting(302, relative)})
		testenv.Contains(t, g.Fails("not_mcp", "connector", "check", server.URL), "302")
	})
}

func TestQuirksOfUpstreamHTTP(t *testing.T) {
	run := together(t)

	run("bare media type and own User-Agent", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{})
		g.works(g.client(legacy))
		for _, r := range server.Requests("") {
			testenv.Contains(t, r.HTTP.UserAgent(), "toolwicket/")
			if r.HTTP.Method == http.MethodPost {
				testenv.Equal(t, "Content-Type", r.HTTP.Header.Get("Content-Type"), "application/json")
				testenv.Equal(t, "Accept", r.HTTP.Header.Get("Accept"), "application/json, text/event-stream")
			}
		}
	})
	for mediaType, format := range map[string]string{"application/json; charset=utf-8": "%s", "Text/Event-Stream ;charset=UTF-8": "data: %s\n\n"} {
		run("parameters are ignored in "+mediaType, func(t *testing.T, g *rig) {
			g.serve(onCall(func(w http.ResponseWriter, r *mcptest.Request) {
				respond(w, 200, mediaType, fmt.Sprintf(format, done(r)))
			}))
			wantText(t, g.call(), "done")
		})
	}

	for name, answer := range map[string]handler{
		"200 and text":           plain(200, "OK"),
		"204":                    plain(204, ""),
		"200 and an open stream": func(w http.ResponseWriter, r *mcptest.Request) { sendRaw(w, ":\n"); hang(w, r) },
	} {
		run("a notification gets "+name, func(t *testing.T, g *rig) {
			server := g.serve(mcptest.Options{Intercept: on("notifications/initialized", answer)})
			g.works(g.client(legacy))
			testenv.Equal(t, "notifications", len(server.Requests("notifications/initialized")), 2)
		})
	}

	run("an expired session is opened once for all waiters", func(t *testing.T, g *rig) {
		const waiters = 10
		var ran atomic.Int64
		server := g.serve(mcptest.Options{Call: func(r *mcptest.Request) string { ran.Add(1); return mcptest.Text(string(r.Params.Arguments)) }})
		c := g.client(legacy)
		g.works(c)
		before := len(server.Requests("initialize"))
		server.ExpireSessions()
		var wg sync.WaitGroup
		for range waiters {
			wg.Go(func() { g.works(c) })
		}
		wg.Wait()
		testenv.Equal(t, "new sessions", len(server.Requests("initialize"))-before, 1)
		testenv.Equal(t, "runs", ran.Load(), 1+waiters)
	})
	for name, rejection := range map[string]handler{
		"text": plain(400, "Bad Request: No valid session ID provided\n"),
		"JSON": func(w http.ResponseWriter, _ *mcptest.Request) {
			respond(w, 400, "application/json", errorResponse("null", `{"code":-32000,"message":"Bad Request: No valid session ID provided"}`))
		},
	} {
		run("an SDK's own 400 as "+name+" is resent", func(t *testing.T, g *rig) {
			server := g.serve(mcptest.Options{Intercept: once("tools/call", rejection)})
			g.works(g.client(legacy))
			calls := server.Calls()
			testenv.Equal(t, "resent in a new session", len(calls) == 2 && calls[0].Session() != calls[1].Session(), true)
		})
	}
	run("another 400 is not resent, and resets the session", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{Intercept: once("tools/call", plain(400, "No valid session ID provided, perhaps"))})
		c := g.client(legacy)
		wantFailure(t, c.Call(g.echo, "{}"), "not_mcp", "400")
		g.works(c)
		calls := server.Calls()
		testenv.Equal(t, "two calls in two sessions", len(calls) == 2 && calls[0].Session() != calls[1].Session(), true)
	})
	run("a 404 is resent only once", func(t *testing.T, g *rig) {
		server := g.serve(onCall(plain(404, "no such session")))
		wantFailure(t, g.call(), "not_mcp", "404")
		testenv.Equal(t, "calls", len(server.Calls()), 2)
	})
	run("a 5xx in an SDK's words is not resent", func(t *testing.T, g *rig) {
		server := g.serve(onCall(plain(500, "Bad Request: No valid session ID provided")))
		wantFailure(t, g.call(), "outcome_unknown")
		testenv.Equal(t, "calls", len(server.Calls()), 1)
	})

	for name, answer := range map[string]handler{"400": plain(400, ""), "404": plain(404, ""), "405": plain(405, ""), "silence": hang} {
		run("the GET stream gets "+name, func(t *testing.T, g *rig) {
			server := g.serve(mcptest.Options{Intercept: on("GET", answer)})
			c := g.client(legacy)
			g.works(c)
			testenv.Eventually(t, "the GET", func() bool { return len(withHTTPMethod(server, "GET")) > 0 })
			g.works(c)
			testenv.Equal(t, "session", server.Calls()[1].Session(), server.Calls()[0].Session())
		})
	}
	run("a GET stream that fails is tried again", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{Intercept: on("GET", plain(503, ""))})
		c := g.client(legacy)
		g.works(c)
		testenv.Eventually(t, "a second GET", func() bool { return len(withHTTPMethod(server, "GET")) > 1 })
		g.works(c)
	})

	for name, answer := range map[string]handler{
		"400": plain(400, ""), "404": plain(404, ""), "-32601": rpcError(200, methodNotFound), "silence": hang,
		"202": plain(202, ""), "an empty stream": func(w http.ResponseWriter, _ *mcptest.Request) { sendRaw(w, ":\n\n") },
	} {
		run("discover gets "+name, func(t *testing.T, g *rig) {
			server := g.serve(mcptest.Options{Intercept: on("server/discover", answer)})
			testenv.Equal(t, "revision", g.show().Protocol, legacy)
			g.works(g.client(modern))
			g.Must("connector", "test", g.name)
			testenv.Equal(t, "discoveries", len(server.Requests("server/discover")), 1)
		})
	}

	run("mirrored headers come from the outgoing call", func(t *testing.T, g *rig) {
		options := mcptest.Options{Modern: true, Tools: []string{mirroringTool}}
		g.serve(options)
		server := g.serve(options)
		c := g.client(legacy)
		const arguments = `"city":"Zürich","page":{"size":42},"all":false,"note":null}`
		wantText(t, c.Call(g.name+"_find_all", `{"account":"`+g.connectors[1]+`",`+arguments), "{"+arguments)
		header := server.Calls()[0].HTTP.Header
		for name, want := range map[string]string{
			"Mcp-Method": "[tools/call]", "Mcp-Name": "[find.all]", "Mcp-Param-City": "[=?base64?WsO8cmljaA==?=]",
			"Mcp-Param-Size": "[42]", "Mcp-Param-All": "[false]", "Mcp-Param-Note": "[]",
		} {
			testenv.Equal(t, name, fmt.Sprint(header.Values(name)), want)
		}
	})

	for mediaType, format := range map[string]string{"application/json": "%s", "text/event-stream": "data: %s\n\n"} {
		run("gzip is decoded and counted in "+mediaType, func(t *testing.T, g *rig) {
			server := g.serve(onCall(func(w http.ResponseWriter, r *mcptest.Request) {
				w.Header().Set("Content-Type", mediaType)
				w.Header().Set("Content-Encoding", "gzip")
				zipped := gzip.NewWriter(w)
				_, _ = io.WriteString(zipped, fmt.Sprintf(format, r.Response(mcptest.Text(string(r.Params.Arguments)))))
				_ = zipped.Close()
			}), "--setting", "max-answer=10KiB")
			c := g.client(legacy)
			g.works(c)
			wantFailure(t, c.Call(g.echo, `{"a":"`+strings.Repeat("a", 20<<10)+`"}`), "too_large", "max-answer")
			testenv.Equal(t, "Accept-Encoding", server.Calls()[0].HTTP.Header.Get("Accept-Encoding"), "gzip")
		})
	}

	run("cookies are kept per session", func(t *testing.T, g *rig) {
		server := g.serve(mcptest.Options{Intercept: func(w http.ResponseWriter, r *mcptest.Request) bool {
			if r.Method == "initialize" {
				testenv.Equal(t, "cookie of a new session", r.HTTP.Header.Get("Cookie"), "")
				w.Header().Set("Set-Cookie", testenv.Unique("node=n"))
			}
			return false
		}})
		first, second := g.client(legacy), g.client(legacy)
		for _, c := range []*mcptest.Client{first, second, first} {
			r := c.Call(g.echo, "{}")
			testenv.Equal(t, "cookie that the agent gets", r.Header.Get("Set-Cookie"), "")
		}
		cookie := func(i int) string { return server.Calls()[i].HTTP.Header.Get("Cookie") }
		testenv.Contains(t, cookie(0), "node=n")
		testenv.Equal(t, "the same agent's cookie", cookie(2), cookie(0))
		testenv.Equal(t, "agents share a cookie", cookie(1) == cookie(0), false)
	})
}

const mirroringTool = `{"name":"find.all","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{` +
	`"city":{"type":"string","x-mcp-header":"City"},"all":{"type":"boolean","x-mcp-header":"All"},"note":{"type":"string","x-mcp-header":"Note"},` +
	`"page":{"type":"object","properties":{"size":{"type":"integer","x-mcp-header":"Size"}}}}}}`
