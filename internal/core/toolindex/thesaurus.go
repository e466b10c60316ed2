package toolindex

import (
	"slices"
	"strings"
	"sync"
)

// synonymGroups are words that people and APIs use for one thing. They are the
// common vocabulary of software: no server's or tool's own name belongs here.
const synonymGroups = `
	create make new add start open
	add append insert attach
	delete remove erase drop destroy forget discard clear purge uninstall
	update edit change modify patch set alter
	get read show view see fetch retrieve load display open
	list show enumerate browse
	search find look lookup locate query filter
	write save store persist record remember
	run execute exec evaluate invoke launch trigger
	stop end cancel kill terminate abort halt
	close dismiss quit exit
	move rename relocate transfer
	copy clone duplicate fork
	send post publish submit
	upload attach import
	download export dump
	select choose pick switch
	navigate go visit browse
	click press tap hit
	type enter fill input
	check verify validate test audit inspect
	describe detail info information metadata explain
	compare diff difference
	merge combine join
	undo revert rollback restore
	approve accept review
	simulate emulate mock
	compress zip gzip archive
	wait pause sleep
	sum add total plus
	count number total
	directory folder
	document page note article
	issue bug ticket defect task
	comment reply remark
	message chat mail email
	user person people member
	organization workspace team
	event meeting appointment
	database table
	row record entry item
	column field property attribute
	image picture photo screenshot png jpg jpeg
	media image audio video
	multiple several many batch bulk
	size space big large
	status state health
	error failure exception crash problem
	log output
	history log
	dialog popup modal alert
	performance slow fast speed latency
	network connection traffic
	request call
	script code javascript
	website site web browser
	url link address
	configuration setting option preference
	previous back last
	relation relationship link
	credential secret password token
	payment charge transaction
	customer client contact`

// abbreviations are spelled out in a query, beside the short form.
var abbreviations = map[string]string{
	"app": "application", "auth": "authentication", "ci": "build check", "cmd": "command", "config": "configuration",
	"db": "database", "dir": "directory", "doc": "document", "env": "environment", "img": "image",
	"js": "javascript", "k8s": "kubernetes", "md": "markdown", "mr": "merge request", "msg": "message",
	"org": "organization", "perf": "performance", "pkg": "package", "pr": "pull request", "repo": "repository",
}

// synonyms maps a term to the others in its groups.
var synonyms = sync.OnceValue(func() map[string][]string {
	others := map[string][]string{}
	for line := range strings.Lines(synonymGroups) {
		group := appendTerms(nil, line)
		for _, term := range group {
			for _, other := range group {
				if other != term && !slices.Contains(others[term], other) {
					others[term] = append(others[term], other)
				}
			}
		}
	}
	return others
})

// queryTerms returns each term of query once, in order of spelling.
func queryTerms(query string) []string {
	terms := appendTerms(nil, query)
	for word := range strings.FieldsFuncSeq(strings.ToLower(query), separatesWords) {
		terms = appendTerms(terms, abbreviations[strings.TrimSuffix(word, "s")]+" "+abbreviations[word])
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}
