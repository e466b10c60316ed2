package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/toolwicket/toolwicket/bench/internal/upstream"
	"github.com/toolwicket/toolwicket/internal/face/console"
	"github.com/toolwicket/toolwicket/internal/state/audit"
	"github.com/toolwicket/toolwicket/internal/state/datadir"
	"github.com/toolwicket/toolwicket/internal/state/snapshot"
	"github.com/toolwicket/toolwicket/internal/state/store"
)

const (
	consoleHome  = "/w/" + snapshot.DefaultWorkspace
	bigConnector = "big"
	// pageLoads is how often a page is loaded in a round.
	pageLoads = 5
)

type pageResult struct {
	path string
	ms   float64
}

// measureConsole times each page of a large installation, from the request to its last byte.
func (b *bench) measureConsole(ctx context.Context) (results []pageResult, err error) {
	err = b.withInstance(ctx, toolwicket, consoleRow, upstream.Options{Tools: scaleTools}, func(in *instance) error {
		op := &operator{instance: in}
		if err := op.apply(ctx, allowLoopback, addScaleConnectors, addBigConnector, addConsoleAgents, fillAuditLog); err != nil {
			return err
		}
		call, err := leaveCallsWaiting(ctx, op)
		if err != nil {
			return err
		}
		browser, err := signIn(ctx, in)
		if err != nil {
			return err
		}
		for _, path := range consolePages(call) {
			times := make([]float64, pageLoads*b.rounds)
			for i := range times {
				start := time.Now()
				if err := visit(ctx, browser, http.MethodGet, in.url(path), nil); err != nil {
					return err
				}
				times[i] = milliseconds(time.Since(start))
			}
			results = append(results, pageResult{strings.Replace(path, call, "ID", 1), median(times)})
		}
		return nil
	})
	return results, err
}

// notPlain matches the paths that name one thing, need a query, or give no whole page.
var notPlain = regexp.MustCompile(`\{|/(live|export|starts|authorize)$`)

// consolePages returns every page whose path names no one thing, then the largest of those that do.
func consolePages(call string) (paths []string) {
	for _, route := range console.Routes() {
		path, isGet := strings.CutPrefix(strings.Replace(route.Pattern, "/w/{workspace}", consoleHome, 1), "GET ")
		if isGet && !route.Public && !notPlain.MatchString(path) {
			paths = append(paths, path)
		}
	}
	for _, path := range []string{
		"/activity?tool=never_called",
		"/approvals/" + call,
		"/connectors/" + bigConnector,
		"/connectors/" + bigConnector + "?q=collection+1999",
		"/connectors/" + bigConnector + "/tool?tool=echo",
		"/agents/" + provider,
		"/agents/" + provider + "?hidden=on&q=echo",
	} {
		paths = append(paths, consoleHome+path)
	}
	return paths
}

func addBigConnector(ctx context.Context, op *operator) error {
	server, err := upstream.Start(upstream.Options{Tools: consoleTools})
	if err != nil {
		return err
	}
	defer server.Close() // Pages never ask a server.
	return op.run(ctx, "connector", "add", server.URL(), "--name", bigConnector, "--provider", bigConnector, "--yes")
}

func addConsoleAgents(ctx context.Context, op *operator) (err error) {
	op.agent, err = op.addAgent(ctx, provider)
	for i := 1; i < consoleAgents && err == nil; i++ {
		_, err = op.addAgent(ctx, fmt.Sprintf("agent%03d", i))
	}
	return err
}

// fillAuditLog writes a day's calls straight to the database, since making them would take minutes.
func fillAuditLog(ctx context.Context, op *operator) (err error) {
	db, err := store.OpenSQLite(ctx, filepath.Join(op.dir, "data", datadir.Database))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	const hours, perBatch = 24, consoleEntries / 24 / scaleConnectors
	start := time.Now().Add(-hours * time.Hour)
	for written := 0; written < consoleEntries; {
		var entries []store.AuditEntry
		var sums []*store.Usage
		at := func() time.Time { return start.Add(hours * time.Hour / consoleEntries * time.Duration(written)) }
		for i := range scaleConnectors {
			name := scaleConnector(i)
			sums = append(sums, &store.Usage{Workspace: snapshot.DefaultWorkspace, Hour: store.At(at().Truncate(time.Hour)), Connector: name, Calls: perBatch, Duration: perBatch * 1000})
			for range min(perBatch, consoleEntries-written) {
				entries = append(entries, store.AuditEntry{
					Workspace: snapshot.DefaultWorkspace, At: at().UnixMicro(), Run: 1, Action: audit.ActionCall, Actor: audit.AgentActor(provider),
					Connector: name, Target: name + "_echo", Decision: "runs", Reason: "mode_runs", Outcome: audit.OK, Duration: 1000,
				})
				written++
			}
		}
		if err := db.SaveAudit(ctx, entries, sums...); err != nil {
			return err
		}
	}
	return nil
}

var (
	callLink  = regexp.MustCompile(`/approvals/(\w+)`)
	setupLink = regexp.MustCompile(`http\S+/join/\S+`)
)

// leaveCallsWaiting fills Needs you, and returns the id of one of its calls.
func leaveCallsWaiting(ctx context.Context, op *operator) (id string, err error) {
	if err := errors.Join(op.run(ctx, "setting", "set", "approval-hold", "0s"), op.run(ctx, "tool", "set", bigConnector+"/echo", "--mode", "ask")); err != nil {
		return "", err
	}
	for i := range consoleWaiting {
		answer, err := op.agent.Call(bigConnector+"_echo", fmt.Sprintf(`{"text":"call %d"}`, i))
		found := callLink.FindSubmatch(answer)
		if found == nil {
			return "", errors.Join(err, fmt.Errorf("a call did not wait: %.300s", answer))
		}
		id = string(found[1])
	}
	return id, nil
}

// signIn creates the operator, which ends the command line's use of the data folder.
func signIn(ctx context.Context, in *instance) (*http.Client, error) {
	out, err := (&operator{instance: in}).output(ctx, "person", "setup")
	if err != nil {
		return nil, err
	}
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	browser := &http.Client{Jar: jar}
	account := url.Values{"name": {"Operator"}, "email": {"operator@example.com"}, "password": {"a password for one run"}}
	if err := visit(ctx, browser, http.MethodPost, string(setupLink.Find(out)), account); err != nil {
		return nil, err
	}
	// From here on, a redirect to the sign-in must not pass for a page.
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return browser, nil
}

func visit(ctx context.Context, browser *http.Client, method, address string, form url.Values) error {
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	res, err := browser.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", address, res.Status)
	}
	_, err = io.Copy(io.Discard, res.Body)
	return err
}
