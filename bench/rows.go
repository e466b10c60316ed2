package main

import (
	"time"

	"github.com/toolwicket/toolwicket/bench/internal/load"
	"github.com/toolwicket/toolwicket/bench/internal/upstream"
)

// A row is one kind of work, and what Toolwicket may spend on it.
type row struct {
	name     string
	upstream upstream.Options
	work     load.Workload // in the upstream's names; Toolwicket's prefix is added
	conns    int

	prepare  step   // configures Toolwicket beyond one agent and one connector
	verify   step   // checks, after the load, what prepare set going
	through  string // the index tool that Toolwicket's calls go through
	audited  bool   // check, once a run, that every call is in the audit log
	inFlight int    // check that the upstream held this many calls at once

	// Toolwicket's figure may be limit times the forwarder's. A row that names
	// a plain one is Toolwicket's alone, and is held against that row instead.
	metric metric
	limit  float64 // 0: no target
	plain  string
}

var smallCall = load.Echo(64)

// Rows run in this order, so those held against small-json follow it closely.
var allRows = []row{
	{
		name: "small-json", work: smallCall, conns: 32, audited: true,
		metric: cpuPerCall, limit: 1.25,
	},
	{
		name: "account", work: smallCall.WithAccount(provider), conns: 32, prepare: addSecondAccount,
		metric: cpuPerCall, limit: 1.3, plain: "small-json",
	},
	{
		name: "rule", work: smallCall, conns: 32, prepare: addArgumentRule,
		metric: cpuPerCall, limit: 1.3, plain: "small-json",
	},
	{
		name: "oauth", work: smallCall, conns: 32, prepare: signInWithOAuth,
		metric: cpuPerCall, limit: 1.3, plain: "small-json",
	},
	{
		name: "resource-read", work: load.Read(64), conns: 32, prepare: grantResources,
		metric: cpuPerCall, limit: 1.3, plain: "small-json",
	},
	{
		name: "bridged", work: smallCall.Bridged(), conns: 32,
		metric: cpuPerCall, limit: 1.3, plain: "small-json",
	},
	{
		name: "call-tool", upstream: upstream.Options{Tools: 100}, work: smallCall, conns: 32, through: provider + "_call_tool",
		metric: cpuPerCall, limit: 1.3, plain: "small-json",
	},
	{
		name: "local", work: smallCall, conns: 32, prepare: makeLocal,
		metric: cpuPerCall, limit: 1, plain: "small-json",
	},
	{
		name: "followups-1000", work: smallCall, conns: 32, prepare: startRuns, verify: checkRuns,
		metric: cpuPerCall, limit: 1.05, plain: "small-json",
	},
	{
		name: "small-sse", upstream: upstream.Options{SSE: true}, work: smallCall, conns: 32,
		metric: cpuPerCall, limit: 1.25,
	},
	{
		name: "one-conn", work: smallCall, conns: 1,
		metric: p50,
	},
	{
		name: "answer-100kb", work: load.Blob(100_000), conns: 8,
		metric: cpuPerCall, limit: 3,
	},
	{
		name: "answer-1mb", work: load.Blob(1_000_000), conns: 8,
		metric: cpuPerCall, limit: 4.5,
	},
	{
		name: "list-500", upstream: upstream.Options{Tools: 500}, work: load.List(500, "echo"), conns: 8, prepare: turnIndexOff,
		metric: cpuPerCall, limit: 0.75,
	},
	{
		name: "in-flight-1000", work: load.Sleep(time.Second), conns: 1000, inFlight: 1000,
		metric: peakRSS, limit: 1.5,
	},
}

// What the sandbox may add to a local server's start.
const (
	startRow       = "local-start"
	startLimitMS   = 50
	startsPerRound = 5
)

// A large installation, and what it may cost.
const (
	scaleConnectors = 200
	scaleTools      = 100 // for each connector
	scaleAgents     = 500

	modeChangeLimitMS = 100
	scaleRSSLimitMiB  = 300
)

// A scaleRow is one way for a large installation's agents to see its tools.
type scaleRow struct {
	name    string
	prepare step
	list    load.Workload // what each agent must see; a provider's prefix is added
}

var allScaleRows = []scaleRow{
	{name: "scale-indexed", list: load.List(2*scaleConnectors, "call_tool")},
	{name: "scale-full", list: load.List(scaleTools*scaleConnectors, "echo"), prepare: turnIndexOff},
}

// The console's row has the large installation's connectors, and these besides.
const (
	consoleRow     = "console"
	consoleTools   = 2000 // of one more connector
	consoleAgents  = 20   // each with every tool
	consoleEntries = 1_000_000
	consoleWaiting = 50

	pageLimitMS = 100
)
