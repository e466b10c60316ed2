// Toolsearch measures how often the tool index puts a right tool in its top five.
//
//	go run ./bench/toolsearch
//
// It installs pinned versions of public MCP servers from npm, without their
// install scripts, lists their tools with no network, and runs each set of
// queries over all of those tools together. It needs Linux, Node and unshare.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolwicket/toolwicket/internal/core/toolindex"
)

const top = 5

func main() {
	dir := flag.String("dir", "", "where to install the servers (default: in the user's cache folder)")
	flag.Parse()
	if err := run(*dir); err != nil {
		fmt.Fprintln(os.Stderr, "toolsearch:", err)
		os.Exit(1)
	}
}

func run(dir string) error {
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

	var entries []toolindex.Entry
	var labels []string
	for _, s := range servers {
		tools, err := s.listTools(ctx, dir)
		if err != nil {
			return fmt.Errorf("listing the tools of %s: %w", s.pkg, err)
		}
		for _, tool := range tools {
			if tool.Withheld != "" {
				fmt.Printf("withheld: %s/%s: %s\n", s.provider, tool.Name, tool.Withheld)
				continue
			}
			entries = append(entries, toolindex.Entry{Name: s.provider + "_" + tool.Name, Def: tool})
			labels = append(labels, s.provider+"/"+tool.Name)
		}
	}
	fmt.Printf("%d tools from %d servers\n", len(entries), len(servers))

	sets, err := readQuerySets(labels)
	if err != nil {
		return err
	}
	index := toolindex.New(entries)
	for _, set := range sets {
		report(set, index, labels)
	}
	return nil
}

func report(set querySet, index *toolindex.Index, labels []string) {
	var first int
	var misses []string
	for _, q := range set.queries {
		var found []string
		for _, i := range index.Search(q.text, top, nil) {
			found = append(found, labels[i])
		}
		switch slices.IndexFunc(found, func(label string) bool { return slices.Contains(q.right, label) }) {
		case 0:
			first++
		case -1:
			misses = append(misses, fmt.Sprintf("  missed %q\n    want %s\n    got  %s\n",
				q.text, strings.Join(q.right, " "), strings.Join(found, " ")))
		}
	}
	total := len(set.queries)
	share := func(n int) string { return fmt.Sprintf("%d of %d (%.1f%%)", n, total, 100*float64(n)/float64(total)) }
	fmt.Printf("\n%s: %s in the top %d, %s first\n%s", set.name, share(total-len(misses)), top, share(first), strings.Join(misses, ""))
}
