package main

import (
	"embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed queries/*.txt
var queryFiles embed.FS

type querySet struct {
	name    string
	queries []query
}

type query struct {
	text  string
	right []string // Any of these, as server/tool, is a hit.
}

// readQuerySets reads the named sets, or all if none is named. It refuses a
// label that names no tool, which would otherwise pass for a miss.
func readQuerySets(names, labels []string) ([]querySet, error) {
	if len(names) == 0 {
		files, err := queryFiles.ReadDir("queries")
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			names = append(names, strings.TrimSuffix(file.Name(), ".txt"))
		}
	}
	var sets []querySet
	for _, name := range names {
		content, err := queryFiles.ReadFile("queries/" + name + ".txt")
		if err != nil {
			return nil, err
		}
		set := querySet{name: name}
		for line := range strings.Lines(string(content)) {
			if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
				continue
			}
			text, right, _ := strings.Cut(line, " => ")
			q := query{text, strings.Fields(right)}
			if len(q.right) == 0 || slices.ContainsFunc(q.right, func(label string) bool { return !slices.Contains(labels, label) }) {
				return nil, fmt.Errorf("%s: %q does not name listed tools", name, line)
			}
			set.queries = append(set.queries, q)
		}
		sets = append(sets, set)
	}
	return sets, nil
}
