// Toolsearch measures how often the tool index puts a right tool in its top five.
//
//	go run ./bench/toolsearch [-sets development,everyday]
//
// It installs pinned versions of public MCP servers from npm, without their
// install scripts, and lists their tools with no network. Each set of queries
// runs twice: within the server of a query's first label, as an agent searches,
// and over all the tools together, which is harder. It needs Linux, Node and unshare.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
)

const (
	top = 5
	// small is the most tools of a server in which five results are easily right.
	small = 20
)

func main() {
	dir := flag.String("dir", "", "where to install the servers (default: in the user's cache folder)")
	misses := flag.Bool("misses", false, "show the queries that were missed; tuning on them spoils their set")
	sets := flag.String("sets", "", "the sets of queries to run, separated by commas (default: all)")
	flag.Parse()
	if err := run(*dir, strings.FieldsFunc(*sets, func(r rune) bool { return r == ',' }), *misses); err != nil {
		fmt.Fprintln(os.Stderr, "toolsearch:", err)
		os.Exit(1)
	}
}

func run(dir string, setNames []string, showMisses bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return err
		}
		dir = filepath.Join(cache, "toolwicket", "toolsearch")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := install(ctx, dir); err != nil {
		return err
	}

	all, byProvider := new(collection), map[string]*collection{}
	for _, s := range servers {
		tools, err := s.listTools(ctx, dir)
		if err != nil {
			return fmt.Errorf("listing the tools of %s: %w", s.pkg, err)
		}
		byProvider[s.provider] = new(collection)
		byProvider[s.provider].add(s.provider, tools)
		all.add(s.provider, tools)
		fmt.Printf("%s: %d tools\n", s.provider, len(byProvider[s.provider].labels))
	}
	fmt.Printf("%d tools from %d servers\n", len(all.labels), len(servers))

	sets, err := readQuerySets(setNames, all.labels)
	if err != nil {
		return err
	}
	for _, set := range sets {
		var within, large, union tally
		for _, q := range set.queries {
			provider, _, _ := strings.Cut(q.right[0], "/")
			own := byProvider[provider]
			found := own.search(q.text)
			within.count(q, found)
			if len(own.labels) > small {
				large.count(q, found)
			}
			union.count(q, all.search(q.text))
		}
		fmt.Printf("\n%s\n  within one server:  %s\n    of over %d tools: %s\n  all servers as one: %s\n", set.name, within, small, large, union)
		if showMisses {
			fmt.Printf("Missed within one server:\n%sMissed among all:\n%s", strings.Join(within.misses, ""), strings.Join(union.misses, ""))
		}
	}
	return nil
}
